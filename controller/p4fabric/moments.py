"""How a finding's words name a moment."""

import time

from p4fabric.app import Fabric
from p4fabric.units import format_time, format_time_of_day


def format_moment(fabric: Fabric, time_ns: int) -> str:
    """From the start of a run. A daemon's start means nothing to a reader, so it tells the time."""
    if not fabric.is_adopted:
        return format_time(time_ns)
    return format_time_of_day(time.time_ns() - fabric.now_ns() + time_ns)

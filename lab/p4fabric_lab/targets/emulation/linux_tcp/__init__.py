"""Trials of Linux's own TCP through an emulated fabric. Importing this loads Mininet."""

from p4fabric_lab.targets.emulation.linux_tcp.bulk import Trial, compete, try_linux_tcp
from p4fabric_lab.targets.emulation.linux_tcp.outage import Streams, measure_outage

__all__ = ["Streams", "Trial", "compete", "measure_outage", "try_linux_tcp"]

"""Moved to `linux_tcp`."""

from p4fabric_lab.targets.emulation.linux_tcp import Streams, measure_outage

__all__ = ["Streams", "measure_outage"]

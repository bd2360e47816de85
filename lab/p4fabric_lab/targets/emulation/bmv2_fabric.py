"""Moved to `fabrics.bmv2`."""

from p4fabric_lab.targets.emulation.fabrics.bmv2 import Bmv2Fabric, ticker_socket

__all__ = ["Bmv2Fabric", "ticker_socket"]

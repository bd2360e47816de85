"""What a run's course needs of a fabric, whether its time is virtual or real."""

from collections.abc import Mapping, Sequence
from typing import Protocol

from finsy.proto import p4r

from p4fabric.connection import Connection
from p4fabric.topology import Port, Topology
from p4fabric_engine.hosts.host import Host
from p4fabric_engine.network import link
from p4fabric_engine.network.network import Network


class Backdoor(Protocol):
    """How a fault gets at a switch. While `is_cut`, the controller cannot reach it."""

    is_cut: bool

    def restart(self) -> None: ...

    def write_at_once(self, updates: Sequence[p4r.Update]) -> None: ...


class Fabric(Protocol):
    @property
    def topology(self) -> Topology: ...

    @property
    def network(self) -> Network: ...

    @property
    def hosts(self) -> Mapping[str, Host]: ...

    @property
    def connections(self) -> Mapping[str, Backdoor]: ...

    @property
    def tick_ps(self) -> float:
        """Of the switches' clocks."""

    @property
    def queue_unit_bytes(self) -> int:
        """What one stands for, in a queue depth that P4 reads."""

    @property
    def jitter_ns(self) -> int:
        """How long the machine may hold a packet up. No time-out should be shorter."""

    def link_at(self, port: Port) -> link.Port:
        """Where what leaves by this port can be lost."""

    def connect(self) -> dict[str, Connection]: ...

    def specialise(self) -> None:
        """Call this once the controller has switched its features on."""

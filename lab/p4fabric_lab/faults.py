"""What an experiment can break, and when."""

from dataclasses import dataclass

from p4fabric.acl import AclRule
from p4fabric.topology import Host, Port


@dataclass(frozen=True, kw_only=True)
class _Timed:
    """In force from `at_ns` until `until_ns`, or to the end of the run."""

    at_ns: int = 0
    until_ns: int | None = None

    def holds_at(self, time_ns: int) -> bool:
        return self.at_ns <= time_ns and (self.until_ns is None or time_ns < self.until_ns)


@dataclass(frozen=True)
class RandomDrop(_Timed):
    """Each packet that leaves one of `ports` is lost with probability `rate`."""

    ports: tuple[Port, ...]
    rate: float


@dataclass(frozen=True)
class LinkDown(_Timed):
    """Nothing that leaves one of `ports` arrives."""

    ports: tuple[Port, ...]


@dataclass(frozen=True)
class DegradedLink(_Timed):
    """Each of `ports` sends at `rate_bps`, and the controller is not told."""

    ports: tuple[Port, ...]
    rate_bps: int


@dataclass(frozen=True)
class SwitchDown(_Timed):
    """One that `restarts` comes back without its program or any state."""

    switch: str
    restarts: bool = False


@dataclass(frozen=True)
class RootDown(SwitchDown):
    """`switch` is the root of Sundial's first plan."""


@dataclass(frozen=True)
class DomainDown(_Timed):
    domain: str
    nodes: tuple[str, ...]


@dataclass(frozen=True)
class ControllerDown(_Timed):
    """No switch hears the controller, or is heard by it."""


@dataclass(frozen=True)
class BrokenClock(_Timed):
    """The node's oscillator jumps ahead, and then runs at a rate that is `drift_ppm` off."""

    node: str
    drift_ppm: float
    jump_ns: int


@dataclass(frozen=True)
class CorruptSync(_Timed):
    """Each clock message that leaves one of `ports` has a bit flipped with probability `rate`."""

    ports: tuple[Port, ...]
    rate: float


@dataclass(frozen=True)
class Blackhole(_Timed):
    """The switch silently discards what is addressed to `dst`."""

    switch: str
    dst: Host


@dataclass(frozen=True)
class Loop(_Timed):
    """What is addressed to `dst` leaves by each of `ports`, which form a ring."""

    ports: tuple[Port, ...]
    dst: Host


@dataclass(frozen=True)
class FlippedBit(_Timed):
    """The switch's copy of `acl[index]` is wrong in one bit of `field`."""

    switch: str
    acl: tuple[AclRule, ...]
    index: int
    field: str
    bit: int


LinkFault = RandomDrop | LinkDown | DegradedLink | CorruptSync
Outage = SwitchDown | DomainDown | ControllerDown
Fault = LinkFault | Outage | BrokenClock | Blackhole | Loop | FlippedBit


def failed_nodes(fault: Fault) -> tuple[str, ...]:
    if isinstance(fault, DomainDown):
        return fault.nodes
    return (fault.switch,) if isinstance(fault, SwitchDown) else ()

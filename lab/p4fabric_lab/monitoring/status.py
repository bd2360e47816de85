"""What the monitor sees of the running controller."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, Protocol

from p4fabric.topology import Topology

Role = Literal["primary", "standby"]
SwitchState = Literal["connecting", "programming", "ready", "retrying", "standby", "unreachable"]


@dataclass(frozen=True)
class SwitchStatus:
    name: str
    address: str
    state: SwitchState
    error: str | None = None

    @property
    def is_well(self) -> bool:
        """`retrying` is the moment after a call has failed, which is no cause for alarm."""
        return self.state in ("ready", "retrying", "standby")


@dataclass(frozen=True)
class Measure:
    """The metric p4fabric_<name>. `values` go by switch, or by "" for the controller's own."""

    name: str
    help: str
    kind: Literal["counter", "gauge"]
    values: Mapping[str, float]


@dataclass(frozen=True)
class Status:
    """`config_error` says why the last reload was refused. `crash` is an app's, of late."""

    role: Role
    switches: Sequence[SwitchStatus]
    down_links: Sequence[tuple[str, str]] = ()
    config_error: str | None = None
    crash: str | None = None


class Daemon(Protocol):
    @property
    def topology(self) -> Topology: ...

    def status(self) -> Status:
        """Called on the event loop, often."""

    def measures(self) -> Sequence[Measure]: ...

    async def reload(self) -> None:
        """Raises BadInputError, and changes nothing, if the new config is bad."""

"""What every optional feature has in common."""

from abc import abstractmethod
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Annotated, ClassVar, Literal, NamedTuple, Self

from pydantic import AfterValidator, Field

from p4fabric.features.guarantees import ONE_PASS, Guarantee, Terms
from p4fabric.flow_match import FlowMatch
from p4fabric.settings import Settings
from p4fabric.topology import Topology
from p4fabric.units import SizeBytes, TimeNs

if TYPE_CHECKING:
    from p4fabric.app import App
    from p4fabric.workload import Workload

FRAME_BYTES, JUMBO_FRAME_BYTES = 1514, 9216


def _power_of_two(cells: int) -> int:
    if cells.bit_count() != 1:
        raise ValueError(f"{cells} is not a power of two")
    return cells


Epoch = Annotated[TimeNs, Field(ge=10_000)]
FrameBytes = Annotated[SizeBytes, Field(ge=64, le=2**14)]
RowCells = Annotated[int, Field(ge=1, le=2**15), AfterValidator(_power_of_two)]


class NamedNode(NamedTuple):
    """A name that the topology must have, and the keys under which it was given."""

    kind: Literal["host", "switch"]
    name: str
    keys: tuple[str | int, ...]


def hosts_in(matches: Iterable[FlowMatch], *keys: str | int) -> Iterator[NamedNode]:
    for index, match in enumerate(matches):
        for end, name in match.host_names.items():
            yield NamedNode("host", name, (*keys, index, end))


class Feature(Settings):
    """A feature's settings. What is left out follows from the topology, workload and target."""

    # Whether it loses nothing when a packet goes round through ingress again.
    survives_second_pass: ClassVar[bool] = False
    provides: ClassVar[tuple[Guarantee, ...]] = ()
    # Whichever feature provides these is turned on with it.
    requires: ClassVar[tuple[Guarantee, ...]] = ()

    @abstractmethod
    def apps(self, topology: Topology, workload: "Workload | None") -> "list[App]":
        """Import them here, so that reading settings loads neither P4Runtime nor Numba."""

    @staticmethod
    def shared_apps(features: "Sequence[Feature]") -> "list[App]":
        """Made once for all the features that inherit this method. They install last."""
        return []

    def named_nodes(self) -> Iterable[NamedNode]:
        return ()

    def virtual_switch_hosts(self, topology: Topology) -> list[str]:
        """The hosts that are to gain a switch of their own."""
        return []

    def longest_queueing_ns(self, topology: Topology) -> int:
        """How long it holds packets back by design, which hosts' time-outs must allow for."""
        return 0

    def check(self, topology: Topology) -> None:
        """Raise ValueError, with the reason, if it cannot work on that topology."""

    def given(self, provided: Collection[Guarantee]) -> Self:
        """The same, making use of what the features that are on provide."""
        return self

    def for_timeout(self, timeout_ns: int) -> Self:
        """The same, suited to hosts with this least retransmission time-out."""
        return self

    def for_frames(self, frame_bytes: int) -> Self:
        """The same, suited to hosts that send frames so long."""
        return self

    def terms(self) -> Terms:
        """What it needs of the rest of the fabric, and what it breaks."""
        return Terms()

    def all_terms(self) -> Terms:
        """With what every feature needs unless it says otherwise."""
        own = self.terms()
        if self.survives_second_pass:
            return own
        return Terms({**own.needs, ONE_PASS: "a second loses what it noted of it"}, own.breaks)

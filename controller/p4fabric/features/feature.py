"""What every optional feature has in common."""

from abc import abstractmethod
from typing import TYPE_CHECKING, Annotated, ClassVar, Self

from pydantic import AfterValidator, Field

from p4fabric.features.guarantees import ONE_PASS, Terms
from p4fabric.settings import Settings
from p4fabric.topology import Topology
from p4fabric.units import SizeBytes, TimeNs

if TYPE_CHECKING:
    from p4fabric.app import App
    from p4fabric.workload import Workload


def _power_of_two(cells: int) -> int:
    if cells.bit_count() != 1:
        raise ValueError(f"{cells} is not a power of two")
    return cells


Epoch = Annotated[TimeNs, Field(ge=10_000)]
FrameBytes = Annotated[SizeBytes, Field(ge=64, le=2**14)]
RowCells = Annotated[int, Field(ge=1, le=2**15), AfterValidator(_power_of_two)]


class Feature(Settings):
    """A feature's settings. What is left out follows from the topology, workload and target."""

    # Whether it loses nothing when a packet goes round through ingress again.
    survives_second_pass: ClassVar[bool] = False

    @abstractmethod
    def apps(self, topology: Topology, workload: "Workload | None") -> "list[App]":
        """Import them here, so that reading settings loads neither P4Runtime nor Numba."""

    def check(self, topology: Topology) -> None:
        """Raise ValueError, with the reason, if it cannot work on that topology."""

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

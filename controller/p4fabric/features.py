"""The optional features, their settings, and the apps that make up a fabric."""

from typing import Annotated

from pydantic import AfterValidator, Field

from p4fabric.settings import Settings
from p4fabric.units import TimeNs


def _power_of_two(cells: int) -> int:
    if cells.bit_count() != 1:
        raise ValueError(f"{cells} is not a power of two")
    return cells


Epoch = Annotated[TimeNs, Field(ge=10_000)]
RowCells = Annotated[int, Field(ge=1, le=2**15), AfterValidator(_power_of_two)]


class LossRadarSettings(Settings):
    """What is left out follows from the topology, the workload and the target."""

    epoch: Epoch | None = None
    cells: RowCells | None = None  # in each row of each link's digest, as far as memory allows


class FlowRadarSettings(Settings):
    """What is left out follows from the topology, the workload and the target."""

    epoch: Epoch | None = None
    cells: RowCells | None = None  # in each row of each switch's counting table


class Features(Settings):
    """A feature that is absent is off."""

    loss_radar: LossRadarSettings | None = None
    flow_radar: FlowRadarSettings | None = None

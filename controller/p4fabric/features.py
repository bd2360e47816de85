"""The optional features, their settings, and the apps that make up a fabric."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated

from pydantic import AfterValidator, Field

from p4fabric.acl import AclRule
from p4fabric.settings import Settings
from p4fabric.topology import Topology
from p4fabric.units import TimeNs

if TYPE_CHECKING:
    from p4fabric.app import App
    from p4fabric.workload import Workload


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


def fabric_apps(
    topology: Topology,
    features: Features,
    *,
    acl: Sequence[AclRule] = (),
    workload: "Workload | None" = None,
    hpcc_stamps: bool = False,
) -> "list[App]":
    """Apps are imported here, so that reading settings loads neither P4Runtime nor Numba."""
    from p4fabric.apps.acl import Acl
    from p4fabric.apps.drops import Drops
    from p4fabric.apps.ecn import Ecn
    from p4fabric.apps.hpcc import Hpcc
    from p4fabric.apps.liveness import Liveness
    from p4fabric.apps.routing import Routing

    apps = [Acl(acl), Routing(topology), Liveness(topology), Ecn(), Drops()]
    if hpcc_stamps:
        apps.append(Hpcc(topology))
    if features.loss_radar is not None:
        from p4fabric.apps.loss_radar import LossRadar

        apps.append(LossRadar(features.loss_radar, workload))
    if features.flow_radar is not None:
        from p4fabric.apps.flow_radar import FlowRadar

        apps.append(FlowRadar(features.flow_radar, workload))
    return apps

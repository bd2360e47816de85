"""LossRadar's settings."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated

from pydantic import Field, StrictBool

from p4fabric.features.feature import Epoch, Feature, NamedNode, RowCells
from p4fabric.features.guarantees import (
    HOSTS_ON_LEAVES,
    NAMED_LOSSES,
    SOURCE_MAC,
    STEADY_DRAIN,
    Terms,
)
from p4fabric.topology import Topology

if TYPE_CHECKING:
    from p4fabric.app import App
    from p4fabric.workload import Workload

# In a narrower row, a key's hash is too weak a check on its cell.
Cells = Annotated[RowCells, Field(ge=8)]


class LossRadarSettings(Feature):
    provides = (NAMED_LOSSES,)

    epoch: Epoch | None = None
    cells: Cells | None = None  # in each row of each link's digest, as far as memory allows
    host_meters: StrictBool = False
    black_boxes: list[str] = []  # noqa: RUF012 (pydantic copies it)
    mitigate: StrictBool = False
    probe_interval: Epoch | None = None

    def named_nodes(self) -> Iterator[NamedNode]:
        for index, name in enumerate(self.black_boxes):
            yield NamedNode("switch", name, ("black_boxes", index))

    def virtual_switch_hosts(self, topology: Topology) -> list[str]:
        return list(topology.host_by_name) if self.host_meters else []

    def check(self, topology: Topology) -> None:
        from p4fabric.loss.deployment import Deployment

        Deployment(topology, self).spare_ports  # noqa: B018 (it raises if there are too few)

    def terms(self) -> Terms:
        needs = {
            SOURCE_MAC: "it names the upstream meter across a black box",
            STEADY_DRAIN: "a packet paused in a black box would pass for lost",
        }
        breaks = {HOSTS_ON_LEAVES: "`host_meters` puts a virtual switch in each host"}
        return Terms(needs if self.black_boxes else {}, breaks if self.host_meters else {})

    def apps(self, topology: Topology, workload: "Workload | None") -> "list[App]":
        from p4fabric.apps.loss_radar import LossRadar

        return [LossRadar(self, workload)]

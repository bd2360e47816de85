"""LossRadar's settings."""

from typing import TYPE_CHECKING, Annotated

from pydantic import Field, StrictBool

from p4fabric.features.feature import Epoch, Feature, RowCells
from p4fabric.features.guarantees import HOSTS_ON_LEAVES, SOURCE_MAC, Terms
from p4fabric.topology import Topology

if TYPE_CHECKING:
    from p4fabric.app import App
    from p4fabric.workload import Workload

# In a narrower row, a key's hash is too weak a check on its cell.
Cells = Annotated[RowCells, Field(ge=8)]


class LossRadarSettings(Feature):
    epoch: Epoch | None = None
    cells: Cells | None = None  # in each row of each link's digest, as far as memory allows
    host_meters: StrictBool = False
    black_boxes: list[str] = []  # noqa: RUF012 (pydantic copies it)
    mitigate: StrictBool = False
    probe_interval: Epoch | None = None

    def terms(self) -> Terms:
        needs = {SOURCE_MAC: "it names the upstream meter across a black box"}
        breaks = {HOSTS_ON_LEAVES: "`host_meters` puts a virtual switch in each host"}
        return Terms(needs if self.black_boxes else {}, breaks if self.host_meters else {})

    def apps(self, topology: Topology, workload: "Workload | None") -> "list[App]":
        from p4fabric.apps.loss_radar import LossRadar

        return [LossRadar(self, workload)]

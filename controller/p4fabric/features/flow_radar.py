"""FlowRadar's settings."""

from typing import TYPE_CHECKING

from p4fabric.features.feature import Epoch, Feature, RowCells
from p4fabric.topology import Topology

if TYPE_CHECKING:
    from p4fabric.app import App
    from p4fabric.workload import Workload


class FlowRadarSettings(Feature):
    epoch: Epoch | None = None
    cells: RowCells | None = None  # in each row of each switch's counting table

    def apps(self, topology: Topology, workload: "Workload | None") -> "list[App]":
        from p4fabric.apps.flow_radar import FlowRadar

        return [FlowRadar(self, workload)]

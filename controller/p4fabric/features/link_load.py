"""The settings of the feature that measures each link's load."""

from typing import TYPE_CHECKING

from p4fabric.features.feature import Epoch, Feature
from p4fabric.topology import Topology

if TYPE_CHECKING:
    from p4fabric.app import App
    from p4fabric.workload import Workload


class LinkLoadSettings(Feature):
    period: Epoch | None = None

    def apps(self, topology: Topology, workload: "Workload | None") -> "list[App]":
        from p4fabric.apps.link_load import LinkLoad

        return [LinkLoad(self.period)]

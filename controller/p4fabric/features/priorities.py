"""Two priorities of traffic."""

from typing import TYPE_CHECKING

from p4fabric.features.feature import Feature
from p4fabric.features.guarantees import CHOICE_OF_QUEUE, ONE_QUEUE, Terms
from p4fabric.topology import Topology

if TYPE_CHECKING:
    from p4fabric.app import App
    from p4fabric.workload import Workload


class PrioritySettings(Feature):
    def terms(self) -> Terms:
        return Terms(
            needs={CHOICE_OF_QUEUE: "it gives traffic of `priority: high` its own"},
            breaks={ONE_QUEUE: "each priority has a queue of its own"},
        )

    def apps(self, topology: Topology, workload: "Workload | None") -> "list[App]":
        from p4fabric.apps.priorities import Priorities

        return [Priorities()]

"""FastLane's settings."""

from typing import TYPE_CHECKING, Annotated

from pydantic import Field, StrictBool

from p4fabric.features.feature import Feature
from p4fabric.features.guarantees import CHOICE_OF_QUEUE, TCP_FLOWS, Terms
from p4fabric.topology import Topology
from p4fabric.units import SizeBytes

if TYPE_CHECKING:
    from p4fabric.app import App
    from p4fabric.workload import Workload

NOTICE_BYTES = 64  # the shortest Ethernet frame, as which each counts against the caps


class FastLaneSettings(Feature):
    """The caps are each port's. Without `buffer`, it is 2.5% of the port's part of the switch's."""

    bandwidth: Annotated[float, Field(gt=0, le=1, strict=True)] = 0.01
    buffer: Annotated[SizeBytes, Field(ge=NOTICE_BYTES, le=10**9)] | None = None
    work_conserving: StrictBool = True

    def terms(self) -> Terms:
        return Terms(
            needs={
                TCP_FLOWS: "nothing else answers a notice",
                CHOICE_OF_QUEUE: "notices go first, and tell only of what a full queue drops",
            }
        )

    def apps(self, topology: Topology, workload: "Workload | None") -> "list[App]":
        from p4fabric.apps.drops import Drops
        from p4fabric.apps.fastlane import CAPPED, COUNTER, FastLane

        return [FastLane(self), Drops(COUNTER, {CAPPED: "notice_cap"})]

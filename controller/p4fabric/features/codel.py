"""CoDel's settings."""

from typing import TYPE_CHECKING, Annotated, Self

from pydantic import Field, StrictBool, model_validator

from p4fabric.features.feature import FRAME_BYTES, Feature
from p4fabric.features.guarantees import NO_REFUSALS, ONE_QUEUE, Terms
from p4fabric.paths import hop_counts, switch_graph
from p4fabric.topology import Topology
from p4fabric.units import TimeNs, format_time

if TYPE_CHECKING:
    from p4fabric.app import App
    from p4fabric.workload import Workload

_TARGETS_PER_INTERVAL = 20  # as 5 ms is to 100 ms in RFC 8289
_ROUND_TRIPS_PER_INTERVAL = 4
_LEAST_TARGET_FRAMES = 4


class CodelSettings(Feature):
    target: Annotated[TimeNs, Field(ge=1, le=10**9)] | None = None
    interval: Annotated[TimeNs, Field(ge=10_000, le=10**10)] | None = None
    ecn: StrictBool = True  # marks what can be marked, in place of dropping it

    @model_validator(mode="after")
    def _check_order(self) -> Self:
        if self.target and self.interval and self.target >= self.interval:
            raise ValueError(f"target must be below the interval of {format_time(self.interval)}")
        return self

    def terms(self) -> Terms:
        return Terms(
            needs={ONE_QUEUE: "it takes the delay from that queue's depth"},
            breaks={NO_REFUSALS: "CoDel drops packets from a queue that stands"},
        )

    def apps(self, topology: Topology, workload: "Workload | None") -> "list[App]":
        from p4fabric.apps.codel import Codel
        from p4fabric.apps.drops import Drops

        interval_ns = self.interval or (
            self.target * _TARGETS_PER_INTERVAL if self.target else _usual_interval_ns(topology)
        )
        target_ns = self.target or interval_ns // _TARGETS_PER_INTERVAL
        return [Codel(target_ns, interval_ns, self.ecn), Drops("shed.packets", {0: "codel"})]


def _usual_interval_ns(topology: Topology) -> int:
    """Several of the longest round trips, and enough for a target of a few frames."""
    frame_ns = 8 * FRAME_BYTES * 10**9 // min(link.rate_bps for link in topology.links)
    delay_ns = max(link.delay_ns for link in topology.links)
    leaf = topology.uplink(topology.hosts[0].name).peer
    links = 2 + max(hop_counts(switch_graph(topology), leaf).values())
    return max(
        _ROUND_TRIPS_PER_INTERVAL * links * (2 * delay_ns + frame_ns),
        _TARGETS_PER_INTERVAL * _LEAST_TARGET_FRAMES * frame_ns,
        10_000,
    )

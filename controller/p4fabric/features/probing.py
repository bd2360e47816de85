"""The settings of the features that probe from hosts: NetBouncer and SIMON."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Annotated

from pydantic import Field

from p4fabric.features.feature import Epoch, Feature
from p4fabric.features.guarantees import AGREED_CLOCKS, FLOW_PATH, ONE_QUEUE, STEADY_DRAIN, Terms
from p4fabric.probing.datagrams import FRAME_BYTES, SWITCH_ADDRESSES, TUNNELLED_FRAME_BYTES
from p4fabric.topology import Topology
from p4fabric.units import SizeBytes, format_time

if TYPE_CHECKING:
    from p4fabric.app import App
    from p4fabric.probing.bounce_plan import BouncePlan
    from p4fabric.workload import Workload

MOST_PATHS = 500_000
# Probes' share of a link.
_USUAL_LOAD, _MOST_LOAD = 0.01, 0.1
_LEAST_PROBES_A_PATH = 100  # the paper's
_PROBES_A_LINK = 2000  # with which a link that loses 1% is all but sure to show
_LEAST_EPOCH_NS = 10_000_000  # as the radars'
_INTERVAL_BITS = 10**7  # SIMON's 1 ms at 10 Gb/s


def _check_load(key: str, period_ns: int | None, busy_ns: float) -> None:
    if period_ns and busy_ns > _MOST_LOAD * period_ns:
        raise ValueError(
            f"probes would take over {_MOST_LOAD:.0%} of a link; "
            f"make `{key}` at least {format_time(busy_ns / _MOST_LOAD)}"
        )


def _busiest_ns(frames: Iterable[tuple[int, int]], frame_bytes: int) -> float:
    """Of links' frames and rates, the longest that one takes to send its own."""
    return max(count * frame_bytes * 8e9 / rate_bps for count, rate_bps in frames)


class NetBouncerSettings(Feature):
    probes: Annotated[int, Field(ge=1, le=10**6, strict=True)] | None = None  # a path and epoch
    epoch: Epoch | None = None
    threshold: Annotated[float, Field(ge=1e-6, le=0.25, strict=True)] = 0.001

    def check(self, topology: Topology) -> None:
        from p4fabric.probing.bounce_plan import plan_bounces

        for host in topology.hosts:
            if host.ip in SWITCH_ADDRESSES:
                raise ValueError(f"{host.name} is in {SWITCH_ADDRESSES}, the switches' addresses")
        plan = plan_bounces(topology, MOST_PATHS)
        _check_load("epoch", self.epoch, self._busy_ns(topology, plan))

    def probes_per_path(self, plan: "BouncePlan") -> int:
        fewest_paths = int(plan.by_link.count_nonzero(axis=1).min())
        return self.probes or max(_LEAST_PROBES_A_PATH, -(-_PROBES_A_LINK // fewest_paths))

    def epoch_ns(self, topology: Topology, plan: "BouncePlan") -> int:
        return self.epoch or max(
            _LEAST_EPOCH_NS, round(self._busy_ns(topology, plan) / _USUAL_LOAD)
        )

    def _busy_ns(self, topology: Topology, plan: "BouncePlan") -> float:
        frames = (plan.by_link.count_nonzero(axis=1) * self.probes_per_path(plan)).tolist()
        rates_bps = (link.rate_bps for link in topology.links)
        return _busiest_ns(zip(frames, rates_bps, strict=True), TUNNELLED_FRAME_BYTES)

    def apps(self, topology: Topology, workload: "Workload | None") -> "list[App]":
        from p4fabric.apps.probing.netbouncer import NetBouncer

        return [NetBouncer(self, topology)]


class SimonSettings(Feature):
    requires = (AGREED_CLOCKS,)  # to time its probes

    interval: Epoch | None = None
    peers: Annotated[int, Field(ge=1, le=1000, strict=True)] = 10  # K
    deep: Annotated[SizeBytes, Field(ge=1)] = 100_000  # from which a queue is a finding

    def terms(self) -> Terms:
        return Terms(
            needs={
                FLOW_PATH: "SIMON works out each probe's path from its hash",
                ONE_QUEUE: "SIMON's probes must wait behind all of it",
                STEADY_DRAIN: "SIMON turns a wait into bytes at the link's rate",
            }
        )

    def check(self, topology: Topology) -> None:
        if len(topology.hosts) < 2:
            raise ValueError("probes go from host to host, and there is only one")
        if (count := 2 * self.peers * len(topology.hosts)) > MOST_PATHS:
            raise ValueError(f"its {count:,} paths are over the limit of {MOST_PATHS:,}")
        _check_load("interval", self.interval, self._busy_ns(topology))

    def interval_ns(self, topology: Topology) -> int:
        usual_ns = _INTERVAL_BITS * 1e9 / max(link.rate_bps for link in topology.links)
        return self.interval or round(max(usual_ns, self._busy_ns(topology) / _USUAL_LOAD))

    def _busy_ns(self, topology: Topology) -> float:
        rates_bps = (topology.uplink(host.name).rate_bps for host in topology.hosts)
        return _busiest_ns(((2 * self.peers, rate) for rate in rates_bps), FRAME_BYTES)

    def apps(self, topology: Topology, workload: "Workload | None") -> "list[App]":
        from p4fabric.apps.probing.simon import Simon

        return [Simon(self, topology)]

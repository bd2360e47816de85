"""Hands the workload to the hosts, with the settings that follow from the topology."""

import numpy as np
from numpy.typing import NDArray

from p4fabric.apps.hpcc import speed_classes
from p4fabric_engine.hosts.hpcc import hpcc
from p4fabric_engine.hosts.traffic import FlowPlan, Traffic
from p4fabric_engine.network.agenda import NEVER_PS
from p4fabric_engine.network.link import PS_PER_NS
from p4fabric_engine.switch.traffic_manager import CELL_BYTES
from p4fabric_lab.experiment import Experiment
from p4fabric_lab.paths import PAYLOAD_BYTES, ideal_fct_ns, shortest_paths
from p4fabric_lab.targets.clock import Clock
from p4fabric_lab.targets.sim.fabric import CLOCK_TICK_NS, SimulatedFabric

_LEAST_TIMEOUT_NS = 1_000_000
_TIMEOUT_ROUND_TRIPS = 10


def start_traffic(experiment: Experiment, fabric: SimulatedFabric, clock: Clock) -> Traffic:
    workload, settings = experiment.workload, experiment.transport
    round_trip_ns = _longest_round_trip_ns(experiment)
    control = hpcc(
        base_rtt_ps=(settings.base_rtt or round_trip_ns) * PS_PER_NS,
        speeds_bps=speed_classes(experiment.topology),
        tick_ps=CLOCK_TICK_NS * PS_PER_NS,
        queue_unit_bytes=CELL_BYTES,
        target_utilisation=settings.eta,
        max_stage=settings.max_stage,
        additive_increase_bytes=settings.additive_increase,
    )
    plan = FlowPlan(
        src=workload.src,
        dst=workload.dst,
        start_ps=clock.origin_ps + workload.start_ns * np.int64(PS_PER_NS),
        size_bytes=workload.size_bytes,
        rate_bps=workload.rate_bps,
        stop_ps=clock.origin_ps + workload.stop_ns * np.int64(PS_PER_NS),
    )
    duration_ns = experiment.duration_ns
    return Traffic(
        list(fabric.hosts.values()),
        plan,
        control,
        timeout_ps=max(_LEAST_TIMEOUT_NS, _TIMEOUT_ROUND_TRIPS * round_trip_ns) * PS_PER_NS,
        stop_ps=NEVER_PS if duration_ns is None else clock.origin_ps + duration_ns * PS_PER_NS,
        seed=experiment.seed,
    )


def _longest_round_trip_ns(experiment: Experiment) -> int:
    """Of a full packet and its ACK on an idle fabric: HPCC's T.

    In a tree or a symmetric fabric, the host farthest from any other is an end of the longest
    path. In any topology, no flow's path is longer than the result.
    """
    topology, workload = experiment.topology, experiment.workload

    def round_trips_ns(src: NDArray[np.int64], dst: NDArray[np.int64]) -> NDArray[np.int64]:
        paths = shortest_paths(topology, src, dst)
        with np.errstate(invalid="ignore"):
            times_ns = ideal_fct_ns(paths, np.full(len(src), PAYLOAD_BYTES))
        return np.where(np.isfinite(paths.delay_ns) & (src != dst), times_ns, 1)

    everyone = np.arange(len(topology.hosts))
    outermost = round_trips_ns(np.zeros_like(everyone), everyone).argmax()
    src = np.concatenate([np.full_like(everyone, outermost), workload.src])
    return int(round_trips_ns(src, np.concatenate([everyone, workload.dst])).max())

"""Hands the workload to the hosts, with the settings that follow from the topology."""

import numpy as np
from numpy.typing import NDArray

from p4fabric.apps.hpcc import speed_classes
from p4fabric.ecn import DCQCN_PROFILE, DCTCP_PROFILE, EcnProfile
from p4fabric.features.guarantees import PACKET_ORDER
from p4fabric.feedback import USUAL_ERROR, FeedbackPlan
from p4fabric_engine.hosts import hints
from p4fabric_engine.hosts.traffic import FlowPlan, Traffic
from p4fabric_engine.hosts.transport import Transport
from p4fabric_engine.network.agenda import NEVER_PS
from p4fabric_engine.network.link import PS_PER_NS
from p4fabric_lab.algorithms import algorithm_of, parameters_of
from p4fabric_lab.experiment import Experiment
from p4fabric_lab.inputs.pfc import host_rate_bps
from p4fabric_lab.targets.clock import Clock
from p4fabric_lab.targets.fabric import Fabric

_LEAST_TIMEOUT_NS = 1_000_000
_TIMEOUT_ROUND_TRIPS = 10
_TIMEOUT_BUFFERS = 4  # that a packet may wait behind, in a lossless fabric
_TIMEOUT_TENANT_QUEUES = _TIMEOUT_INCASTS = 2
_RCP_INTERVAL_FRAMES = 32


def wants_stamps(experiment: Experiment) -> bool:
    has_reliable_flows = bool((experiment.workload.rate_bps == 0).any())
    return has_reliable_flows and algorithm_of(experiment.transport).wants_stamps


def feedback_plan(experiment: Experiment) -> FeedbackPlan | None:
    settings = experiment.transport
    if not (kind := algorithm_of(settings).feedback):
        return None
    round_trip_ns = settings.base_rtt or experiment.longest_round_trip_ns
    interval_ns = settings.interval or max(round_trip_ns, _least_interval_ns(experiment))
    return FeedbackPlan(kind, interval_ns, settings.error or USUAL_ERROR)


def _least_interval_ns(experiment: Experiment) -> int:
    """RCP counts only the flows that send in an interval. If that holds few frames, it shares a
    cut among too few flows, and all stall at the least rate.
    """
    if algorithm_of(experiment.transport).feedback != "rcp":
        return 0
    frames = experiment.transport.frame_sizes
    slowest_bps = min(link.rate_bps for link in experiment.topology.links)
    return _RCP_INTERVAL_FRAMES * (frames.payload + frames.header) * 8 * 10**9 // slowest_bps


def ecn_profiles(experiment: Experiment) -> list[EcnProfile]:
    settings, host_bps = experiment.transport, host_rate_bps(experiment.topology)
    given = [
        EcnProfile(each.rate or host_bps, each.kmin, each.kmax or each.kmin, each.pmax)
        for each in settings.ecn
    ]
    return given or [DCQCN_PROFILE if settings.algorithm == "dcqcn" else DCTCP_PROFILE]


def start_traffic(experiment: Experiment, fabric: Fabric, clock: Clock) -> Traffic:
    workload, duration_ns = experiment.workload, experiment.duration_ns
    plan = FlowPlan(
        src=workload.src,
        dst=workload.dst,
        start_ps=clock.origin_ps + workload.start_ns * np.int64(PS_PER_NS),
        size_bytes=workload.size_bytes,
        rate_bps=workload.rate_bps,
        stop_ps=clock.origin_ps + workload.stop_ns * np.int64(PS_PER_NS),
        priority=workload.priority | _precedes_background(experiment),
        follows=workload.follows,
        hint=_hints(experiment),
        src_port=workload.src_port,
        syn_port=workload.syn_port,
        deadline_ps=workload.deadline_ns * np.int64(PS_PER_NS),
    )
    return Traffic(
        list(fabric.hosts.values()),
        plan,
        hosts_transport(experiment, fabric),
        stop_ps=NEVER_PS if duration_ns is None else clock.origin_ps + duration_ns * PS_PER_NS,
        seed=experiment.seed,
        shard_of=fabric.network.shard_of,
    )


def _hints(experiment: Experiment) -> NDArray[np.int64]:
    """Hosts tell only what a scheduler will read."""
    workload, scheduler = experiment.workload, experiment.features.scheduler
    kinds = scheduler.kinds if scheduler else set()
    of_size = hints.AGE if experiment.transport.size_hint == "age" else hints.REMAINING
    has_slack = (workload.deadline_ns > 0) & ("edf" in kinds)
    has_size = (workload.rate_bps == 0) & ("shortest_first" in kinds)
    return np.select([has_slack, has_size], [hints.SLACK, of_size], hints.NO_HINT)


def _precedes_background(experiment: Experiment) -> NDArray[np.bool_]:
    """What switches send before background traffic, so do hosts, unless PFC pauses both as one."""
    scheduler = experiment.features.scheduler
    has_background = scheduler is not None and scheduler.unmarked == "background"
    goes_first: NDArray[np.bool_] = _hints(experiment) != hints.NO_HINT
    return goes_first & (has_background and not experiment.pfc)


def hosts_transport(experiment: Experiment, fabric: Fabric) -> Transport:
    settings, round_trip_ns = experiment.transport, experiment.longest_round_trip_ns
    base_rtt_ps = (settings.base_rtt or round_trip_ns) * PS_PER_NS
    return Transport(
        algorithm=algorithm_of(settings),
        parameters=parameters_of(settings, base_rtt_ps),
        base_rtt_ps=base_rtt_ps,
        timeout_ps=least_timeout_ns(experiment, fabric) * PS_PER_NS,
        carrier="tcp" if settings.is_tcp else settings.recovery or "go_back_n",
        handshake=settings.handshake is not False,
        fast_retransmit=_retransmits_fast(experiment),
        payload_bytes=settings.frame_sizes.payload,
        min_rate_bps=settings.min_rate or 0,
        ack_priority=settings.ack_priority,
        speeds_bps=speed_classes(experiment.topology),
        tick_ps=fabric.tick_ps,
        queue_unit_bytes=fabric.queue_unit_bytes,
    )


def _retransmits_fast(experiment: Experiment) -> bool:
    """By default, unless a gap is more likely to come from reordering than from a loss."""
    if (given := experiment.transport.fast_retransmit) is not None:
        return given
    return not any(PACKET_ORDER in terms.breaks for terms in experiment.features.terms().values())


def least_timeout_ns(experiment: Experiment, fabric: Fabric) -> int:
    return max(experiment.transport.timeout or _default_timeout_ns(experiment), fabric.jitter_ns)


def _default_timeout_ns(experiment: Experiment) -> int:
    loop_ns = max(experiment.longest_round_trip_ns, _least_interval_ns(experiment))
    timeout_ns = max(_LEAST_TIMEOUT_NS, _TIMEOUT_ROUND_TRIPS * loop_ns)
    timeout_ns = max(timeout_ns, _TIMEOUT_INCASTS * _incast_queue_ns(experiment, timeout_ns))
    # Or every segment times out in a slow tenant's queue, and none gives a round trip.
    queued_ns = experiment.features.longest_queueing_ns(experiment.topology)
    timeout_ns = max(timeout_ns, _TIMEOUT_TENANT_QUEUES * queued_ns)
    if not experiment.pfc:
        return timeout_ns
    slowest_bps = min(link.rate_bps for link in experiment.topology.links)
    queued_bytes = min(experiment.buffer_bytes, int(experiment.workload.size_bytes.sum()))
    return max(timeout_ns, _TIMEOUT_BUFFERS * queued_bytes * 8 * 10**9 // slowest_bps)


def _incast_queue_ns(experiment: Experiment, within_ns: int) -> int:
    """No window is under a packet, so flows that start towards one host together queue one each.

    None of them has a round trip yet, from which to learn of that.
    """
    workload, frames = experiment.workload, experiment.transport.frame_sizes
    is_reliable = workload.rate_bps == 0
    apart_ns = float(workload.start_ns.max(initial=0) + 2 * within_ns)
    starts_ns = np.sort((workload.dst * apart_ns + workload.start_ns)[is_reliable])
    together = starts_ns.searchsorted(starts_ns + within_ns) - np.arange(len(starts_ns))
    queued_bytes = int(together.max(initial=0)) * (frames.payload + frames.header)
    slowest_bps = min(link.rate_bps for link in experiment.topology.links)
    return min(queued_bytes, experiment.buffer_bytes) * 8 * 10**9 // slowest_bps

"""Replays a trace through a scenario's fabric, on the engine and with its controller."""

import asyncio
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from p4fabric.topology import Topology
from p4fabric_engine.hosts.frames import INITIAL_TTL, IP_OFFSET, PORTS_OFFSET
from p4fabric_engine.network.link import PS_PER_NS
from p4fabric_engine.network.virtual_time import VirtualTimeLoop
from p4fabric_engine.replay.queues import Playback, QueueWatcher
from p4fabric_engine.replay.replayer import Trace
from p4fabric_lab.experiment import Experiment
from p4fabric_lab.faults import RandomDrop
from p4fabric_lab.inputs.place import Place
from p4fabric_lab.inputs.sampling import choose_sample_ns
from p4fabric_lab.replay.captures import read_numbers
from p4fabric_lab.replay.passages import passages_table
from p4fabric_lab.targets import Progress
from p4fabric_lab.targets.clock import Clock
from p4fabric_lab.targets.course import program_fabric, step_ns
from p4fabric_lab.targets.faults import Injector
from p4fabric_lab.targets.queues import QueueSampler
from p4fabric_lab.targets.sim.fabric import SimulatedFabric
from p4fabric_lab.targets.truth import PACKET, true_losses_table

# Offsets and sizes in a frame.
_FIELDS = {
    "ip_id": (IP_OFFSET + 4, 2),
    "proto": (IP_OFFSET + 9, 1),
    "src_ip": (IP_OFFSET + 12, 4),
    "dst_ip": (IP_OFFSET + 16, 4),
    "src_port": (PORTS_OFFSET, 2),
    "dst_port": (PORTS_OFFSET + 2, 2),
}
_JUMBO_BITS = 8 * 9000


@dataclass(frozen=True)
class QueueReplay:
    """`unplaced` packets were lost in the trace and not here, and `false_drops` the other way.

    `stuck` ones were still in a paused queue at the end.
    """

    tables: dict[str, pa.Table]
    span_ns: int
    packets: int
    unplaced: int
    false_drops: int
    stuck: int


def _field(trace: Trace, packets: NDArray[np.void], name: str) -> NDArray[np.int64]:
    offset, size = _FIELDS[name]
    return read_numbers(np.frombuffer(trace.frames, np.uint8), packets["offset"] + offset, size)


def replay_queues(experiment: Experiment, trace: Trace, progress: Progress) -> QueueReplay:
    """The trace's times count from 0. Random drops would hit other packets, and are left out."""
    topology = experiment.topology
    span_ns = int(trace.packets["time_ps"].max(initial=0)) // PS_PER_NS + 1
    experiment = replace(
        experiment,
        faults=tuple(fault for fault in experiment.faults if not isinstance(fault, RandomDrop)),
        queue_sample_ns=experiment.queue_sample_ns
        or choose_sample_ns(None, topology, span_ns, Place.of("")),
    )
    fabric = SimulatedFabric(experiment)
    with asyncio.Runner(loop_factory=lambda: VirtualTimeLoop(fabric.network)) as runner:
        return runner.run(_play(experiment, fabric, trace, span_ns, progress))


async def _play(
    experiment: Experiment,
    fabric: SimulatedFabric,
    trace: Trace,
    span_ns: int,
    progress: Progress,
) -> QueueReplay:
    progress.stage("Programming the fabric")
    controller = await program_fabric(experiment, fabric, has_cables=False)
    network, topology, sent = fabric.network, experiment.topology, trace.packets
    clock = Clock(network)
    addresses = np.array([int(host.ip) for host in topology.hosts])
    order = addresses.argsort()
    senders = order[np.searchsorted(addresses[order], _field(trace, sent, "src_ip"))]
    playback = Playback(network, trace, senders, clock.origin_ps)
    watcher = QueueWatcher(network, playback.packets)
    sampler = QueueSampler(experiment, fabric.switches, clock)
    Injector(experiment.faults, fabric, clock)
    controller.start()

    progress.stage("Replaying the queues")
    moved_ns, seen = 0, None
    while playback.played < len(sent) or network.host_packets_in_flight:
        await clock.sleep_until(clock.now_ns + step_ns(clock.now_ns))
        progress.advance(playback.played / len(sent), clock.now_ns)
        if clock.now_ns < span_ns or seen != (playback.played, network.host_packets_in_flight):
            moved_ns, seen = clock.now_ns, (playback.played, network.host_packets_in_flight)
        elif clock.now_ns > moved_ns + _longest_journey_ns(topology):
            break
    sampler.stop()
    await controller.finish()

    passages, drops = watcher.take(), network.take_drops()
    passages["flow"] = sent["flow"][passages["flow"]]
    lost = np.zeros(len(drops), PACKET)
    lost["time_ns"], lost["link"] = (drops["time_ps"] - clock.origin_ps) // PS_PER_NS, drops["port"]
    lost["expired"] = drops["switch_hops"] >= INITIAL_TTL
    for name in _FIELDS:
        lost[name] = _field(trace, sent[drops["flow"]], name)
    tables = {
        **sampler.tables(),
        "passages": passages_table(topology, passages, clock.origin_ps),
        "losses": true_losses_table(experiment, lost, drops["reason"]).drop_columns("covered"),
    }
    return QueueReplay(
        tables,
        clock.now_ns,
        len(sent),
        unplaced=int(
            (playback.arrived.values & ~sent["has_arrived"] & ~sent["is_fate_unknown"]).sum()
        ),
        false_drops=int(sent["has_arrived"][drops["flow"]].sum()),
        stuck=network.host_packets_in_flight,
    )


def _longest_journey_ns(topology: Topology) -> int:
    return INITIAL_TTL * max(
        link.delay_ns + _JUMBO_BITS * 10**9 // link.rate_bps for link in topology.links
    )

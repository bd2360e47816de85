"""The course of a run, which is the same on every target. Its time is the event loop's."""

from collections.abc import Callable
from pathlib import Path
from typing import Protocol

import pyarrow as pa
import pyarrow.compute as pc

from p4fabric.apps.discovery import Discovery
from p4fabric.controller import Controller
from p4fabric.decoding import DecodingSettings, RealTimeDecoder
from p4fabric_engine.hosts.traffic import Traffic
from p4fabric_engine.network.link import PS_PER_NS
from p4fabric_lab.experiment import Experiment
from p4fabric_lab.targets import EmulatorHealth, Ending, Outcome, Progress
from p4fabric_lab.targets.agents import EngineAgents
from p4fabric_lab.targets.algorithm_watch import AlgorithmWatch
from p4fabric_lab.targets.apps import experiment_apps, suited_to_hosts
from p4fabric_lab.targets.blame import blaming_users_files
from p4fabric_lab.targets.clock import Clock
from p4fabric_lab.targets.fabric import Fabric
from p4fabric_lab.targets.faults import Injector, change_times_ns
from p4fabric_lab.targets.throughput import ThroughputSampler
from p4fabric_lab.targets.transport import start_traffic, wants_stamps
from p4fabric_lab.targets.truth import directed_links, flows_table

_LEAST_STEP_NS = 20_000
# The end is looked for this many times as the run doubles in length.
_STEPS_PER_DOUBLING = 50


class Witness(Protocol):
    """Sees what really happens to packets, from time 0. The controller never hears from it."""

    @property
    def switch_hops(self) -> int: ...

    async def await_last_packet(self) -> None:
        """The hosts have stopped sending."""

    def tables(self, traffic: Traffic) -> dict[str, pa.Table]: ...

    def health(self) -> EmulatorHealth | None: ...


async def program_fabric(experiment: Experiment, fabric: Fabric, *, has_cables: bool) -> Controller:
    experiment = suited_to_hosts(experiment, fabric)
    apps = experiment_apps(experiment, hpcc_stamps=wants_stamps(experiment))
    if has_cables and experiment.runs_fabric:
        apps.insert(0, Discovery())
    pipeline = experiment.program.pipeline() if experiment.program else None
    controller = Controller(experiment.topology, fabric.connect(), apps, pipeline)
    if has_cables:
        controller.fabric.decoder = RealTimeDecoder(DecodingSettings())
    with blaming_users_files(experiment):
        await controller.program()
    fabric.specialise()
    return controller


def capture_links(fabric: Fabric, clock: Clock, folder: Path) -> None:
    """A file for each direction of each link, whose times are those of the tables."""
    for link in directed_links(fabric.topology):
        path = folder / f"{link.node}_to_{link.peer}.pcap"
        fabric.network.capture(fabric.link_at(link), path, -(clock.origin_ps // PS_PER_NS))


async def conduct(
    experiment: Experiment,
    fabric: Fabric,
    progress: Progress,
    call_witness: Callable[[Clock], Witness],
    *,
    is_emulated: bool,
) -> Outcome:
    progress.stage("Programming the fabric")
    controller = await program_fabric(experiment, fabric, has_cables=is_emulated)
    with AlgorithmWatch(experiment.transport) as watch:
        with fabric.network.paused(stop_clock=True):
            clock = Clock(fabric.network)
            traffic = start_traffic(experiment, fabric, clock)
            sample_ns = experiment.throughput_sample_ns
            sampler = ThroughputSampler(traffic, clock, sample_ns) if sample_ns else None
            recorders = None
            if experiment.records_connections or experiment.records_passages:
                from p4fabric_lab.targets.recorders import Recorders  # which few runs need

                recorders = Recorders(experiment, fabric, traffic, clock)
            Injector(experiment.faults, fabric, clock)
            if experiment.pcap_folder:
                capture_links(fabric, clock, experiment.pcap_folder)
            witness = call_witness(clock)
            controller.fabric.agents = EngineAgents(fabric, clock, experiment.seed)
            controller.start()
        progress.stage("Emulating" if is_emulated else "Simulating")
        ended = await _await_end(experiment, fabric, traffic, clock, progress, watch)
        with fabric.network.paused(stop_clock=True):
            simulated_ns = min(clock.now_ns, experiment.duration_ns or clock.now_ns)
            traffic.stop(fabric.network.now_ps)
        await witness.await_last_packet()
        watch.check(traffic)
    fabric.network.flush_captures()
    throughput = sampler.tables() if sampler else {}

    progress.stage("Collecting the last epoch")
    with blaming_users_files(experiment):
        await controller.finish()
    tables = {**controller.tables(), **throughput, "flows": flows_table(experiment, traffic)}
    tables |= recorders.tables() if recorders else {}
    witnessed = witness.tables(traffic)
    if "clocks" in witnessed:
        # It has every peak of each bound, where the controller has only what it asked for.
        del tables["clocks"]
        tables["gaps"] = tables["gaps"].filter(pc.field("table_name") != "clocks")
    for name, table in witnessed.items():
        # A deadlock is a finding that only the fixed functions know of.
        is_shared = name in tables
        tables[name] = (
            pa.concat_tables([tables[name], table]).sort_by("time_ns") if is_shared else table
        )
    return Outcome(tables, simulated_ns, witness.switch_hops, ended, witness.health())


def step_ns(elapsed_ns: int) -> int:
    return max(_LEAST_STEP_NS, elapsed_ns // _STEPS_PER_DOUBLING)


async def _await_end(
    experiment: Experiment,
    fabric: Fabric,
    traffic: Traffic,
    clock: Clock,
    progress: Progress,
    watch: AlgorithmWatch,
) -> Ending:
    async def run_until(time_ns: int) -> None:
        await clock.sleep_until(time_ns)
        watch.check(traffic)
        fabric.network.flush_captures()

    if (duration_ns := experiment.duration_ns) is not None:
        while clock.now_ns < duration_ns:
            if experiment.ends_early and not traffic.unfinished_flows:
                return "finished"
            await run_until(min(duration_ns, clock.now_ns + step_ns(clock.now_ns)))
            progress.advance(min(1, clock.now_ns / duration_ns), clock.now_ns)
        return "duration"
    # A stalled flow gets two more tries after the last fault has come or gone.
    longest_timeout_ns = traffic.longest_timeout_ps // PS_PER_NS
    settled_ns = max(change_times_ns(experiment.faults), default=0) + 2 * longest_timeout_ns
    while traffic.unfinished_flows:
        if traffic.stalled_flows == traffic.unfinished_flows and clock.now_ns > settled_ns:
            return "stalled"
        await run_until(clock.now_ns + step_ns(clock.now_ns))
        progress.advance(1 - traffic.unfinished_flows / len(traffic.flows), clock.now_ns)
    return "finished"

"""The `sim` target: the embedded engine and the controller, together in virtual time."""

import asyncio

from p4fabric.controller import Controller
from p4fabric.features import fabric_apps
from p4fabric_engine.hosts.go_back_n import MAX_BACKOFF
from p4fabric_engine.hosts.traffic import Traffic
from p4fabric_engine.network.link import PS_PER_NS
from p4fabric_engine.network.virtual_time import VirtualTimeLoop
from p4fabric_lab.errors import RunError
from p4fabric_lab.experiment import Experiment
from p4fabric_lab.targets import Ending, Outcome, Progress
from p4fabric_lab.targets.sim.clock import Clock
from p4fabric_lab.targets.sim.compilation import CompilationNotices
from p4fabric_lab.targets.sim.fabric import SimulatedFabric
from p4fabric_lab.targets.sim.faults import change_times_ns, schedule_faults
from p4fabric_lab.targets.sim.queues import QueueSampler
from p4fabric_lab.targets.sim.transport import start_traffic
from p4fabric_lab.targets.sim.truth import flows_table, true_losses_table

_LEAST_STEP_NS = 20_000
# The end is looked for this many times as the run doubles in length.
_STEPS_PER_DOUBLING = 50


def run(experiment: Experiment, progress: Progress) -> Outcome:
    with CompilationNotices(progress) as notices:
        notices.stage("Building the network")
        fabric = SimulatedFabric(experiment)
        with asyncio.Runner(loop_factory=lambda: VirtualTimeLoop(fabric.network)) as runner:
            try:
                return runner.run(_run(experiment, fabric, notices))
            except OverflowError as error:
                raise RunError(f"{error}; give the scenario a duration") from None


async def _run(experiment: Experiment, fabric: SimulatedFabric, progress: Progress) -> Outcome:
    progress.stage("Programming the fabric")
    workload, topology = experiment.workload, experiment.topology
    apps = fabric_apps(
        topology,
        experiment.features,
        acl=experiment.acl,
        workload=workload,
        hpcc_stamps=bool((workload.rate_bps == 0).any()),
    )
    controller = Controller(topology, fabric.connect(), apps)
    await controller.program()
    fabric.specialise()

    clock = Clock(fabric.network)
    traffic = start_traffic(experiment, fabric, clock)
    schedule_faults(experiment.faults, fabric, clock)
    period_ns = experiment.queue_sample_ns
    sampler = QueueSampler(fabric, clock, period_ns) if period_ns else None
    controller.start()
    progress.stage("Simulating")
    ended = await _await_end(experiment, traffic, clock, progress)
    simulated_ns = clock.now_ns
    queues = {"queues": sampler.finish()} if sampler else {}
    traffic.stop(fabric.network.now_ps)
    while fabric.network.host_packets_in_flight:
        await clock.sleep_until(clock.now_ns + _step_ns(clock.now_ns - simulated_ns))

    progress.stage("Collecting the last epoch")
    await controller.finish()
    tables = {
        **controller.tables(),
        **queues,
        "flows": flows_table(experiment, traffic),
        "true_losses": true_losses_table(experiment, fabric, traffic, clock),
    }
    return Outcome(tables, simulated_ns, fabric.network.world.switch_hops, ended)


def _step_ns(elapsed_ns: int) -> int:
    return max(_LEAST_STEP_NS, elapsed_ns // _STEPS_PER_DOUBLING)


async def _await_end(
    experiment: Experiment, traffic: Traffic, clock: Clock, progress: Progress
) -> Ending:
    if (duration_ns := experiment.duration_ns) is not None:
        while clock.now_ns < duration_ns:
            await clock.sleep_until(min(duration_ns, clock.now_ns + _step_ns(clock.now_ns)))
            progress.advance(clock.now_ns / duration_ns, clock.now_ns)
        return "duration"
    # A stalled flow gets two more tries after the last fault has come or gone.
    longest_timeout_ns = (traffic.timeout_ps << MAX_BACKOFF) // PS_PER_NS
    settled_ns = max(change_times_ns(experiment.faults), default=0) + 2 * longest_timeout_ns
    while traffic.unfinished_flows:
        if traffic.stalled_flows == traffic.unfinished_flows and clock.now_ns > settled_ns:
            return "stalled"
        await clock.sleep_until(clock.now_ns + _step_ns(clock.now_ns))
        progress.advance(1 - traffic.unfinished_flows / len(traffic.flows), clock.now_ns)
    return "finished"

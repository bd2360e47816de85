"""The course of a run, which is the same on every target. Its time is the event loop's."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import Any, Protocol, cast

import pyarrow as pa

from p4fabric.controller import Controller
from p4fabric.features import fabric_apps
from p4fabric_engine.hosts.go_back_n import MAX_BACKOFF
from p4fabric_engine.hosts.traffic import Traffic
from p4fabric_engine.network.link import PS_PER_NS
from p4fabric_lab.experiment import Experiment
from p4fabric_lab.targets import Ending, Outcome, Progress
from p4fabric_lab.targets.fabric import Fabric
from p4fabric_lab.targets.faults import change_times_ns, schedule_faults
from p4fabric_lab.targets.sim.clock import Clock
from p4fabric_lab.targets.sim.transport import start_traffic
from p4fabric_lab.targets.truth import flows_table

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


async def program_fabric(experiment: Experiment, fabric: Fabric) -> Controller:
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
    return controller


async def conduct(
    experiment: Experiment,
    fabric: Fabric,
    progress: Progress,
    call_witness: Callable[[Clock], Witness],
    *,
    activity: str,
    standstill: Callable[[], AbstractContextManager[object]] = nullcontext,
) -> Outcome:
    """Within `standstill`, the network's time must not pass."""
    progress.stage("Programming the fabric")
    controller = await program_fabric(experiment, fabric)
    with standstill():
        clock = Clock(fabric.network)
        traffic = start_traffic(experiment, cast(Any, fabric), clock)
        schedule_faults(experiment.faults, fabric, clock)
        witness = call_witness(clock)
        controller.start()
    progress.stage(activity)
    ended = await _await_end(experiment, traffic, clock, progress)
    with standstill():
        simulated_ns = clock.now_ns
        traffic.stop(fabric.network.now_ps)
    await witness.await_last_packet()

    progress.stage("Collecting the last epoch")
    await controller.finish()
    tables = {
        **controller.tables(),
        **witness.tables(traffic),
        "flows": flows_table(experiment, traffic),
    }
    return Outcome(tables, simulated_ns, witness.switch_hops, ended)


def step_ns(elapsed_ns: int) -> int:
    return max(_LEAST_STEP_NS, elapsed_ns // _STEPS_PER_DOUBLING)


async def _await_end(
    experiment: Experiment, traffic: Traffic, clock: Clock, progress: Progress
) -> Ending:
    if (duration_ns := experiment.duration_ns) is not None:
        while clock.now_ns < duration_ns:
            await clock.sleep_until(min(duration_ns, clock.now_ns + step_ns(clock.now_ns)))
            progress.advance(clock.now_ns / duration_ns, clock.now_ns)
        return "duration"
    # A stalled flow gets two more tries after the last fault has come or gone.
    longest_timeout_ns = (traffic.timeout_ps << MAX_BACKOFF) // PS_PER_NS
    settled_ns = max(change_times_ns(experiment.faults), default=0) + 2 * longest_timeout_ns
    while traffic.unfinished_flows:
        if traffic.stalled_flows == traffic.unfinished_flows and clock.now_ns > settled_ns:
            return "stalled"
        await clock.sleep_until(clock.now_ns + step_ns(clock.now_ns))
        progress.advance(1 - traffic.unfinished_flows / len(traffic.flows), clock.now_ns)
    return "finished"

"""The simulator on a scenario, by default hpcc-hadoop."""

import resource
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from types import ModuleType
from typing import NamedTuple

from p4fabric_lab.benchmarks import Benchmark, Request, _hpcc_simulator, _htsim, peak_memory_bytes
from p4fabric_lab.console import print_line
from p4fabric_lab.inputs.scenario import load_scenario
from p4fabric_lab.progress import Phases
from p4fabric_lab.targets import load_target
from p4fabric_lab.workers import LocalWorkers

_DEFAULT_SCENARIO = "hpcc-hadoop"
_HTSIM_SCENARIO = "permutation"


def measure(request: Request) -> Iterator[Benchmark]:
    name = request.scenario or _DEFAULT_SCENARIO
    peers = (
        _Peer("hpcc-simulator", request.hpcc_simulator, name, _hpcc_simulator),
        _Peer("htsim", request.htsim, request.scenario or _HTSIM_SCENARIO, _htsim),
    )
    given = [peer for peer in peers if peer.program]
    for peer in peers:
        if peer.program:
            peer.module.check_comparable(load_scenario(peer.scenario, request.overrides))
        else:
            print_line(f"{peer.name} is not timed: no --{peer.name} names it.", stderr=True)
    for subject in dict.fromkeys([peer.scenario for peer in given] or [name]):
        scenario = load_scenario(subject, request.overrides)
        with LocalWorkers(1) as fresh_process:
            ours = fresh_process.submit(_time_ours, subject, request.overrides).result()
        yield ours
        for peer in given:
            if peer.scenario == subject:
                print_line(f"Running {peer.name}...", stderr=True)
                yield peer.module.time(peer.program, scenario, ours)


class _Peer(NamedTuple):
    name: str
    program: Path | None
    scenario: str
    module: ModuleType


def _time_ours(name: str, overrides: Sequence[str]) -> Benchmark:
    """The CPU time is the whole process's, as a peer's is."""
    with Phases() as phases:
        phases.stage("Loading the scenario")
        scenario = load_scenario(name, overrides)
        phases.stage("Importing the simulator")
        outcome = load_target("sim").run(scenario.experiment, phases)
    flows = outcome.tables["flows"]
    cpu_s = time.process_time()
    simulating_cpu_s = sum(phase.cpu_s for phase in phases.timed if phase.moves_packets) or cpu_s
    return Benchmark(
        name="simulator",
        subject=" --set ".join((name, *overrides)),
        measures={
            "hosts": len(scenario.experiment.topology.hosts),
            "flows": flows.num_rows,
            "finished_flows": flows.num_rows - flows["fct_ns"].null_count,
            "simulated_ns": int(outcome.simulated_ns),
            "switch_hops": int(outcome.switch_hops),
            "wall_s": round(sum(phase.wall_s for phase in phases.timed), 2),
            "cpu_s": round(cpu_s, 2),
            "hops_per_cpu_s": round(outcome.switch_hops / cpu_s),
            "hops_per_cpu_s_simulating": round(outcome.switch_hops / simulating_cpu_s),
            "peak_memory_bytes": peak_memory_bytes(resource.getrusage(resource.RUSAGE_SELF)),
        },
        phases=phases.timed,
    )

"""The simulator on a scenario, by default hpcc-hadoop."""

import resource
import sys
from collections.abc import Iterator

from p4fabric_lab.benchmarks import Benchmark, Request
from p4fabric_lab.inputs.scenario import load_scenario
from p4fabric_lab.progress import Phases
from p4fabric_lab.targets import load_target

_DEFAULT_SCENARIO = "hpcc-hadoop"


def measure(request: Request) -> Iterator[Benchmark]:
    name = request.scenario or _DEFAULT_SCENARIO
    with Phases() as phases:
        phases.stage("Loading the scenario")
        scenario = load_scenario(name, request.overrides)
        phases.stage("Importing the simulator")
        outcome = load_target("sim").run(scenario.experiment, phases)
    flows = outcome.tables["flows"]
    cpu_s = sum(phase.cpu_s for phase in phases.timed)
    simulating_cpu_s = sum(phase.cpu_s for phase in phases.timed if phase.moves_packets) or cpu_s
    yield Benchmark(
        name="simulator",
        subject=" --set ".join((name, *request.overrides)),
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
            "peak_memory_bytes": _peak_memory_bytes(resource.getrusage(resource.RUSAGE_SELF)),
        },
        phases=phases.timed,
    )


def _peak_memory_bytes(usage: resource.struct_rusage) -> int:
    return usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)

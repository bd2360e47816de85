"""The simulator on a scenario, by default hpcc-hadoop."""

import resource
from collections.abc import Iterator

from p4fabric_lab.benchmarks import Benchmark, Request, peak_memory_bytes
from p4fabric_lab.benchmarks._hpcc_simulator import check_comparable, time_hpcc_simulator
from p4fabric_lab.console import print_line
from p4fabric_lab.inputs.scenario import load_scenario
from p4fabric_lab.progress import Phases
from p4fabric_lab.targets import load_target

_DEFAULT_SCENARIO = "hpcc-hadoop"


def measure(request: Request) -> Iterator[Benchmark]:
    name = request.scenario or _DEFAULT_SCENARIO
    with Phases() as phases:
        phases.stage("Loading the scenario")
        scenario = load_scenario(name, request.overrides)
        if request.hpcc_simulator:
            check_comparable(scenario)
        phases.stage("Importing the simulator")
        outcome = load_target("sim").run(scenario.experiment, phases)
    flows = outcome.tables["flows"]
    cpu_s = sum(phase.cpu_s for phase in phases.timed)
    simulating_cpu_s = sum(phase.cpu_s for phase in phases.timed if phase.moves_packets) or cpu_s
    ours = Benchmark(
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
            "peak_memory_bytes": peak_memory_bytes(resource.getrusage(resource.RUSAGE_SELF)),
        },
        phases=phases.timed,
    )
    yield ours
    if request.hpcc_simulator:
        print_line("Running the HPCC simulator...", stderr=True)
        yield time_hpcc_simulator(request.hpcc_simulator, scenario, ours)

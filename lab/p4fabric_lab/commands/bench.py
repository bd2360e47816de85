"""`p4fabric bench`: timings. Each benchmark gives one row of named measures, with its phases."""

import json
import platform
import resource
import sys
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

from p4fabric_lab.console import Grid, print_grid, print_line
from p4fabric_lab.errors import BadInputError
from p4fabric_lab.inputs.scenario import load_scenario
from p4fabric_lab.progress import Phase, Phases
from p4fabric_lab.targets import load_target

_DEFAULT_SCENARIO = "hpcc-hadoop"


@dataclass(frozen=True)
class Benchmark:
    name: str
    subject: str
    machine: str
    measures: dict[str, float]
    phases: list[Phase]


def run_benchmarks(
    scenario: str | None,
    topology: Path | None,
    flows: Path | None,
    overrides: Sequence[str],
    output_format: str,
) -> None:
    if flows and not (topology or scenario):
        raise BadInputError("--flows: also give the --topology whose hosts it numbers")
    files = []
    if topology:
        files.append(f"topology={_yaml_path(topology)}")
    if flows:
        files.append(f"traffic=[file: {_yaml_path(flows)}]")
    benchmarks = [_simulator(scenario or _DEFAULT_SCENARIO, [*files, *overrides])]
    if output_format == "json":
        print(json.dumps([asdict(benchmark) for benchmark in benchmarks], indent=2))
    else:
        for benchmark in benchmarks:
            _print(benchmark)


def _yaml_path(path: Path) -> str:
    return json.dumps(str(path.absolute()), ensure_ascii=False)


def _simulator(name: str, overrides: Sequence[str]) -> Benchmark:
    with Phases() as phases:
        phases.stage("Loading the scenario")
        scenario = load_scenario(name, overrides)
        phases.stage("Importing the simulator")
        outcome = load_target("sim").run(scenario.experiment, phases)
    flows = outcome.tables["flows"]
    cpu_s = sum(phase.cpu_s for phase in phases.timed)
    simulating_cpu_s = sum(phase.cpu_s for phase in phases.timed if phase.moves_packets) or cpu_s
    return Benchmark(
        name="simulator",
        subject=" --set ".join((name, *overrides)),
        machine=f"{platform.platform()}, Python {platform.python_version()}",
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
            "peak_memory_bytes": _peak_memory_bytes(),
        },
        phases=phases.timed,
    )


def _peak_memory_bytes() -> int:
    unit_bytes = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit_bytes


def _print(benchmark: Benchmark) -> None:
    print_line(f"{benchmark.name}: {benchmark.subject}", "bold")
    print_line(benchmark.machine)
    print_line()
    measures = [(name, f"{value:,}") for name, value in benchmark.measures.items()]
    print_grid(Grid(("measure", "value"), measures, ("value",)))
    print_line()
    phases = [(p.name, f"{p.wall_s:.2f}", f"{p.cpu_s:.2f}") for p in benchmark.phases]
    print_grid(Grid(("phase", "wall_s", "cpu_s"), phases, ("wall_s", "cpu_s")))

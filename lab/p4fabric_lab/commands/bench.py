"""`p4fabric bench`: timings. Each benchmark gives rows of named measures, with their phases."""

import json
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

from p4fabric_lab import benchmarks
from p4fabric_lab.benchmarks import Benchmark, Request
from p4fabric_lab.console import Grid, print_grid, print_line
from p4fabric_lab.errors import BadInputError
from p4fabric_lab.plugins import load_plugin, plugin_names

_PACKAGE = benchmarks.__name__


def list_benchmarks() -> None:
    rows = [
        (name, (load_plugin(_PACKAGE, name, "benchmark").__doc__ or "").partition("\n")[0])
        for name in plugin_names(_PACKAGE)
    ]
    print_grid(Grid(("benchmark", "times"), rows))


def file_overrides(scenario: str | None, topology: Path | None, flows: Path | None) -> list[str]:
    if flows and not (topology or scenario):
        raise BadInputError("--flows: also give the --topology whose hosts it numbers")
    overrides = []
    if topology:
        overrides.append(f"topology={_yaml_path(topology)}")
    if flows:
        overrides.append(f"traffic=[file: {_yaml_path(flows)}]")
    return overrides


def run_benchmarks(names: Sequence[str], request: Request, output_format: str) -> None:
    modules = [load_plugin(_PACKAGE, name, "benchmark") for name in names]
    measured = []
    for module in modules:
        for benchmark in module.measure(request):
            measured.append(asdict(benchmark))
            if output_format != "json":
                _print(benchmark)
    if output_format == "json":
        print(json.dumps(measured, indent=2))


def _yaml_path(path: Path) -> str:
    return json.dumps(str(path.absolute()), ensure_ascii=False)


def _print(benchmark: Benchmark) -> None:
    print_line(f"{benchmark.name}: {benchmark.subject}", "bold")
    print_line(benchmark.machine)
    print_line()
    measures = [(name, f"{value:,}") for name, value in benchmark.measures.items()]
    print_grid(Grid(("measure", "value"), measures, ("value",)))
    print_line()
    if phases := [(p.name, f"{p.wall_s:.2f}", f"{p.cpu_s:.2f}") for p in benchmark.phases]:
        print_grid(Grid(("phase", "wall_s", "cpu_s"), phases, ("wall_s", "cpu_s")))
        print_line()

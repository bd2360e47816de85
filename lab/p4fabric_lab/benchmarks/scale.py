"""A whole run, and the same with ten times the hosts, the flows and the duration.

Hosts and duration bring ten times the traffic with them. Flows are the same bytes in ten times as
many pieces. Each run has a new process, so that its memory is its own.
"""

import resource
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from p4fabric_lab.benchmarks import Benchmark, Request, peak_memory_bytes
from p4fabric_lab.errors import BadInputError
from p4fabric_lab.progress import Phases
from p4fabric_lab.workers import LocalWorkers

_USUAL = {
    "topology": {"fat_tree": {"k": 4, "hosts_per_edge": 4, "rate": "25Gbps", "delay": "1us"}},
    "duration": "2ms",
    "features": {"loss_radar": {}, "flow_radar": {}},
    "record": ["queues", "throughput"],
    "traffic": [{"poisson": {"sizes": {"pareto": {"mean": "30KB", "max": "1MB"}}, "load": 0.2}}],
    "faults": [{"random_drop": {"link": ["agg1", "core1"], "rate": "1%"}}],
}
_TENFOLD = {
    "hosts": ["topology.fat_tree.k=8", "topology.fat_tree.hosts_per_edge=10"],
    "flows": ["traffic.0.poisson.sizes.pareto={mean: 3KB, max: 100KB}"],
    "duration": ["duration=20ms"],
}
_COMPARED = {"switch_hops": "hops_ratio", "cpu_s": "cpu_ratio", "peak_memory_bytes": "memory_ratio"}


def measure(request: Request) -> Iterator[Benchmark]:
    from p4fabric_lab.inputs.scenario import scenario_from

    if request.scenario:
        raise BadInputError("scale has a scenario of its own; change it with --set")
    scenario_from(_USUAL, "scale", request.overrides)
    yield (usual := _time_warm("the usual run", request.overrides))
    for name, changes in _TENFOLD.items():
        run = _time_warm(f"ten times the {name}", [*request.overrides, *changes])
        ratios = {
            ratio: round(run.measures[key] / (usual.measures[key] or 1), 1)
            for key, ratio in _COMPARED.items()
        }
        yield replace(run, measures=run.measures | ratios)


def _time_warm(subject: str, overrides: Sequence[str]) -> Benchmark:
    """A run that had to compile is done again."""
    for _ in range(2):
        with LocalWorkers(1) as worker:
            run = worker.submit(_time, subject, overrides).result()
        if not any(phase.name.startswith("Compiling") for phase in run.phases):
            break
    return run


def _time(subject: str, overrides: Sequence[str]) -> Benchmark:
    with Phases() as phases, TemporaryDirectory(prefix="p4fabric-bench-") as folder:
        phases.stage("Importing")
        from p4fabric_lab.inputs.scenario import scenario_from
        from p4fabric_lab.results.folder import write_result
        from p4fabric_lab.results.result import Result
        from p4fabric_lab.targets import sim

        phases.stage("Loading the scenario")
        scenario = scenario_from(_USUAL, "scale", overrides)
        outcome = sim.run(scenario.experiment, phases)
        phases.stage("Summing up")
        contents = Result.of(scenario, "sim", outcome).contents()
        phases.stage("Writing the result")
        write_result(Path(folder), contents)
    measures: dict[str, float] = {
        "hosts": len(scenario.experiment.topology.hosts),
        "flows": len(scenario.flows),
        "simulated_ns": int(outcome.simulated_ns),
        "switch_hops": int(outcome.switch_hops),
        "table_rows": sum(table.num_rows for table in contents.tables.values()),
        "report_bytes": len(contents.report),
        "cpu_s": round(sum(phase.cpu_s for phase in phases.timed), 2),
        "peak_memory_bytes": peak_memory_bytes(resource.getrusage(resource.RUSAGE_SELF)),
    }
    return Benchmark("scale", subject, measures, phases.timed)

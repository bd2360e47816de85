"""Sundial's planner, on one core, for a Jupiter of 88,064 devices."""

import statistics
import time
from collections.abc import Callable, Iterator

from p4fabric_lab.benchmarks import Benchmark, Request

_TRIALS = 11
_FAILURES = 50


def measure(request: Request) -> Iterator[Benchmark]:
    from dataclasses import replace
    from pathlib import Path

    import numpy as np

    from p4fabric.planner import plan_clocks
    from p4fabric.planner.graph import graph_of
    from p4fabric.planner.solve import solve
    from p4fabric_lab.inputs.place import Place
    from p4fabric_lab.inputs.topologies import load_topology
    from p4fabric_lab.limits import MAX_PLANNED_SWITCHES

    jupiter = {"jupiter": {"rate": "10Gbps", "delay": "1us"}}
    topology, _ = load_topology(jupiter, Path(), Place.of(""), [], MAX_PLANNED_SWITCHES)
    graph = graph_of(topology)
    solution = solve(graph)  # compiles
    whole_ms = [_cpu_ms(solve, graph) for _ in range(_TRIALS)]
    links = np.random.default_rng(1).permutation(len(graph.links))
    damaged_ms = [
        _cpu_ms(solve, replace(graph, links=graph.links[np.sort(links[failed:])]))
        for failed in range(1, _FAILURES + 1)
    ]
    yield Benchmark(
        "planner",
        f"A Jupiter of {len(topology.ports):,} devices and {len(topology.links):,} links",
        {
            "plan_ms": round(statistics.median(whole_ms), 1),
            f"slowest_of_{_FAILURES}_link_failures_ms": round(max(damaged_ms), 1),
            "switches_with_a_backup": int((solution.backup_parent >= 0).sum()),
            "depth": int(solution.depth.max()),
            "backup_depth": int(solution.backup_depth.max()),
            "named_and_verified_ms": round(_cpu_ms(plan_clocks, topology)),
        },
    )


def _cpu_ms(job: Callable[..., object], argument: object) -> float:
    start_s = time.process_time()
    job(argument)
    return 1000 * (time.process_time() - start_s)

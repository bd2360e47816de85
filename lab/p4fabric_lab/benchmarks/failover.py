"""How soon a standby daemon takes over, and a restarted switch is programmed again."""

from collections.abc import Iterator

from p4fabric_lab.benchmarks import Benchmark, Request
from p4fabric_lab.progress import Phases
from p4fabric_lab.targets.emulation.isolation import call_isolated
from p4fabric_lab.targets.emulation.requirements import obstacle


def measure(request: Request) -> Iterator[Benchmark]:
    """On the engine, and on BMv2 where that can run."""
    from p4fabric_lab.benchmarks import _failover

    with Phases() as phases:
        phases.stage("On the engine")
        found = {"the engine": _failover.measure(phases, "engine")}
        if not obstacle("bmv2"):
            phases.stage("On BMv2")
            found["BMv2"] = call_isolated(f"{_failover.__name__}:measure", phases, "bmv2")
    for kind, measures in found.items():
        yield Benchmark("failover", f"four switches of {kind}, with both radars and INT", measures)

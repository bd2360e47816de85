"""What was run, and how it ended."""

from importlib.metadata import version

from p4fabric.units import format_time
from p4fabric_lab.results.parts import Line, Part, Section, Tile, counted
from p4fabric_lab.views import Run

ORDER = 0

_ENDINGS = {
    "duration": "until its duration was up",
    "finished": "until the traffic ended",
    "stalled": "until the traffic stalled",
}


def view(run: Run) -> Section:
    experiment, topology, outcome = run.experiment, run.experiment.topology, run.outcome
    features = [name for name, settings in experiment.features if settings is not None]
    parts: list[Part] = [
        Line(
            f"{counted(len(topology.hosts), 'host')} and "
            f"{counted(len(topology.switches), 'switch')} "
            f"ran for {format_time(outcome.simulated_ns)} on {run.target}, "
            f"{_ENDINGS[outcome.ended]} ({counted(outcome.switch_hops, 'switch hop')}).",
            "plain" if outcome.ended in ("duration", "finished") else "warning",
        ),
        Line(f"Features: {', '.join(features) or 'none'}. Seed: {experiment.seed}."),
        Tile(format_time(outcome.simulated_ns), f"on {run.target}"),
    ]
    data = {
        "version": version("p4fabric"),
        "scenario": str(run.scenario.path),
        "overrides": run.scenario.overrides,
        "target": run.target,
        "seed": experiment.seed,
        "features": features,
        "topology": {
            "hosts": len(topology.hosts),
            "switches": len(topology.switches),
            "links": len(topology.links),
        },
        "simulated_ns": int(outcome.simulated_ns),
        "switch_hops": int(outcome.switch_hops),
        "ended": outcome.ended,
        "notes": run.scenario.notes,
        "counts": run.counts,
    }
    return Section("Run", parts, data)

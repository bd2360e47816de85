"""Whether a target in real time kept up."""

from dataclasses import asdict

from p4fabric_lab.results.parts import Line, Part, Query, Section, Tile
from p4fabric_lab.views import Run

ORDER = 5


def view(run: Run) -> Section | None:
    if not (health := run.outcome.emulator):
        return None
    parts: list[Part] = [Line(health.verdict, "warning" if health.overloaded else "good")]
    if health.slowdown > 1:
        parts.append(
            Line(f"It ran {health.slowdown:,g} times slower. All times here are the scenario's.")
        )
    if health.overloaded:
        parts.append(Tile("overloaded", "emulator", "warning"))
    if health.dropped_packets:
        parts.append(Query("What the emulator dropped", "SELECT * FROM emulator_drops"))
    return Section("Emulator", parts, {"emulator": asdict(health)})

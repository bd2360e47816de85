"""The incidents that the controller reported."""

from p4fabric.units import format_time
from p4fabric_lab.console import Grid
from p4fabric_lab.results.parts import Line, Part, Query, Section, Tile
from p4fabric_lab.views import LISTED_ROWS, PAGE_ROWS, TERMINAL_ROWS, Run

ORDER = 10


def view(run: Run) -> Section:
    findings = run.database.rows(f"FROM findings ORDER BY ALL LIMIT {LISTED_ROWS}")
    total = run.counts["findings"]
    rows = [
        (format_time(row["time_ns"]), row["kind"], row["place"], row["detail"] or "")
        for row in findings[:PAGE_ROWS]
    ]
    parts: list[Part] = [
        Tile(f"{total:,}", "findings"),
        Grid(("time", "kind", "place", "detail"), rows, ("time",))
        if rows
        else Line("The controller reported nothing."),
    ]
    if total > TERMINAL_ROWS:
        parts.append(Query(f"All {total:,} findings", "SELECT * FROM findings"))
    return Section("Findings", parts, {"findings": findings})

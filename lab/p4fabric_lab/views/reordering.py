"""How much reordering Presto's flowcells met, and how much of it reached TCP."""

from p4fabric_lab.results.parts import Line, Part, Section, counted
from p4fabric_lab.views import Run

ORDER = 66


def view(run: Run) -> Section | None:
    if "reordering" not in run.database.names:
        return None
    sums = run.database.row("SELECT sum(COLUMNS(* EXCLUDE host))::BIGINT FROM reordering")
    packets = max(1, sums["packets"])
    parts: list[Part] = [
        Line(
            f"Of {counted(sums['packets'], 'TCP packet')} in flowcells, "
            f"{sums['reordered_packets'] / packets:.2%} arrived after a later flowcell, and "
            f"{sums['exposed_packets'] / packets:.2%} reached TCP so. "
            f"Receivers gave up on {counted(sums['timeouts'], 'gap')}."
        )
    ]
    if untracked := sums["untracked_packets"]:
        text = f"{counted(untracked, 'packet')} passed unchecked, as a receiver's table was full."
        parts.append(Line(text, "warning"))
    return Section("Reordering", parts, {"reordering": dict(sums)})

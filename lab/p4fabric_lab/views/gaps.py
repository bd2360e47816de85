"""What the controller knows that it missed."""

from p4fabric_lab.results.parts import Line, Part, Query, Section, counted
from p4fabric_lab.views import Scene

ORDER = 50
TABLES = ("gaps", "flow_counts")


_GAPS = """
    SELECT table_name, reason, count(*) AS gaps, count(DISTINCT place) AS places,
           coalesce(sum(packets), 0) AS packets, count(*) - count(packets) AS uncounted_gaps
    FROM gaps GROUP BY ALL ORDER BY ALL"""


def view(scene: Scene) -> Section:
    gaps = scene.database.rows(_GAPS)
    parts: list[Part] = []
    for row in gaps:
        amounts = [counted(row["packets"], "packet")] if row["packets"] else []
        if row["uncounted_gaps"] and row["table_name"] != "clocks":
            amounts.append("an unknown number of packets")
        table = "Every table" if row["table_name"] == "all" else f"`{row['table_name']}`"
        text = (
            f"{table} has {counted(row['gaps'], 'gap')} ({row['reason']}) "
            f"in {counted(row['places'], 'place')}"
        )
        parts.append(
            Line(f"{text}, of {' and '.join(amounts)}." if amounts else f"{text}.", "warning")
        )
    if parts:
        parts.append(Query("Where and when", "SELECT * FROM gaps"))
    if inexact := scene.count("flow_counts WHERE NOT exact"):
        parts.append(
            Line(f"`flow_counts` has {counted(inexact, 'row')} not marked exact.", "warning")
        )
    return Section("Gaps in what the controller saw", parts, {"gaps": gaps})

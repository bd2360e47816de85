"""What FlowRadar counted, and its map of which flows lost packets where."""

from p4fabric_lab.console import Grid
from p4fabric_lab.results.parts import Line, Part, Query, Section, counted
from p4fabric_lab.views import PAGE_ROWS, Scene

ORDER = 45
TABLES = ("flow_counts", "flow_losses")

_FLOW = "(src_ip, dst_ip, proto, src_port, dst_port)"
_TOTALS = f"""
    SELECT count(DISTINCT {_FLOW}) AS flows, count(DISTINCT switch) AS switches,
           count(DISTINCT epoch) AS epochs, count(*) AS rows, count(*) FILTER (exact) AS exact_rows
    FROM flow_counts"""
_LOSS_MAP = f"""
    SELECT upstream || '->' || coalesce(downstream, '(nowhere)') AS hop,
           count(DISTINCT {_FLOW}) AS flows, sum(packets) AS packets, sum(lost) AS lost
    FROM flow_losses WHERE exact GROUP BY hop ORDER BY lost DESC, hop LIMIT {PAGE_ROWS}"""


def _stretch(hop: str, scene: Scene) -> str:
    """Losses on a flow that took several paths are known only between its hosts' switches."""
    upstream, downstream = hop.split("->")
    ports = scene.topology.ports
    is_apart = downstream in ports and all(p.peer != upstream for p in ports[downstream].values())
    return f"{upstream}->...->{downstream}" if is_apart else hop


def view(scene: Scene) -> Section:
    totals, hops = scene.database.row(_TOTALS), scene.database.rows(_LOSS_MAP)
    exactness = "; every count is exact" if totals["rows"] == totals["exact_rows"] > 0 else ""
    parts: list[Part] = [
        Line(
            f"FlowRadar counted {counted(totals['flows'], 'flow')} at"
            f" {counted(totals['switches'], 'switch')}"
            f"{exactness}."
        )
    ]
    if hops:
        headers = ("hop", "flows that lost packets", "their packets", "lost")
        counts = "flows", "packets", "lost"
        rows = [(_stretch(h["hop"], scene), *(f"{h[n]:,}" for n in counts)) for h in hops]
        parts += Grid(headers, rows, headers[1:]), Query("By flow", "SELECT * FROM flow_losses")
    if doubtful := scene.database.row("SELECT count(*) AS n FROM flow_losses WHERE NOT exact")["n"]:
        text = f"`flow_losses` has {counted(doubtful, 'row')} not marked exact, from near a loop."
        parts.append(Line(text, "warning"))
    return Section("Flow counts", parts, {"flow_radar": totals | {"loss_map": hops}})

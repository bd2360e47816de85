"""Lost packets, by link: those that the controller named, beside the truth."""

from p4fabric_lab.console import Grid
from p4fabric_lab.report.charts import loss_chart
from p4fabric_lab.results.database import Row
from p4fabric_lab.results.parts import Chart, Line, Part, Query, Section, Tile
from p4fabric_lab.results.score import PACKET_KEY
from p4fabric_lab.views import LISTED_ROWS, PAGE_ROWS, TERMINAL_ROWS, Run, Scene

ORDER = 30
TABLES = ("losses",)

_PROTOCOLS = {6: "TCP", 17: "UDP"}
_SAMPLE_PACKETS = 8


_LOSSES_BY_LINK = f"""
    SELECT upstream || '->' || downstream AS link,
           count(*) FILTER (is_found) AS found,
           count(*) FILTER (NOT is_found) AS lost,
           coalesce(list_sort(list(DISTINCT cause) FILTER (is_found)), []) AS found_causes,
           coalesce(list_sort(list(DISTINCT cause) FILTER (NOT is_found)), []) AS true_causes
    FROM (SELECT upstream, downstream, cause, true AS is_found FROM losses UNION ALL
          SELECT upstream, downstream, cause, false FROM true_losses)
    GROUP BY link ORDER BY greatest(found, lost) DESC, link LIMIT {LISTED_ROWS}"""


# Each link's first packet comes before any link's second.
_LOSS_SAMPLE = f"""
    FROM (FROM losses
          ORDER BY row_number() OVER (PARTITION BY upstream, downstream
                                      ORDER BY time_ns, {PACKET_KEY}), time_ns, {PACKET_KEY}
          LIMIT {_SAMPLE_PACKETS})
    ORDER BY ALL"""


_DROPS = """
    SELECT reason, sum(packets) AS packets FROM drops WHERE drops.packets > 0
    GROUP BY reason ORDER BY reason"""


_LATEST = f"FROM losses ORDER BY time_ns DESC LIMIT {_SAMPLE_PACKETS}"


def view(scene: Scene) -> Section | None:
    if isinstance(scene, Run):
        return _beside_truth(scene)
    if "loss_coverage" not in scene.database.names:
        return None
    total = scene.count("losses")
    parts: list[Part] = [Tile(f"{total:,}", "packets lost", "warning" if total else "good")]
    if total:
        figure = loss_chart(scene.database, "losses", scene.span_ns)
        parts.append(Chart(figure, "The table losses, over time and by link."))
        parts += _sample(scene, scene.database.rows(_LATEST), total)
    else:
        parts.append(Line("No lost packet was found.", "good"))
    return Section("Lost packets", parts)


def _beside_truth(run: Run) -> Section:
    by_link, sample, drops = map(run.database.rows, (_LOSSES_BY_LINK, _LOSS_SAMPLE, _DROPS))
    has_radar = run.experiment.features.loss_radar is not None
    parts: list[Part] = [Tile(f"{run.counts['true_losses']:,}", "packets lost")]
    parts += _by_link(by_link) if by_link else [Line("No packet was lost.", "good")]
    if sample:
        parts += _sample(run, sample, run.counts["losses"])
    elif by_link and not has_radar:
        advice = "LossRadar is off; `features: {loss_radar: {}}` lets the controller find these."
        parts += Line(advice), Query("The simulator's record", "SELECT * FROM true_losses")
    if drops:
        reasons = ", ".join(f"{row['reason']} {row['packets']:,}" for row in drops)
        parts.append(Line(f"Dropped on purpose by switches, by reason: {reasons}."))
    table = "losses" if has_radar else "true_losses"
    figure = loss_chart(run.database, table, run.outcome.simulated_ns)
    parts.append(Chart(figure, f"The table {table}, over time and by link."))
    data = {"losses_by_link": by_link, "loss_sample": sample, "drops": drops}
    return Section("Lost packets", parts, data)


def _by_link(links: list[Row]) -> list[Part]:
    rows = [
        (
            row["link"],
            f"{row['found']:,}",
            ", ".join(row["found_causes"]) or "-",
            f"{row['lost']:,}",
            ", ".join(row["true_causes"]) or "-",
        )
        for row in links[:PAGE_ROWS]
    ]
    headers = ("link", "found", "cause", "truly lost", "true cause")
    parts: list[Part] = [Grid(headers, rows, ("found", "truly lost"))]
    if len(links) > TERMINAL_ROWS:
        sql = "SELECT upstream, downstream, count(*) FROM true_losses GROUP BY ALL"
        parts.append(Query("Every link that lost packets", sql))
    return parts


def _sample(scene: Scene, packets: list[Row], total: int) -> list[Part]:
    rows = [
        (
            scene.when(row["time_ns"]),
            f"{row['upstream']}->{row['downstream']}",
            f"{row['src_ip']}:{row['src_port']}",
            f"{row['dst_ip']}:{row['dst_port']}",
            _PROTOCOLS.get(row["proto"], str(row["proto"])),
            str(row["ip_id"]),
            row["cause"],
        )
        for row in packets
    ]
    headers = ("time", "link", "source", "destination", "protocol", "IP ID", "cause")
    parts: list[Part] = [Grid(headers, rows, ("time", "IP ID"))]
    if total > len(rows):
        parts.append(Query(f"All {total:,} packets", "SELECT * FROM losses"))
    return parts

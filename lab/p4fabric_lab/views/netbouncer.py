"""The links that NetBouncer's probes found faulty."""

from p4fabric_lab.console import Grid
from p4fabric_lab.report.charts import COLOURS, TIME_TITLE, line_chart, titled
from p4fabric_lab.results.parts import Chart, Line, Part, Query, Section, counted
from p4fabric_lab.views import TERMINAL_ROWS, Scene

ORDER = 34
TABLES = ("link_probes",)

_POINTS = 150
_FAULTY = """
    SELECT node || '->' || peer AS link, count(*) AS epochs, avg(loss) AS loss,
           sum(sent)::BIGINT AS sent, sum(sent - returned)::BIGINT AS lost
    FROM link_probes WHERE faulty GROUP BY link ORDER BY loss DESC NULLS LAST, link"""


def view(scene: Scene) -> Section:
    database = scene.database
    totals = database.row("""
        SELECT count(DISTINCT (node, peer)) FILTER (sent > 0) AS links,
               count(DISTINCT time_ns) AS epochs,
               count(DISTINCT (node, peer)) FILTER (faulty) AS faulty_links,
               count(DISTINCT (node, peer)) FILTER (congested) AS congested_links
        FROM link_probes""")
    said = (
        f"Probes crossed {counted(totals['links'], 'link')}, "
        f"and found {totals['faulty_links']:,} faulty and {totals['congested_links']:,} congested."
    )
    parts: list[Part] = [Line(said)]
    if faulty := database.rows(f"{_FAULTY} LIMIT {TERMINAL_ROWS}"):
        headers = ("link", "faulty epochs", "loss there and back", "probes", "lost")
        rows = [
            (
                row["link"],
                f"{row['epochs']:,}",
                "its switch's" if row["loss"] is None else f"{row['loss']:.2%}",
                f"{row['sent']:,}",
                f"{row['lost']:,}",
            )
            for row in faulty
        ]
        series = database.rows(f"""
            SELECT link AS name, max(until_ns) / 1e6 AS x, 100 * avg(link_probes.loss) AS y
            FROM link_probes JOIN ({_FAULTY} LIMIT {len(COLOURS)}) ON link = node || '->' || peer
            WHERE link_probes.loss IS NOT NULL
            GROUP BY name, until_ns // {scene.span_ns // _POINTS + 1} ORDER BY name, x""")
        figure = line_chart(series, titled(TIME_TITLE), titled("loss (%)"), "lines+markers")
        parts += [
            Grid(headers, rows, headers[1:]),
            Chart(figure, "The worst links, at the end of each epoch."),
            Query("By epoch", "SELECT * FROM link_probes WHERE faulty"),
        ]
    return Section("NetBouncer", parts, {"netbouncer": totals})

"""How senders share the link to one host, as its switch counted their packets."""

from p4fabric_lab.report.charts import COLOURS, titled
from p4fabric_lab.report.shares import share_chart
from p4fabric_lab.results.parts import Chart, Line, Section, counted
from p4fabric_lab.views import Scene

ORDER = 46
TABLES = ("flow_counts", "hosts")

_POINTS = 100
_LEAST_POINTS = 3
# Each packet is counted at every switch on its way, so only its last is taken.
_ARRIVALS = """
    WITH arrivals AS (
        SELECT b.name AS dst, coalesce(a.name, src_ip) AS src, end_ns // {step_ns} AS step,
               sum(packets) AS packets, max(end_ns) AS end_ns
        FROM flow_counts JOIN hosts b ON b.ip = dst_ip AND b.switch = flow_counts.switch
        LEFT JOIN hosts a ON a.ip = src_ip WHERE packets > 0 AND {chosen} GROUP BY ALL),
    receiver AS (
        SELECT dst FROM arrivals GROUP BY dst HAVING count(DISTINCT src) > 1
        ORDER BY sum(packets) DESC, dst LIMIT 1)
    FROM arrivals JOIN receiver USING (dst)"""
_SHARES = f"""
    WITH arrivals AS ({_ARRIVALS}),
    largest AS (
        SELECT src, sum(packets) AS total FROM arrivals GROUP BY src
        ORDER BY total DESC, src LIMIT {len(COLOURS) - 1}),
    steps AS (
        SELECT step, dst, max(end_ns) / 1e6 AS x, count(*) AS senders,
               sum(packets) ** 2 / count(*) / sum(packets ** 2) AS fairness
        FROM arrivals GROUP BY step, dst)
    SELECT if(total IS NULL, 'the rest', src) AS name, total, sum(packets) AS y, steps.*
    FROM arrivals LEFT JOIN largest USING (src) JOIN steps USING (step)
    GROUP BY ALL ORDER BY total DESC NULLS LAST, name, x"""


def view(scene: Scene) -> Section | None:
    chosen = f"dst_ip = '{scene.dst.ip}'" if scene.dst else "true"
    rows = scene.database.rows(_SHARES.format(step_ns=scene.span_ns // _POINTS + 1, chosen=chosen))
    steps = {row["step"]: row for row in rows}
    contested = [step["fairness"] for step in steps.values() if step["senders"] > 1]
    if len(steps) < _LEAST_POINTS or not contested or not (figure := share_chart(rows)):
        return None
    figure["layout"]["yaxis"] |= titled("share of packets")
    dst = rows[0]["dst"]
    text = (
        f"Up to {counted(max(row['senders'] for row in rows), 'sender')} at once shared the link "
        f"to {dst}. Jain's index among them was {sum(contested) / len(contested):.2f} on average, "
        "where 1 is equal shares."
    )
    caption = f"Packets for {dst}, by sender. A sender that wants less than its share takes less."
    return Section("Fair shares", [Line(text), Chart(figure, caption)], page_only=True)

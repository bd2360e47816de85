"""What is said of replayed queues: whose packets filled each, and where packets were dropped."""

from collections.abc import Mapping

import numpy as np
import pyarrow as pa

from p4fabric.units import format_size, format_time
from p4fabric_lab.console import Grid
from p4fabric_lab.replay.accuracy import drop_error, queue_differences
from p4fabric_lab.replay.queues import QueueReplay
from p4fabric_lab.report.charts import loss_chart, queue_chart
from p4fabric_lab.results.database import Database, Row
from p4fabric_lab.results.diagnosis import Diagnosis
from p4fabric_lab.results.parts import Chart, Line, Part, Section, counted
from p4fabric_lab.views import PAGE_ROWS

_NAMED_FLOWS = 3
_CONTENTS = """
    WITH waits AS (SELECT * REPLACE (node::TEXT AS node, peer::TEXT AS peer) FROM passages
                   WHERE left_ns > time_ns),
    depths AS (
        SELECT node, peer, time_ns,
               sum(bytes) OVER (PARTITION BY node, peer ORDER BY time_ns) AS depth
        FROM (SELECT node, peer, time_ns, bytes FROM waits
              UNION ALL SELECT node, peer, left_ns, -bytes FROM waits)),
    peaks AS (SELECT node, peer, arg_max(time_ns, (depth, -time_ns)) AS peak_ns
              FROM depths GROUP BY ALL)
    SELECT peak_ns AS time_ns, node, peer, flow_id, is_ack, sum(bytes)::BIGINT AS bytes
    FROM waits JOIN peaks USING (node, peer) WHERE waits.time_ns <= peak_ns AND peak_ns < left_ns
    GROUP BY ALL ORDER BY node, peer, bytes DESC, flow_id"""
_PORTS = f"""
    WITH peaks AS (
        SELECT node, peer, time_ns, sum(bytes)::BIGINT AS peak_bytes, count(*) AS flows,
               list({{'id': flow_id, 'src': if(is_ack, dst, src), 'bytes': bytes}}
                    ORDER BY bytes DESC, flow_id)[:{_NAMED_FLOWS}] AS most
        FROM queue_peaks JOIN flows USING (flow_id) GROUP BY node, peer, time_ns),
    drops AS (SELECT upstream AS node, downstream AS peer, count(*) AS drops,
                     min(time_ns) AS first_ns
              FROM losses WHERE cause = 'congestion' GROUP BY ALL)
    SELECT * REPLACE (coalesce(drops, 0) AS drops) FROM peaks LEFT JOIN drops USING (node, peer)
    ORDER BY 7 DESC, peak_bytes DESC, node, peer"""


def _contents(port: Row) -> str:
    named = ", ".join(
        f"flow {each['id']} from {each['src']} ({each['bytes'] / port['peak_bytes']:.0%})"
        for each in port["most"]
    )
    more = port["flows"] - len(port["most"])
    return named + (f" and {more:,} more" if more else "")


def _scores(
    tables: Mapping[str, pa.Table], truth: Mapping[str, pa.Table]
) -> tuple[list[Part], dict[str, object]]:
    lines: list[Part] = []
    data: dict[str, object] = {}
    if (
        "true_losses" in truth
        and (error := drop_error(truth["true_losses"], tables["losses"])) is not None
    ):
        data["drop_error"] = error
        lines.append(Line(f"Against the run's ground truth, {error:.2%} of the drops differ."))
    if "passages" in truth and truth["passages"].num_rows:
        difference = float(np.mean(queue_differences(truth["passages"], tables["passages"])[1]))
        data["queue_difference_mtu"] = difference
        lines.append(
            Line(f"The queue that a packet found differs by {difference:.2f} MTU on average.")
        )
    return lines, data


def describe_queues(
    replay: QueueReplay, flows: pa.Table, notes: list[str], truth: Mapping[str, pa.Table]
) -> Diagnosis:
    """`truth` has those of the run's tables that score it."""
    database = Database({**replay.tables, "flows": flows})
    peaks = pa.table(database.connection.sql(_CONTENTS))
    database.add("queue_peaks", peaks)
    tables, ports = {**replay.tables, "flows": flows, "queue_peaks": peaks}, database.rows(_PORTS)
    doubts = {
        "Lost, but at no full queue, as by a faulty link": replay.unplaced,
        "Dropped here, though they had arrived": replay.false_drops,
        "Still in a paused queue at the end": replay.stuck,
    }
    scores, data = _scores(tables, truth)
    dropped = tables["losses"].num_rows
    lead: list[Part] = [
        Line(f"Replayed {counted(replay.packets, 'packet')}, and the fabric dropped {dropped:,}."),
        *(Line(f"{doubt}: {counted(n, 'packet')}.", "warning") for doubt, n in doubts.items() if n),
        *(Line(note, "warning") for note in notes),
        *scores,
    ]
    data |= {"packets": replay.packets, "dropped": dropped, "unplaced": replay.unplaced}
    data |= {"false_drops": replay.false_drops, "stuck": replay.stuck, "notes": notes}
    rows = [
        (
            *(f"{port['node']}->{port['peer']}", f"{port['drops']:,}"),
            *(format_size(port["peak_bytes"]), format_time(port["time_ns"]), _contents(port)),
        )
        for port in ports[:PAGE_ROWS]
    ]
    headers = "queue", "drops", "peak", "at", "held by"
    queues: list[Part] = [
        Grid(headers, rows, headers[1:4]) if rows else Line("No packet had to wait."),
        Chart(queue_chart(database, replay.span_ns), "The ports with the highest peaks."),
        Chart(
            loss_chart(database, "losses", replay.span_ns), "Where and when packets were dropped."
        ),
    ]
    findings = [
        (
            *(port["first_ns"], "congestion", f"{port['node']}->{port['peer']}"),
            f"dropped {counted(port['drops'], 'packet')}; its peak of "
            f"{format_size(port['peak_bytes'])} was held by {_contents(port)}",
        )
        for port in ports
        if port["drops"]
    ]
    sections = [Section("Queue replay", lead, data), Section("Queues", queues)]
    return Diagnosis("Queue replay", tables, findings, sections)

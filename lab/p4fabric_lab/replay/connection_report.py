"""What is said of replayed connections: of one in full, or of all in brief."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from p4fabric.units import format_rate, format_size, format_time
from p4fabric_engine.hosts.congestion_control import UNLIMITED_BYTES
from p4fabric_engine.network.link import PS_PER_NS
from p4fabric_engine.replay.replayer import Replayed
from p4fabric_engine.replay.streams import SENT, TIMED_OUT
from p4fabric_lab.console import Grid
from p4fabric_lab.replay.logs import Logs
from p4fabric_lab.replay.retransmissions import CAUSES, TRIGGERS
from p4fabric_lab.report.charts import TIME_TITLE, bytes_axis, line_chart, titled
from p4fabric_lab.results.database import Database, Row
from p4fabric_lab.results.diagnosis import Diagnosis, Finding
from p4fabric_lab.results.parts import Chart, Line, Part, Section, counted
from p4fabric_lab.views import LISTED_ROWS

_EVENTS = {0: "ack", SENT: "send", TIMED_OUT: "timeout", SENT | TIMED_OUT: "timeout"}
_CHART_POINTS = 2000
_FLOWS_OF_NOTE = """
    WITH counts AS (SELECT flow_id, cause, count(*) AS n, min(time_ns) AS first_ns
                    FROM retransmissions GROUP BY ALL)
    SELECT flow_id, src, dst, start_ns, exact, min(first_ns) AS first_ns,
           list({'n': n, 'cause': cause} ORDER BY n DESC, cause) AS causes
    FROM flows LEFT JOIN counts USING (flow_id) WHERE NOT exact OR n > 0 GROUP BY ALL"""
_TURNING_POINTS = f"""
    SELECT *, CASE WHEN event = 'timeout' THEN 'time-out' WHEN step = 0 THEN 'first'
                   WHEN is_recovering > lag(is_recovering) OVER steps THEN 'recovery begins'
                   WHEN is_recovering < lag(is_recovering) OVER steps THEN 'recovery ends'
                   WHEN lead(step) OVER steps IS NULL THEN 'last' END AS turn
    FROM steps WHERE is_open WINDOW steps AS (ORDER BY step) QUALIFY turn NOT NULL
    ORDER BY step LIMIT {LISTED_ROWS}"""


def _ns(logs: Logs, time_ps: Any) -> Any:
    return (time_ps - logs.setting.origin_ps) // PS_PER_NS


def _repeats_table(logs: Logs, repeats: pa.Table) -> pa.Table:
    time_ns = pa.array(_ns(logs, repeats["time_ps"].to_numpy()))
    return repeats.set_column(0, "time_ns", time_ns).sort_by("time_ns")


def _findings(database: Database) -> Iterator[Finding]:
    for flow in database.rows(_FLOWS_OF_NOTE):
        number, place = flow["flow_id"], f"{flow['src']}->{flow['dst']}"
        if not flow["exact"]:
            yield flow["start_ns"], "inexact_replay", place, f"flow {number} left its log"
        else:
            why = "; ".join(f"{each['n']:,} as {CAUSES[each['cause']]}" for each in flow["causes"])
            detail = f"flow {number} sent packets again: {why}"
            yield flow["first_ns"], "retransmission", place, detail


def _causes(database: Database) -> list[Part]:
    counts = database.rows("""
        SELECT count(*) AS n, trigger, cause FROM retransmissions
        GROUP BY ALL ORDER BY n DESC, trigger, cause""")
    rows = [(f"{row['n']:,}", TRIGGERS[row["trigger"]], CAUSES[row["cause"]]) for row in counts]
    headers = "packets", "were sent again because", "when in fact"
    return [Grid(headers, rows, ("packets",)) if rows else Line("Nothing was sent again.")]


def overview(logs: Logs, flows: pa.Table, repeats: pa.Table) -> Diagnosis:
    """`flows` is the run's table, with `exact`."""
    tables = {"flows": flows, "retransmissions": _repeats_table(logs, repeats)}
    exact = sum(flows["exact"].to_pylist())
    verdict = Line(
        f"{exact:,} of {counted(flows.num_rows, 'connection')} replayed exactly.",
        "good" if exact == flows.num_rows else "warning",
    )
    database = Database(tables)
    worst = database.rows(f"""
        SELECT flow_id, src, dst, fct_ns, count(*) AS repeats,
               count(*) FILTER (trigger = 'timeout') AS timed_out, mode(cause) AS cause
        FROM retransmissions JOIN flows USING (flow_id) GROUP BY ALL
        ORDER BY timed_out DESC, repeats DESC, flow_id LIMIT {LISTED_ROWS}""")
    rows = [
        (
            *(str(row["flow_id"]), row["src"], row["dst"]),
            format_time(row["fct_ns"]) if row["fct_ns"] else "unfinished",
            *(f"{row['repeats']:,}", f"{row['timed_out']:,}", CAUSES[row["cause"]]),
        )
        for row in worst
    ]
    headers = "flow", "from", "to", "took", "repeats", "by time-out", "mostly"
    data = {"connections": flows.num_rows, "exact": exact, "retransmissions": len(repeats)}
    sections = [Section("Replay", [verdict, *_causes(database)], data)]
    if rows:
        sections.append(Section("Connections", [Grid(headers, rows, (headers[0], *headers[3:6]))]))
    return Diagnosis("Replay", tables, list(_findings(database)), sections)


def _scalars(records: NDArray[np.void], prefix: str) -> Iterator[tuple[str, NDArray[Any]]]:
    for name in records.dtype.names or ():
        if records[name].dtype.names:
            yield from _scalars(records[name], f"{prefix}{name}_")
        elif records[name].ndim == 1:
            yield prefix + name, records[name].copy()


def _steps_table(logs: Logs, replayed: Replayed) -> pa.Table:
    steps, packets = replayed.steps["step"], replayed.trace.packets
    sender, is_sending = steps["sender"], steps["kind"] & SENT != 0
    segments = np.append(packets["segment"][~packets["is_ack"]], 0)
    state = {
        "next_segment": steps["next_packet"],
        "acked_segments": steps["acked_packets"],
        "rate_bps": sender["rate_bps"],
        "is_recovering": sender["is_recovering"],
        **dict(_scalars(replayed.steps["state"], "state_")),
    }
    has_no_window = ~steps["is_open"] | (sender["window_bytes"] >= UNLIMITED_BYTES)
    return pa.table(
        {
            "step": np.arange(len(steps)),
            "time_ns": _ns(logs, steps["time_ps"]),
            "event": pa.array(list(_EVENTS.values())).take(steps["kind"].copy()),
            "segment": pa.array(
                segments[np.where(is_sending, steps["packet"], -1)], mask=~is_sending
            ),
            "is_open": steps["is_open"].copy(),
            "window_bytes": pa.array(sender["window_bytes"].copy(), mask=has_no_window),
            **{name: pa.array(each.copy(), mask=~steps["is_open"]) for name, each in state.items()},
        }
    )


def _packets_table(logs: Logs, packets: NDArray[np.void]) -> pa.Table:
    is_ack = packets["is_ack"].copy()
    segments = packets["segment"].copy()
    segments[is_ack] = segments[segments[is_ack]]
    return pa.table(
        {
            "time_ns": _ns(logs, packets["time_ps"]),
            "is_ack": is_ack,
            "ip_id": packets["number"] & 0xFFFF,
            "segment": segments,
            "bytes": packets["length"].copy(),
            "arrived": packets["has_arrived"].copy(),
            "marked": packets["is_marked"].copy(),
        }
    ).sort_by("time_ns")


def _state_row(row: Row) -> tuple[str, ...]:
    window = "none" if row["window_bytes"] is None else format_size(row["window_bytes"])
    return (
        *(format_time(row["time_ns"]), row["turn"]),
        *(f"{row['acked_segments']:,}", f"{row['next_segment']:,}"),
        *(window, format_rate(row["rate_bps"])),
    )


def _state(database: Database) -> Section:
    rows = list(map(_state_row, database.rows(_TURNING_POINTS)))
    stride = database.row("SELECT count(*) AS n FROM steps")["n"] // _CHART_POINTS + 1
    window = database.rows(f"""
        SELECT 'window' AS name, time_ns / 1e6 AS x, window_bytes AS y FROM steps
        WHERE window_bytes NOT NULL AND (step % {stride} = 0 OR event = 'timeout') ORDER BY step""")
    packets = database.rows(f"""
        SELECT if(is_ack, 'ACK', 'data') || if(arrived, '', ', lost') AS name,
               time_ns / 1e6 AS x, segment AS y FROM packets
        QUALIFY row_number() OVER (PARTITION BY name ORDER BY x)
                % (count(*) OVER (PARTITION BY name) // {_CHART_POINTS} + 1) = 0
        ORDER BY name, x""")
    headers = "time", "event", "acked", "next", "window", "rate"
    time_axis = titled(TIME_TITLE)
    return Section(
        "State",
        [
            Grid(headers, rows, (headers[0], *headers[2:])) if rows else Line("It keeps none."),
            Chart(
                line_chart(packets, time_axis, titled("segment"), "markers", hovermode="closest"),
                "Packets as they left. An ACK stands at the segment that it answers.",
            ),
            Chart(line_chart(window, time_axis, bytes_axis("window"), shape="hv"), "Its window."),
        ],
    )


def in_full(logs: Logs, flows: pa.Table, replayed: Replayed, repeats: pa.Table) -> Diagnosis:
    """`flows` has its row alone."""
    [flow], packets = flows.to_pylist(), replayed.trace.packets
    tables = {
        "flows": flows,
        "packets": _packets_table(logs, packets),
        "steps": _steps_table(logs, replayed),
        "retransmissions": _repeats_table(logs, repeats),
    }
    database = Database(tables)
    is_ack, is_lost = packets["is_ack"], ~packets["has_arrived"]
    counts = {
        "packets": int((~is_ack).sum()),
        "lost_packets": int((is_lost & ~is_ack).sum()),
        "marked_packets": int(packets["is_marked"].sum()),
        "acks": int(is_ack.sum()),
        "lost_acks": int((is_lost & is_ack).sum()),
        "timeouts": int((replayed.steps["step"]["kind"] & TIMED_OUT != 0).sum()),
    }
    title = f"Flow {flow['flow_id']}, {flow['src']} to {flow['dst']}"
    took = f", in {format_time(flow['fct_ns'])}" if flow["fct_ns"] else ""
    lead: list[Part] = [
        Line("Replayed exactly: its packets, windows and rates match the run's digests.", "good")
        if flow["exact"]
        else Line("This replay is not exact, so do not trust what follows.", "warning"),
        Line(
            f"{format_size(flow['size_bytes'])} by {flow['kind']}{took}: "
            f"{counted(counts['packets'], 'packet')} ({counts['lost_packets']:,} lost, "
            f"{counts['marked_packets']:,} marked), {counted(counts['acks'], 'ACK')} "
            f"({counts['lost_acks']:,} lost) and {counted(counts['timeouts'], 'time-out')}."
        ),
    ]
    listed = tables["retransmissions"][:LISTED_ROWS].to_pylist()
    rows = [
        (
            *(format_time(row["time_ns"]), "SYN" if row["segment"] < 0 else str(row["segment"])),
            *(TRIGGERS[row["trigger"]], CAUSES[row["cause"]]),
        )
        for row in listed
    ]
    headers = "time", "segment", "was sent again because", "when in fact"
    each = [Grid(headers, rows, headers[:2])] if rows else []
    sections = [
        Section(title, lead, {"flow_id": flow["flow_id"], "exact": flow["exact"], **counts}),
        Section("Retransmissions", [*_causes(database), *each], {"retransmissions": listed}),
        _state(database),
    ]
    return Diagnosis(title, tables, list(_findings(database)), sections)

"""What is said of a flow's delay."""

from collections.abc import Sequence

import pyarrow as pa

from p4fabric.units import format_time
from p4fabric_lab.console import Grid
from p4fabric_lab.explain.shares import delay_shares
from p4fabric_lab.report.charts import COLOURS, bar_chart, titled
from p4fabric_lab.results.database import Database, Row
from p4fabric_lab.results.diagnosis import Diagnosis
from p4fabric_lab.results.flow_choice import KEY, Names
from p4fabric_lab.results.parts import Chart, Line, Part, Section, counted
from p4fabric_lab.views import PAGE_ROWS

_OWN, _UNSEEN = "its own packets", "unseen"
_MOST_UNSEEN, _LEAST_COVERED = 0.2, 0.8
_NAMED_AT_A_HOP = 3
_SHORTER = "A shorter `features.int.period` would show more."
_ADVICE = f"{_SHORTER} Flows that are not watched, and pauses, are not seen."


def _labelled(database: Database, shares: pa.Table) -> pa.Table:
    names, numbers = Names.of(database), {}
    if "flows" in database.names:
        database.connection.register("blamed", shares)
        sql = f"SELECT {KEY}, min(flow_id) FROM flows SEMI JOIN blamed USING ({KEY}) GROUP BY ALL"
        numbers = {row[:-1]: row[-1] for row in database.connection.sql(sql).fetchall()}
    labels, ids = [], []
    for row in shares.to_pylist():
        ids.append(numbers.get(tuple(row[name] for name in KEY.split(", "))))
        labels.append(_UNSEEN if not row["src_ip"] else _OWN if row["is_own"] else names.flow(row))
    shares = shares.append_column("flow_id", pa.array(ids, pa.int64()))
    return shares.append_column("behind", pa.array(labels, pa.string()))


def _sent_packets(database: Database, victim: Row) -> int:
    """By its host's count, which serves only to warn. 0 if there is none."""
    if "flows" not in database.names:
        return 0
    sql = f"SELECT coalesce(max(sent_packets), 0) FROM flows WHERE ({KEY}) = (?, ?, ?, ?, ?)"
    [(sent,)] = database.connection.execute(sql, [victim[n] for n in KEY.split(", ")]).fetchall()
    return int(sent)


def _lead(database: Database, victim: Row, total_ns: int, unseen_ns: int) -> list[Part]:
    lead: list[Part] = [
        Line(
            f"Its packets spent {format_time(total_ns)} in switches on average, by the reports of "
            f"{victim['reported']:,} of {counted(victim['packets'], 'packet')}."
        )
    ]
    if unseen_ns > _MOST_UNSEEN * total_ns:
        share = f"{unseen_ns / total_ns:.0%}"
        lead.append(
            Line(f"No report tells what was sent during {share} of it. {_ADVICE}", "warning")
        )
    if (sent := _sent_packets(database, victim)) * _LEAST_COVERED > victim["packets"]:
        covered = f"{victim['packets']:,} of the {sent:,} packets that it sent"
        lead.append(Line(f"Its reports span only {covered}. {_SHORTER}", "warning"))
    gaps = "gaps WHERE table_name IN ('int_hops', 'int_paths')"
    if "gaps" in database.names and database.rows(f"FROM {gaps} LIMIT 1"):
        lead.append(Line("Some of INT's reports are missing; see the table `gaps`.", "warning"))
    return lead


def explain_flow(database: Database, owner: int, notes: Sequence[Line]) -> Diagnosis:
    """The database has `int_samples`."""
    victim = database.row(f"""
        SELECT {KEY}, min(left_ns - latency_ns)::BIGINT AS time_ns,
               count(*) FILTER (hops_left = 0 AND packets > 0) AS reported,
               coalesce(sum(packets) FILTER (hops_left = 0), 0)::BIGINT AS packets
        FROM int_samples WHERE owner = {owner} GROUP BY ALL""")
    name, shares = (
        Names.of(database).flow(victim),
        _labelled(database, delay_shares(database, owner)),
    )
    own = Database({"shares": shares})
    total_ns = int(sum(shares["delay_ns"].to_pylist()))
    hops = own.rows(f"""
        SELECT hop, switch || '->' || downstream AS place, sum(delay_ns)::BIGINT AS delay_ns,
               list({{'behind': behind, 'delay_ns': delay_ns}} ORDER BY delay_ns DESC, behind)
                   FILTER (delay_ns > 0)[:{_NAMED_AT_A_HOP}] AS most
        FROM shares GROUP BY hop, place ORDER BY hop, place""")
    flows = own.rows("""
        SELECT behind, flow_id, sum(delay_ns)::BIGINT AS delay_ns,
               arg_max(switch || '->' || downstream, delay_ns) AS place
        FROM shares WHERE delay_ns > 0 GROUP BY ALL ORDER BY 3 DESC, behind""")
    unseen_ns = sum(row["delay_ns"] for row in flows if row["behind"] == _UNSEEN)

    def part(row: Row) -> tuple[str, str]:
        return format_time(row["delay_ns"]), f"{row['delay_ns'] / max(total_ns, 1):.0%}"

    hop_rows = [
        (
            hop["place"],
            *part(hop),
            ", ".join(f"{m['behind']} ({part(m)[0]})" for m in hop["most"] or ()),
        )
        for hop in hops
    ]
    flow_rows = [
        (
            row["behind"],
            "" if row["flow_id"] is None else str(row["flow_id"]),
            *part(row),
            row["place"],
        )
        for row in flows[:PAGE_ROWS]
    ]
    numeric = "flow", "delay", "share"
    by_hop: list[Part] = [
        Grid(("hop", "delay", "share", "mostly behind"), hop_rows, numeric),
        Chart(_chart(own), "The mean wait at each hop, by what the port was sending meanwhile."),
    ]
    summary = {"flow": name, "delay_ns": total_ns, "unseen_ns": unseen_ns}
    sections = [
        Section(f"Flow {name}", [*_lead(database, victim, total_ns, unseen_ns), *notes], summary),
        Section("By hop", by_hop, {"hops": hops}),
        Section(
            "By flow",
            [Grid(("behind", *numeric, "mostly at"), flow_rows, numeric)] if flows else [],
            {"behind": flows},
        ),
    ]
    findings = [
        (
            *(victim["time_ns"], "delay", row["place"]),
            f"{name} waited {part(row)[0]} of {format_time(total_ns)} behind {row['behind']}",
        )
        for row in [row for row in flows if row["behind"] != _UNSEEN][:1]
    ]
    return Diagnosis(f"The delay of {name}", {"delay_shares": shares}, findings, sections)


def _chart(shares: Database) -> dict[str, object] | None:
    rows = shares.rows(f"""
        WITH most AS (SELECT behind, sum(delay_ns) AS total_ns FROM shares GROUP BY ALL
                      ORDER BY total_ns DESC, behind LIMIT {len(COLOURS) - 1})
        SELECT if(total_ns IS NULL, 'others', behind) AS name,
               lpad(hop::TEXT, 2, ' ') || ': ' || switch || '->' || downstream AS x,
               sum(delay_ns) / 1e3 AS y
        FROM shares LEFT JOIN most USING (behind) GROUP BY name, total_ns, x
        ORDER BY total_ns DESC NULLS LAST, name""")
    hops = {"type": "category", "categoryorder": "category ascending"}
    return bar_chart(rows, hops, titled("delay (us)"), barmode="stack")

"""A summary in words and tables, which the terminal and the report both show."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from p4fabric.units import format_time
from p4fabric_lab.console import Grid
from p4fabric_lab.results.summary import Score, Summary

_ENDINGS = {
    "duration": "until its duration was up",
    "finished": "until the traffic ended",
    "stalled": "until the traffic stalled",
}
_PROTOCOLS = {6: "TCP", 17: "UDP"}


@dataclass(frozen=True)
class Line:
    text: str
    tone: Literal["plain", "good", "warning"] = "plain"


@dataclass(frozen=True)
class Query:
    """Tells how to get what there is no room for."""

    purpose: str
    sql: str


Part = Line | Grid | Query


@dataclass(frozen=True)
class Section:
    title: str
    parts: Sequence[Part]


def counted(number: int, noun: str) -> str:
    ending = "" if number == 1 else "es" if noun.endswith("ch") else "s"
    return f"{number:,} {noun}{ending}"


def describe(summary: Summary, max_rows: int) -> dict[str, Section]:
    """The sections that have something to say, in the order to read them."""
    sections = {
        "run": Section("Run", _run(summary)),
        "faults": Section("Injected faults", _faults(summary, max_rows)),
        "findings": Section("Findings", _findings(summary, max_rows)),
        "losses": Section("Lost packets", _losses(summary, max_rows)),
        "score": Section("Score against the ground truth", _score(summary.score)),
        "gaps": Section("Gaps in what the controller saw", _gaps(summary)),
        "flows": Section("Flows", _flows(summary)),
    }
    return {name: section for name, section in sections.items() if section.parts}


def _run(summary: Summary) -> list[Part]:
    topology = summary.topology
    return [
        Line(
            f"{counted(topology['hosts'], 'host')} and {counted(topology['switches'], 'switch')} "
            f"ran for {format_time(summary.simulated_ns)} on {summary.target}, "
            f"{_ENDINGS[summary.ended]} ({counted(summary.switch_hops, 'switch hop')}).",
            "warning" if summary.ended == "stalled" else "plain",
        ),
        Line(f"Features: {', '.join(summary.features) or 'none'}. Seed: {summary.seed}."),
    ]


def _faults(summary: Summary, max_rows: int) -> list[Part]:
    rows = [
        (
            format_time(fault.at_ns),
            "the end" if fault.until_ns is None else format_time(fault.until_ns),
            fault.kind,
            ", ".join(fault.places[:2])
            + (f" and {len(fault.places) - 2:,} more" if len(fault.places) > 2 else ""),
            fault.detail,
        )
        for fault in summary.faults[:max_rows]
    ]
    if not rows:
        return []
    parts: list[Part] = [Grid(("from", "until", "kind", "place", "detail"), rows)]
    if len(summary.faults) > max_rows:
        parts.append(Line(f"summary.json lists all {len(summary.faults):,}."))
    return parts


def _findings(summary: Summary, max_rows: int) -> list[Part]:
    if not summary.findings:
        return [Line("The controller reported nothing.")]
    rows = [
        (format_time(row["time_ns"]), row["kind"], row["place"], row["detail"] or "")
        for row in summary.findings[:max_rows]
    ]
    parts: list[Part] = [Grid(("time", "kind", "place", "detail"), rows, ("time",))]
    if (total := summary.counts["findings"]) > len(rows):
        parts.append(Query(f"All {total:,} findings", "SELECT * FROM findings"))
    return parts


def _losses(summary: Summary, max_rows: int) -> list[Part]:
    parts: list[Part] = []
    if not summary.losses_by_link:
        parts.append(Line("No packet was lost.", "good"))
    else:
        rows = [
            (
                row["link"],
                f"{row['found']:,}",
                ", ".join(row["found_causes"]) or "-",
                f"{row['lost']:,}",
                ", ".join(row["true_causes"]) or "-",
            )
            for row in summary.losses_by_link[:max_rows]
        ]
        headers = ("link", "found", "cause", "truly lost", "true cause")
        parts.append(Grid(headers, rows, ("found", "truly lost")))
        if len(summary.losses_by_link) >= max_rows:
            sql = "SELECT upstream, downstream, count(*) FROM true_losses GROUP BY ALL"
            parts.append(Query("Every link that lost packets", sql))
    if summary.loss_sample:
        parts += _loss_sample(summary)
    elif summary.losses_by_link and summary.score is None:
        advice = "LossRadar is off; `features: {loss_radar: {}}` lets the controller find these."
        parts.append(Line(advice))
        parts.append(Query("The simulator's record", "SELECT * FROM true_losses"))
    if summary.drops:
        reasons = ", ".join(f"{row['reason']} {row['packets']:,}" for row in summary.drops)
        parts.append(Line(f"Dropped on purpose by switches, by reason: {reasons}."))
    return parts


def _loss_sample(summary: Summary) -> list[Part]:
    rows = [
        (
            format_time(row["time_ns"]),
            f"{row['upstream']}->{row['downstream']}",
            f"{row['src_ip']}:{row['src_port']}",
            f"{row['dst_ip']}:{row['dst_port']}",
            _PROTOCOLS.get(row["proto"], str(row["proto"])),
            str(row["ip_id"]),
            row["cause"],
        )
        for row in summary.loss_sample
    ]
    headers = ("time", "link", "source", "destination", "protocol", "IP ID", "cause")
    parts: list[Part] = [Grid(headers, rows, ("time", "IP ID"))]
    if (total := summary.counts["losses"]) > len(rows):
        parts.append(Query(f"All {total:,} packets", "SELECT * FROM losses"))
    return parts


def _score(score: Score | None) -> list[Part]:
    if score is None:
        return []
    covered = score.matched + score.missed
    parts: list[Part] = [
        Line(
            f"The controller named {score.matched:,} of {counted(covered, 'lost packet')} and "
            f"their links: {score.missed:,} missed, {score.spurious:,} falsely reported.",
            "warning" if score.missed or score.spurious else "good",
        )
    ]
    if score.uncovered:
        lost = f"Lost on a host's own link, which no meter covers: {score.uncovered:,} more."
        parts.append(Line(lost, "warning"))
    return parts


def _gaps(summary: Summary) -> list[Part]:
    parts: list[Part] = []
    for row in summary.gaps:
        amounts = [counted(row["packets"], "packet")] if row["packets"] else []
        if row["uncounted_gaps"]:
            amounts.append("an unknown number of packets")
        text = (
            f"`{row['table_name']}` has {counted(row['gaps'], 'gap')} ({row['reason']}) "
            f"in {counted(row['places'], 'place')}"
        )
        parts.append(
            Line(f"{text}, of {' and '.join(amounts)}." if amounts else f"{text}.", "warning")
        )
    if parts:
        parts.append(Query("Where and when", "SELECT * FROM gaps"))
    if inexact := summary.counts["inexact_flow_counts"]:
        parts.append(
            Line(f"`flow_counts` has {counted(inexact, 'row')} not marked exact.", "warning")
        )
    return parts


def _flows(summary: Summary) -> list[Part]:
    counts = summary.counts
    if not counts["flows"]:
        return []
    kinds = {
        "finished": counts["finished_flows"],
        "unfinished": counts["unfinished_flows"],
        "constant-rate UDP": counts["udp_flows"],
    }
    listed = ", ".join(f"{flows:,} {kind}" for kind, flows in kinds.items() if flows)
    parts: list[Part] = [
        Line(
            f"{counted(counts['flows'], 'flow')}: {listed}. Hosts sent "
            f"{counted(counts['sent_packets'], 'data packet')} and "
            f"{counts['delivered_packets']:,} were delivered.",
            "warning" if counts["unfinished_flows"] else "plain",
        )
    ]
    rows = [
        (
            row["sizes"],
            f"{row['finished']:,}",
            f"{row['unfinished']:,}",
            format_time(row["median_fct_ns"]) if row["finished"] else "-",
            *(f"{row[f'slowdown_p{p}']:.2f}" if row["finished"] else "-" for p in (50, 95, 99)),
        )
        for row in summary.completion
    ]
    if rows:
        headers = ("size", "finished", "unfinished", "median time", "slowdown p50", "p95", "p99")
        parts.append(Grid(headers, rows, headers[1:]))
    if counts["unfinished_flows"]:
        sql = "SELECT * FROM flows WHERE fct_ns IS NULL AND ideal_fct_ns IS NOT NULL"
        parts.append(Query("Unfinished flows, which the times leave out", sql))
    return parts

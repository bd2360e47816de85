"""The figures of summary.json. Its size is bounded: the tables hold the rest."""

from dataclasses import dataclass
from importlib.metadata import version

from p4fabric_lab.faults import Blackhole, Fault, LinkDown, RandomDrop, SwitchDown
from p4fabric_lab.inputs.scenario import Scenario
from p4fabric_lab.results.database import Database, Row
from p4fabric_lab.targets import Outcome

MAX_LISTED = 200
PACKET_KEY = "upstream, downstream, src_ip, dst_ip, proto, src_port, dst_port, ip_id"
_SAMPLE_PACKETS = 8


@dataclass(frozen=True)
class Score:
    """`losses` against `true_losses`, as multisets. `uncovered` were lost where no meter is."""

    true_losses: int
    uncovered: int
    matched: int
    missed: int
    spurious: int


@dataclass(frozen=True)
class InjectedFault:
    kind: str
    places: list[str]
    detail: str
    at_ns: int
    until_ns: int | None


@dataclass(frozen=True)
class Summary:
    version: str
    scenario: str
    overrides: tuple[str, ...]
    target: str
    seed: int
    features: list[str]
    topology: dict[str, int]
    simulated_ns: int
    switch_hops: int
    ended: str
    notes: tuple[str, ...]
    faults: list[InjectedFault]
    counts: Row
    score: Score | None
    findings: list[Row]
    losses_by_link: list[Row]
    loss_sample: list[Row]
    gaps: list[Row]
    drops: list[Row]
    completion: list[Row]


def summarize(scenario: Scenario, target: str, outcome: Outcome, database: Database) -> Summary:
    experiment, topology = scenario.experiment, scenario.experiment.topology
    return Summary(
        version=version("p4fabric"),
        scenario=str(scenario.path),
        overrides=scenario.overrides,
        target=target,
        seed=experiment.seed,
        features=[name for name, settings in experiment.features if settings is not None],
        topology={
            "hosts": len(topology.hosts),
            "switches": len(topology.switches),
            "links": len(topology.links),
        },
        simulated_ns=int(outcome.simulated_ns),
        switch_hops=int(outcome.switch_hops),
        ended=outcome.ended,
        notes=scenario.notes,
        faults=[_describe(fault) for fault in experiment.faults],
        counts=database.row(_COUNTS),
        score=score_losses(database) if experiment.features.loss_radar is not None else None,
        findings=database.rows(f"FROM findings ORDER BY ALL LIMIT {MAX_LISTED}"),
        losses_by_link=database.rows(_LOSSES_BY_LINK),
        loss_sample=database.rows(_LOSS_SAMPLE),
        gaps=database.rows(_GAPS),
        drops=database.rows(_DROPS),
        completion=database.rows(_COMPLETION),
    )


def score_losses(database: Database) -> Score:
    return Score(
        **database.row(f"""
            WITH packets AS (
                SELECT count(*) FILTER (side = 'found') AS found,
                       count(*) FILTER (side = 'covered') AS covered,
                       count(*) FILTER (side = 'uncovered') AS uncovered
                FROM (SELECT {PACKET_KEY}, 'found' AS side FROM losses UNION ALL
                      SELECT {PACKET_KEY}, if(covered, 'covered', 'uncovered') FROM true_losses)
                GROUP BY {PACKET_KEY})
            SELECT coalesce(sum(covered + uncovered), 0) AS true_losses,
                   coalesce(sum(uncovered), 0) AS uncovered,
                   coalesce(sum(least(found, covered)), 0) AS matched,
                   coalesce(sum(greatest(covered - found, 0)), 0) AS missed,
                   coalesce(sum(greatest(found - covered, 0)), 0) AS spurious
            FROM packets""")
    )


def _describe(fault: Fault) -> InjectedFault:
    match fault:
        case RandomDrop():
            kind, detail = "random_drop", f"{fault.rate * 100:g}% of packets"
        case LinkDown():
            kind, detail = "link_down", ""
        case SwitchDown():
            kind, detail = "switch_down", ""
        case Blackhole():
            kind, detail = "blackhole", f"packets to {fault.dst.name} ({fault.dst.ip})"
    if isinstance(fault, RandomDrop | LinkDown):
        places = [f"{port.node}->{port.peer}" for port in fault.ports]
    else:
        places = [fault.switch]
    return InjectedFault(kind, places, detail, fault.at_ns, fault.until_ns)


_COUNTS = """
    SELECT count(*) AS flows,
           count(*) FILTER (kind = 'udp') AS udp_flows,
           count(fct_ns) AS finished_flows,
           count(*) FILTER (kind <> 'udp' AND fct_ns IS NULL) AS unfinished_flows,
           coalesce(sum(sent_packets), 0) AS sent_packets,
           coalesce(sum(delivered_packets), 0) AS delivered_packets,
           (SELECT count(*) FROM findings) AS findings,
           (SELECT count(*) FROM losses) AS losses,
           (SELECT count(*) FROM true_losses) AS true_losses,
           (SELECT count(*) FROM flow_counts WHERE NOT exact) AS inexact_flow_counts
    FROM flows"""

_LOSSES_BY_LINK = f"""
    SELECT upstream || '->' || downstream AS link,
           count(*) FILTER (is_found) AS found,
           count(*) FILTER (NOT is_found) AS lost,
           coalesce(list_sort(list(DISTINCT cause) FILTER (is_found)), []) AS found_causes,
           coalesce(list_sort(list(DISTINCT cause) FILTER (NOT is_found)), []) AS true_causes
    FROM (SELECT upstream, downstream, cause, true AS is_found FROM losses UNION ALL
          SELECT upstream, downstream, cause, false FROM true_losses)
    GROUP BY link ORDER BY greatest(found, lost) DESC, link LIMIT {MAX_LISTED}"""

# Each link's first packet comes before any link's second.
_LOSS_SAMPLE = f"""
    FROM (FROM losses
          ORDER BY row_number() OVER (PARTITION BY upstream, downstream
                                      ORDER BY time_ns, {PACKET_KEY}), time_ns, {PACKET_KEY}
          LIMIT {_SAMPLE_PACKETS})
    ORDER BY ALL"""

_GAPS = """
    SELECT table_name, reason, count(*) AS gaps, count(DISTINCT place) AS places,
           coalesce(sum(packets), 0) AS packets, count(*) - count(packets) AS uncounted_gaps
    FROM gaps GROUP BY ALL ORDER BY ALL"""

_DROPS = """
    SELECT reason, sum(packets) AS packets FROM drops WHERE drops.packets > 0
    GROUP BY reason ORDER BY reason"""

_COMPLETION = """
    WITH classes(least_bytes, sizes) AS (VALUES
        (0, 'under 10 KB'), (10000, '10 to 100 KB'), (100000, '100 KB to 1 MB'),
        (1000000, '1 MB and over'))
    SELECT sizes, count(fct_ns) AS finished, count(*) - count(fct_ns) AS unfinished,
           round(median(fct_ns))::BIGINT AS median_fct_ns,
           quantile_cont(fct_ns / ideal_fct_ns, 0.5) AS slowdown_p50,
           quantile_cont(fct_ns / ideal_fct_ns, 0.95) AS slowdown_p95,
           quantile_cont(fct_ns / ideal_fct_ns, 0.99) AS slowdown_p99
    FROM flows ASOF JOIN classes ON size_bytes >= least_bytes WHERE kind <> 'udp'
    GROUP BY least_bytes, sizes ORDER BY least_bytes"""

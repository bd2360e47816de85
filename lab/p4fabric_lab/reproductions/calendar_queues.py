"""Calendar queues' evaluation, numbered as in the chapter of Naveen Sharma's thesis on them."""

from collections.abc import Iterator, Mapping

from p4fabric_lab.report.shares import rate_chart, rates
from p4fabric_lab.reproductions import Claim, ScenarioKeys, Simulate, Study, at_least, at_most
from p4fabric_lab.reproductions._figures import compared
from p4fabric_lab.reproductions._measures import mean, percentile
from p4fabric_lab.reproductions.afq.schemes import CLUSTER, DCTCP, FULL_SPINES, IDEAL, ROUNDS
from p4fabric_lab.results.database import Database
from p4fabric_lab.results.parts import Chart, Line, Part

PAPER = 'Sharma et al., "Programmable Calendar Queues for High-speed Packet Scheduling", NSDI 2020'

_LOAD = 0.9 * FULL_SPINES
_COFLOW_SIZES = {"pareto": {"mean": "100KB", "max": "3MB"}}
_MIX = {
    **CLUSTER,
    "transport": DCTCP,
    "traffic": [
        {"poisson": {"sizes": "hadoop", "load": 0.75 * _LOAD, "stop": "12ms"}},
        {"coflows": {"sizes": _COFLOW_SIZES, "load": 0.25 * _LOAD, "stop": "10ms"}},
    ],
}
_SCALED = (
    "the spine links are offered 90% for 12 ms, and coflows of the first 4 ms are left out. Hadoop "
    "flows stand in for the enterprise workload, and Pareto's law for Facebook's coflows."
)
_CALENDAR, _EXACT, _ONE_DAY = "calendar", "exact ranks (model)", "priority alone"
_DROP_TAIL: Mapping[str, ScenarioKeys] = {"drop-tail": {}, IDEAL: {"queue_model": "ideal_fq"}}
_SAMPLE_NS, _SPAN_NS = 1_000_000, 50_000_000
_WIRE_PER_PAYLOAD = 1042 / 1000


def _edf(**settings: object) -> ScenarioKeys:
    return {"features": {"scheduler": {"kind": "edf", "day": "10us", **settings}}}


def _completion(runs: Mapping[str, Database]) -> tuple[dict[str, float], dict[str, float]]:
    """The coflows' mean and 99th percentile, in us."""
    time_us, warm = "completion_ns / 1000", "start_ns > 4e6"
    means = {name: mean(run, time_us, warm, "groups") for name, run in runs.items()}
    return means, {name: percentile(run, time_us, 99, warm, "groups") for name, run in runs.items()}


def _shown(means: Mapping[str, float], tails: Mapping[str, float]) -> Iterator[Part]:
    table = {name: {"mean": means[name], "99th percentile": tails[name]} for name in means}
    return compared(table, "time (us)", "Completion times of coflows.")


def _coflows_first(simulate: Simulate) -> Iterator[Claim | Part]:
    schemes = {
        **_DROP_TAIL,
        _ONE_DAY: _edf(day="1s"),
        _CALENDAR: _edf(),
        _EXACT: {**_edf(), "queue_model": "exact_rank"},
    }
    means, tails = _completion(simulate.each(schemes, _MIX))
    ours = means[_CALENDAR]
    yield at_least("mean, drop-tail / calendar", "up to 3", means["drop-tail"] / ours, 2.7)
    tail_gain = tails["drop-tail"] / tails[_CALENDAR]
    yield at_least("p99, drop-tail / calendar", "up to 5", tail_gain, 4.5)
    yield at_least("mean, fair queueing / calendar", "higher", means[IDEAL] / ours, 1)
    yield at_most("mean, calendar / exact ranks", "about 1", ours / means[_EXACT], 1.1)
    yield Line(
        f"Deadlines account for a factor of {means[_ONE_DAY] / ours:.2f}. The rest comes from "
        "serving coflows before the background, in hosts and switches."
    )
    yield from _shown(means, tails)


def _one_calendar(simulate: Simulate) -> Iterator[Claim | Part]:
    runs = simulate.each({**_DROP_TAIL, _CALENDAR: _edf(unmarked="afq", **ROUNDS)}, _MIX)
    means, tails = _completion(runs)
    ours = means[_CALENDAR]
    yield at_least("mean, drop-tail / calendar", "up to 2.5", means["drop-tail"] / ours, 2.25)
    yield at_least("mean, fair queueing / calendar", "up to 1.5", means[IDEAL] / ours, 1.35)
    yield at_least("p99, drop-tail / calendar", 3, tails["drop-tail"] / tails[_CALENDAR], 2.7)
    sql = "SELECT avg(fct_ns) AS ns FROM flows WHERE group_id IS NULL"
    cost = runs[_CALENDAR].row(sql)["ns"] / runs["drop-tail"].row(sql)["ns"]
    yield at_most("background flows' mean, calendar / drop-tail", "the same", cost, 1.1)
    yield from _shown(means, tails)


def _shares(simulate: Simulate) -> Iterator[Claim | Part]:
    offered_gbps = (1, 4, 6, 9)
    shared = {
        "topology": {"star": {"hosts": 5, "rate": "10Gbps", "delay": "1us"}},
        "duration": f"{_SPAN_NS}ns",
        "record": ["throughput"],
        "queue_interval": f"{_SAMPLE_NS}ns",
        "traffic": [
            {"udp": {"src": f"h{n}", "dst": "h1", "rate": f"{rate}Gbps"}}
            for n, rate in enumerate(offered_gbps, 2)
        ],
    }
    weights = [{"match": {"src": "h4"}, "weight": 2}, {"match": {"src": "h5"}, "weight": 3}]
    policies: Mapping[str, tuple[object, tuple[float, ...]]] = {
        "fair queueing": ({}, (1, 3, 3, 3)),
        "weights of 1, 1, 2 and 3": ({"classes": weights}, (1, 1.5, 3, 4.5)),
        "buckets of 2 Gb/s": ({"kind": "leaky_bucket", "rate": "2Gbps"}, (1, 2, 2, 2)),
    }
    schemes = {name: {"features": {"scheduler": each}} for name, (each, _) in policies.items()}
    for name, run in simulate.each(schemes, shared).items():
        sql = f"SELECT delivered_bytes * 8 / {_SPAN_NS} AS gbps FROM flows ORDER BY src"
        errors = [
            abs(row["gbps"] * _WIRE_PER_PAYLOAD / due - 1)
            for row, due in zip(run.rows(sql), policies[name][1], strict=True)
        ]
        limit = 2 if "buckets" in name else 5
        yield at_most(f"{name}: worst error of a rate (%)", "small", 100 * max(errors), limit)
        yield Chart(rate_chart(rates(run, _SAMPLE_NS, _SPAN_NS)), f"UDP flows under {name}.")


STUDIES = (
    Study("4.2", "Unresponsive flows under weights and leaky buckets", "", _shares),
    Study("4.7", "Setup 1: coflows by deadline, before the background", _SCALED, _coflows_first),
    Study("4.8", "Setup 2: deadlines and fair queueing on one calendar", _SCALED, _one_calendar),
)

"""Zeno's claim, for packets: a cause that is off a request's own path gets the blame it is due."""

from collections.abc import Iterable, Iterator

from p4fabric_lab.explain.closer_look import look_closer
from p4fabric_lab.explain.shares import delay_shares, gather_samples
from p4fabric_lab.inputs.scenario import scenario_from
from p4fabric_lab.progress import Unwatched
from p4fabric_lab.reproductions import Claim, ScenarioKeys, Simulate, Study, at_least, at_most
from p4fabric_lab.reproductions._figures import compared
from p4fabric_lab.results.database import Database
from p4fabric_lab.results.flow_choice import KEY
from p4fabric_lab.results.parts import Part

PAPER = (
    "Wu, Chen and Phan, Zeno: Diagnosing Performance Problems with Temporal Provenance, NSDI 2019"
)
_SEEDS = range(1, 9)
_DEFAULT = "the default, repeated"
_SCORES = "aggressor first", "error of the delay", "blamed on the wrong flow", "left unseen"
_VICTIM = "kind <> 'udp' AND src = 'h1' AND dst = 'h16' AND size_bytes = 500000"
_AGGRESSOR = "kind = 'udp'"
# How long each flow's packets were on the wire while one of the victim's waited for it.
_TRUE_SHARES = f"""
    WITH victim AS (FROM passages WHERE NOT is_ack
                    AND flow_id = (SELECT flow_id FROM flows WHERE {_VICTIM})),
    sent AS (SELECT passages.*, left_ns + bytes * 8e9 / rate_bps AS end_ns
             FROM passages JOIN links USING (node, peer) SEMI JOIN victim USING (node, peer))
    SELECT if(sent.is_ack, NULL, sent.flow_id) AS flow_id,
           sum(least(sent.end_ns, victim.left_ns) - greatest(sent.left_ns, victim.time_ns))
           / (SELECT count(DISTINCT ip_id) FROM victim) AS delay_ns
    FROM victim JOIN sent USING (node, peer)
    WHERE sent.left_ns < victim.left_ns AND sent.end_ns > victim.time_ns GROUP BY 1"""


def _scenario(seed: int, telemetry: dict[str, str]) -> ScenarioKeys:
    """The aggressor sends to the victim's destination, from a host that changes with the seed."""
    aggressor = {"src": f"h{seed + 4}", "dst": "h16", "rate": "9500Mbps"}
    return {
        "topology": {"fat_tree": {"k": 4, "rate": "10Gbps", "delay": "1us"}},
        "seed": seed,
        "transport": {"kind": "dctcp", "framing": "tcp"},
        "features": {"int": telemetry},
        "record": ["passages"],
        "duration": "12ms",
        "traffic": [
            {"poisson": {"sizes": "web_search", "load": 0.2, "stop": "4ms"}},
            {"flow": {"src": "h1", "dst": "h16", "size": "500KB", "start": "1ms"}},
            {"udp": {**aggressor, "start": "1100us", "stop": "3ms"}},
        ],
    }


def _score(run: Database) -> tuple[bool, float, float, float]:
    """Whether the aggressor is first, and as shares of the true delay: how far the total is from
    it, what is given to the wrong flow, and what is left unseen.
    """
    gather_samples(run)
    owner = run.row(
        f"SELECT DISTINCT owner FROM int_samples JOIN flows USING ({KEY}) WHERE {_VICTIM}"
    )
    run.add("found", delay_shares(run, owner["owner"]))
    rows = run.rows(f"""
        SELECT flow_id, sum(delay_ns)::DOUBLE AS delay_ns FROM found LEFT JOIN flows USING ({KEY})
        WHERE src_ip NOT NULL GROUP BY ALL ORDER BY 2 DESC""")
    found = {row["flow_id"]: row["delay_ns"] for row in rows}
    true = {row["flow_id"]: row["delay_ns"] for row in run.rows(_TRUE_SHARES)}
    total_ns, true_ns = run.row("SELECT sum(delay_ns) AS n FROM found")["n"], sum(true.values())
    aggressor = run.row(f"SELECT flow_id FROM flows WHERE {_AGGRESSOR}")["flow_id"]
    excess_ns = sum(max(0, delay_ns - true.get(flow, 0)) for flow, delay_ns in found.items())
    return (
        next(iter(found), None) == aggressor,
        abs(total_ns - true_ns) / true_ns,
        excess_ns / true_ns,
        1 - sum(found.values()) / total_ns,
    )


def _repeated(keys: ScenarioKeys, run: Database) -> Database:
    """As `explain` does with a run that had the default period."""
    experiment = scenario_from(keys, "zeno").experiment
    assert experiment.duration_ns
    victim = run.row(f"FROM flows WHERE {_VICTIM}")
    return look_closer(experiment, run, experiment.duration_ns, victim, Unwatched())


def _mean_percents(runs: Iterable[Database]) -> list[float]:
    return [100 * sum(each) / len(each) for each in zip(*map(_score, runs), strict=True)]


def _aggressor(simulate: Simulate) -> Iterator[Claim | Part]:
    defaults = [_scenario(seed, {}) for seed in _SEEDS]
    runs = list(simulate(defaults))
    percents = {
        _DEFAULT: _mean_percents(map(_repeated, defaults, runs)),
        "131 us": _mean_percents(simulate([_scenario(n, {"period": "132us"}) for n in _SEEDS])),
        "the default of 8.4 ms, not repeated": _mean_percents(runs),
    }
    first, error, wrong, unseen = percents[_DEFAULT]
    yield at_least("runs with the aggressor first (%)", 100, first, 100)
    yield at_most("error of the delay (%)", "none", error, 5)
    yield at_most("delay blamed on the wrong flow (%)", "none", wrong, 5)
    yield at_most("delay left unseen (%)", "none", unseen, 5)
    table = {name: dict(zip(_SCORES, each, strict=True)) for name, each in percents.items()}
    yield from compared(table, "% by INT's period", "What longer periods between reports cost.")


STUDIES = (
    Study(
        "aggressor",
        "A burst of UDP delays a flow among web-search traffic",
        "The paper logs every event, and is exact. INT only samples. Means of 8 runs.",
        _aggressor,
    ),
)

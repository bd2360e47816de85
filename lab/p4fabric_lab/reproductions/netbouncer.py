"""NetBouncer: one faulty link at a time in the simulator, and the paper's sampled counts."""

import time
from collections.abc import Iterator, Sequence
from itertools import cycle
from typing import NamedTuple

import numpy as np

from p4fabric.probing.bounce_faults import USUAL_THRESHOLD, find_faults
from p4fabric.probing.bounce_plan import BouncePlan, plan_bounces
from p4fabric.probing.link_success import link_success
from p4fabric.topology import Topology
from p4fabric_lab.inputs.scenario import scenario_from
from p4fabric_lab.report.charts import titled
from p4fabric_lab.reproductions import Claim, ScenarioKeys, Simulate, Study, at_least, at_most
from p4fabric_lab.reproductions._figures import bars, curves
from p4fabric_lab.results.database import Database
from p4fabric_lab.results.parts import Chart, Part

PAPER = (
    "Tan, Jin, Guo, Zhang, Wu, Deng, Bi and Xiang, NetBouncer: Active Device and Link Failure "
    "Localization in Data Center Networks, NSDI 2019"
)
_EPOCH_MS = 2
_DROP_RATES = (0.01, 0.02, 0.05, 0.2, 0.5)
_PROBES, _FAULTY_SWITCHES, _TRIALS = 100, 10, 2
# By the share of links that are faulty: the paper's misses, false reports and squared error.
_FIGURE_6 = {0.001: (0, 0, 0.01), 0.01: (0, 0, 0.11), 0.1: (0.3, 0.2, 1.43)}


def _fat_tree(k: int) -> ScenarioKeys:
    shape = {"k": k, "rate": "100Gbps", "delay": "1us"}
    return {"topology": {"fat_tree": shape}, "duration": "1ms"}


def _topology(k: int) -> Topology:
    return scenario_from(_fat_tree(k), "netbouncer").experiment.topology


def _estimates(run: Database) -> Chart:
    sql = f"""SELECT time_ns // {_EPOCH_MS * 10**6} AS epoch, 100 * max(loss) AS percent
              FROM link_probes WHERE faulty GROUP BY epoch ORDER BY epoch"""
    estimated = {row["epoch"]: row["percent"] for row in run.rows(sql)}
    both_ways = [100 * (1 - (1 - rate) ** 2) for rate in _DROP_RATES]
    planted = {epoch: both_ways[epoch % len(both_ways)] for epoch in estimated}
    axes = titled("epoch, each with another faulty link"), titled("loss, there and back (%)")
    return curves({"planted": planted, "estimated": estimated}, *axes, "The faulty link's loss.")


def _each_link_in_turn(simulate: Simulate) -> Iterator[Claim | Part]:
    topology = _topology(4)
    links = [(link.node, link.peer) for link in topology.links]
    faults = [
        {"link": [*link], "rate": rate, "at": f"{start}ms", "until": f"{start + _EPOCH_MS}ms"}
        for start, link, rate in zip(range(0, 10**6, _EPOCH_MS), links, cycle(_DROP_RATES))
    ]
    scenario = {
        **_fat_tree(4),
        "duration": f"{len(links) * _EPOCH_MS}ms",
        "features": {"netbouncer": {"epoch": f"{_EPOCH_MS}ms"}},
        "faults": [{"random_drop": fault} for fault in faults],
    }
    (run,) = simulate([scenario])
    rows = run.rows(
        f"SELECT time_ns // {_EPOCH_MS * 10**6}, (node, peer) FROM link_probes WHERE faulty"
    )
    found = {(epoch, tuple(link)) for epoch, link in (row.values() for row in rows)}
    planted = set(enumerate(links))
    yield at_most(f"of {len(links)} faulty links, missed", "not tried", len(planted - found), 0)
    yield at_most("false reports", "not tried", len(found - planted), 0)
    yield _estimates(run)

    plan = plan_bounces(topology)
    observed = np.ones(len(plan.hosts), np.float32)
    observed[plan.paths_over(0)] = 0.9
    unscaled = 1 / (2 * len(plan.paths_over(0)))
    papers, ours = (
        100 - 100 * link_success(plan, observed, p)[0] for p in (unscaled, USUAL_THRESHOLD)
    )
    yield at_most("a loss of 10% with lambda = 1, as estimated, %", "not tried", papers, 0)
    yield at_least("the same with lambda scaled, %", "not tried", ours, 9.9)


class _Trial(NamedTuple):
    missed: int
    false: int
    squared_error: float
    cpu_s: float


def _trial(plan: BouncePlan, share: float, random: np.random.Generator) -> _Trial:
    """Section 6.1. Each link of a faulty switch has its own rate of loss."""
    count = len(plan.ends)
    switches: list[int] = random.choice(plan.ends.max() + 1, _FAULTY_SWITCHES, False).tolist()
    is_theirs = plan.links_of(switches)
    links = random.choice(np.flatnonzero(~is_theirs), round(share * count), False)
    is_faulty = is_theirs | np.isin(np.arange(count), links)
    loss = np.where(is_faulty, random.uniform(0.02, 1, count), random.uniform(0, 0.001, count))
    success = np.multiply.reduceat((1 - loss)[plan.paths.indices], plan.paths.indptr[:-1])
    returned = _PROBES - random.binomial(_PROBES, 1 - success).astype(np.int16)
    sent = np.full(len(returned), _PROBES, np.int16)

    began_s = time.process_time()
    faults = find_faults(plan, sent, returned)
    cpu_s = time.process_time() - began_s
    planted, found = _places(switches, links.tolist()), _places(faults.switches, faults.links)
    error = float(np.nansum((faults.loss - loss) ** 2))
    false = found - _places(switches, np.flatnonzero(is_faulty).tolist())
    return _Trial(len(planted - found), len(false), error, cpu_s)


def _places(switches: Sequence[int], links: Sequence[int]) -> set[tuple[str, int]]:
    return {("switch", each) for each in switches} | {("link", each) for each in links}


def _figure_6() -> Iterator[Claim | Part]:
    plan, random = plan_bounces(_topology(48)), np.random.default_rng(1)
    _trial(plan_bounces(_topology(8)), 0.01, random)  # so that Numba's compiling is not timed
    errors: dict[str, dict[str, float]] = {"the paper": {}, "ours": {}}
    for share, (missed, false, error) in _FIGURE_6.items():
        trials = [_trial(plan, share, random) for _ in range(_TRIALS)]
        mean = _Trial._make(np.mean(trials, 0).tolist())
        name = f"{share * 100:g}% of links faulty"
        yield at_most(f"{name}: missed", missed, mean.missed, missed)
        yield at_most(f"{name}: false reports", false, mean.false, false)
        yield at_most(f"{name}: squared error", error, mean.squared_error, 2 * error)
        errors["the paper"][name], errors["ours"][name] = error, mean.squared_error
        if share == min(_FIGURE_6):
            slowest_s = max(each.cpu_s for each in trials)
            yield at_most(f"{name}: seconds to solve", 14.8, round(slowest_s, 1), 7)
    yield bars(errors, "squared error", "Of the links' estimated loss, summed.", log=True)


STUDIES = (
    Study(
        "small",
        "One faulty link in a fat tree of k = 4",
        "Real probes, bounced by the P4. Each link in turn drops from 1% to 50% for one epoch.",
        _each_link_in_turn,
    ),
    Study(
        "6",
        "Faulty links and 10 faulty switches at k = 48 (figures 6 and 7)",
        f"Counts are sampled for all 15.9 million paths, as in the paper. Means of {_TRIALS} "
        "trials, where it has 10. A switch that is reported only as its links counts as missed.",
        lambda simulate: simulate.apart(_figure_6),
    ),
)

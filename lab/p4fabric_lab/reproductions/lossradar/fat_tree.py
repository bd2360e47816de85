"""Section 5.7.2: how many losses are named, and how many rightly explained."""

from collections.abc import Iterator

from p4fabric_lab.reproductions import Claim, ScenarioKeys, Simulate, Study, at_least, at_most
from p4fabric_lab.reproductions._figures import bars
from p4fabric_lab.reproductions._measures import number
from p4fabric_lab.results.database import Database
from p4fabric_lab.results.parts import Part
from p4fabric_lab.results.score import score_causes, score_losses

_DURATION_MS = 60
_HOSTS_BPS = 128 * 10**10
_LOAD = 0.4
_MARKING_THRESHOLD = "97KB"  # 65 packets, as DCTCP's authors advise at 10 Gb/s
_QUERIES_PER_S, _QUERY_SENDERS, _RESPONSE_BYTES = 1000, 20, 2000
# A cell of the paper's has a signature of 136 bits, and we allow 16 for its count. So 7.6 KB is
# 400 cells, and three rows of this many are 384.
_ROW_CELLS = 128
_GRAY_LINKS = (("h9", "edge3"), ("edge10", "agg10"), ("agg21", "core2"))
# As in the paper, each is put where traffic will meet it.
_BLACK_HOLES = (("edge17", "h66"), ("agg26", "h100"), ("core9", "h107"))
_FAULTS = "kind IN ('random', 'blackhole', 'loop', 'unknown')"


def _scenario(*, faults: bool) -> ScenarioKeys:
    query_load = _QUERIES_PER_S * _QUERY_SENDERS * _RESPONSE_BYTES * 8 / _HOSTS_BPS
    at = f"{_DURATION_MS // 3}ms"
    broken = [
        *({"random_drop": {"link": list(link), "rate": 0.01, "at": at}} for link in _GRAY_LINKS),
        *({"blackhole": {"switch": switch, "dst": dst, "at": at}} for switch, dst in _BLACK_HOLES),
    ]
    return {
        "topology": {"fat_tree": {"k": 8, "rate": "10Gbps", "delay": "5us"}},
        "duration": f"{_DURATION_MS if faults else _DURATION_MS // 2}ms",
        "buffer": "400KB",
        "transport": {"kind": "dctcp", "framing": "tcp", "ecn": {"kmin": _MARKING_THRESHOLD}},
        "features": {"loss_radar": {"host_meters": True, "cells": _ROW_CELLS, "epoch": "10ms"}},
        "traffic": [
            {"poisson": {"sizes": "web_search", "load": _LOAD - query_load}},
            {
                "incast": {
                    "senders": _QUERY_SENDERS,
                    "size": f"{_RESPONSE_BYTES}B",
                    "load": query_load,
                }
            },
        ],
        "faults": broken if faults else [],
    }


def _run(simulate: Simulate) -> Iterator[Claim | Part]:
    broken, sound = simulate([_scenario(faults=True), _scenario(faults=False)])
    score = score_losses(broken)
    sent = number(broken, "SELECT sum(sent_packets) FROM flows")
    yield at_least("packets lost, % of data packets", 0.1, 100 * score.true_losses / sent, 0.1)
    yield at_least(
        "lost packets identified, %", 99.99, 100 * score.matched / score.true_losses, 99.99
    )
    yield at_most("packets falsely reported", "none", score.spurious, 0)

    scores: dict[str, dict[str, float]] = {"precision": {}, "recall": {}}
    papers: dict[str, float | str] = {"congestion": "not given", "random": 90.3, "blackhole": 73.1}
    least_recalls = {"congestion": 95, "random": 95, "blackhole": 90}
    causes = {row["cause"]: row for row in score_causes(broken)}
    for cause, least_recall in least_recalls.items():
        row = causes.get(cause, {"given": 0, "truly": 0, "both": 0})
        precision, recall = (100 * row["both"] / max(row[of], 1) for of in ("given", "truly"))
        yield at_least(f"{cause}: precision, %", "close to 100", precision, 98)
        yield at_least(
            f"{cause}: recall of {row['truly']:,}, %", papers[cause], recall, least_recall
        )
        scores["precision"][cause], scores["recall"][cause] = precision, recall

    injected = {*map(frozenset, _GRAY_LINKS), *(frozenset([name]) for name, _ in _BLACK_HOLES)}
    found = _faults_found(broken)
    yield at_least("faults found, of 6", 6, len(injected.intersection(found)), len(injected))
    yield at_most("other findings of a fault", "none", len(found) - len(injected & {*found}), 0)
    lost = score_losses(sound).true_losses
    metric = f"findings of a fault among {lost:,} losses to congestion alone"
    yield at_most(metric, "few", len(_faults_found(sound)), 0)
    yield bars(scores, "%", "Figure 5.9: root causes.")


def _faults_found(database: Database) -> list[frozenset[str]]:
    rows = database.rows(f"SELECT place FROM findings WHERE {_FAULTS}")
    return [frozenset(row["place"].split("->")) for row in rows]


STUDY = Study(
    "fat-tree",
    "Losses and their causes on a fat tree of 128 hosts (figures 5.8 and 5.9)",
    f"{_DURATION_MS} ms of DCTCP, with meters in hosts and digests of 384 cells. The paper gives "
    "no buffer; 400 KB a switch makes the fabric lose about its 0.1%. Its 5 us in a switch are "
    "on the links here. Causes come from a third meter and from counts, not from patterns alone.",
    _run,
)

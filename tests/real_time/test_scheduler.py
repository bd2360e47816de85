"""Priorities and fair queueing in real time. Only what a busy machine cannot change is checked."""

import pytest

from p4fabric_lab.errors import BadInputError
from support.emulation import emulate, needing, on_both_targets
from support.radar_runs import udp


def delivered_shares(target, **keys):
    star = {"star": {"hosts": 3, "rate": "2Mbps", "delay": "1ms"}}
    # BMv2 keeps its own time, and the controller turns its calendar: a hold-up must seem short.
    slowdown = 4 if target == "bmv2" else 1
    outcome = emulate(target, topology=star, duration="2s", slowdown=slowdown, **keys)
    flows = outcome.tables["flows"].to_pylist()
    return [flow["delivered_packets"] / flow["sent_packets"] for flow in flows]


@needing("bmv2")
def test_priorities_compete_for_a_link_on_bmv2():
    traffic = [udp("h2", "h1", "1.6Mbps", priority="high"), udp("h3", "h1", "1.8Mbps")]
    high, low = delivered_shares("bmv2", buffer="60KB", traffic=traffic)
    assert high > 0.9
    assert low < 0.75  # 0.4 of its 1.8 Mb/s is left, and it could have all without competition


@on_both_targets
def test_a_flow_within_its_fair_share_loses_nothing_beside_a_greedy_one(target):
    traffic = [udp("h2", "h1", "0.8Mbps"), udp("h3", "h1", "2Mbps")]
    modest, greedy = delivered_shares(target, features={"scheduler": {}}, traffic=traffic)
    assert modest > 0.97
    assert greedy < 0.9


def test_a_calendar_that_bmv2_cannot_run_is_refused_before_it_starts():
    refusal = r"features\.scheduler: on bmv2, P4 can neither rotate nor pause"
    with pytest.raises(BadInputError, match=refusal):
        delivered_shares("bmv2", features={"scheduler": {"kind": "leaky_bucket", "rate": "1Mbps"}})

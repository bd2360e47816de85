"""Hosts' hints, through the scheduler: two flows meet at h1, and the urgent one starts later."""

import pytest

from p4fabric_lab.inputs.scenario import scenario_from
from p4fabric_lab.progress import Unwatched
from p4fabric_lab.results.tables import complete_tables
from p4fabric_lab.targets import load_target
from support.radar_runs import simulate, udp

STAR = {"star": {"hosts": 4, "rate": "10Gbps", "delay": "1us"}}
# Its window never shrinks, so only the switch decides who goes first.
TRANSPORT = {"kind": "timely+win", "base_rtt": "20us", "t_low": "10ms", "t_high": "10ms"}
ALONE_NS = 200_000 * 1058 / 1000 * 0.8


def late_flows_time(scheduler, long, short, transport=(), **more):
    traffic = [
        {"flow": {"src": "h2", "dst": "h1", "size": "3MB", **long}},
        {"flow": {"src": "h3", "dst": "h1", "size": "200KB", "start": "1ms", **short}},
    ]
    tables = simulate(
        topology=STAR,
        transport={**TRANSPORT, "recovery": "irn", **dict(transport)},
        features={"scheduler": scheduler},
        traffic=traffic,
        **more,
    )
    return tables["flows"]["fct_ns"][1].as_py() / ALONE_NS


def test_the_flow_with_the_earlier_deadline_has_the_link_to_itself():
    assert late_flows_time({"kind": "edf"}, {"deadline": "1s"}, {"deadline": "10us"}) < 1.2


def test_a_flow_without_a_deadline_waits_for_one_that_has_one():
    assert late_flows_time({"kind": "edf"}, {"deadline": "1s"}, {}) > 5


@pytest.mark.parametrize("hint", ["remaining", "age"])
def test_the_shorter_flow_has_the_link_to_itself(hint):
    assert late_flows_time({"kind": "shortest_first"}, {}, {}, {"size_hint": hint}) < 1.2


def ranks(scheduler, **more):
    traffic = [udp(f"h{n}", "h1", f"{2 * n}Gbps") for n in (2, 3, 4)]
    features = {"scheduler": {"quantum": "8KB", **scheduler}}
    table = simulate(topology=STAR, duration="1ms", features=features, traffic=traffic, **more)
    [row] = (row for row in table["ranks"].to_pylist() if row["peer"] == "h1")
    return row


def test_a_calendar_inverts_ranks_only_within_a_round_and_the_exact_queue_never():
    calendar, exact = ranks({}, record=["ranks"]), ranks({}, queue_model="exact_rank")
    assert calendar["inversions"] > calendar["round_inversions"] == calendar["misplaced"] == 0
    assert exact["ranked"] > 1000
    assert exact["inversions"] == 0


def test_flows_that_share_a_sketchs_cells_are_counted_as_misplaced():
    row = ranks({"cells": 1}, record=["ranks"])
    assert row["misplaced"] > row["sketched"] / 2


def test_a_coflow_ends_with_its_last_flow():
    coflows = {"coflows": {"sizes": "pareto", "load": 0.2, "stop": "500us"}}
    scenario = scenario_from({"topology": STAR, "traffic": [coflows]}, "coflows")
    tables = complete_tables(scenario, load_target("sim").run(scenario.experiment, Unwatched()))
    slowest = tables["flows"].group_by("group_id").aggregate([("fct_ns", "max")])
    assert len(slowest) > 5
    assert slowest.sort_by("group_id")["fct_ns_max"] == tables["groups"]["completion_ns"]

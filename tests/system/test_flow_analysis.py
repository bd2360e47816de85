"""FlowRadar's loss map and findings against the faults that were made."""

import re
from collections import Counter

import pytest

from support.radar_runs import FLOW, leaf_spine, rows, simulate, udp

ALONE = {"flow_radar": {}}
TRAFFIC = [udp("h1", "h3", "200Mbps"), udp("h2", "h4", "200Mbps")]


def run(*faults, features=ALONE, spines=1, **scenario):
    keys = {"duration": "60ms", "traffic": TRAFFIC, "topology": leaf_spine(spines=spines)}
    return simulate(features=features, faults=list(faults), **keys | scenario)


def troubles(tables):
    found = rows(tables["findings"], "kind", "place").elements()
    return [(kind, place) for kind, place in found if not kind.endswith(("_down", "_up"))]


def loss_map(tables, *columns):
    lost = Counter()
    for row in tables["flow_losses"].to_pylist():
        assert row["exact"]
        lost[tuple(row[column] for column in columns)] += row["lost"]
    return lost


def test_the_loss_map_has_each_flows_losses_on_each_link():
    tables = run(
        {"random_drop": {"link": ["leaf1", "spine1"], "rate": 0.05}},
        {"random_drop": {"link": ["spine1", "leaf2"], "rate": 0.02}},
    )
    columns = ("upstream", "downstream", *FLOW)
    assert len(loss_map(tables, *columns)) == 4
    assert loss_map(tables, *columns) == rows(tables["true_losses"], *columns)
    assert troubles(tables) == []


def test_each_flowlet_has_a_row_of_its_own():
    flowlets = [{"flow": {"src": "h1", "dst": "h3", "size": "10KB"}}]
    tables = run(
        {"blackhole": {"switch": "spine1", "dst": "h3", "until": "40ms"}},
        traffic=flowlets,
        transport={"kind": "hpcc", "timeout": "35ms"},
        buffer="1MB",
        duration="200ms",
    )
    assert len(tables["flow_losses"]) == 2
    assert loss_map(tables, "upstream", "downstream") == {
        ("spine1", None): len(tables["true_losses"])
    }


@pytest.mark.parametrize("span", [{}, {"at": "15ms"}, {"at": "15ms", "until": "35ms"}])
def test_a_black_hole_is_one_finding_at_its_switch(span):
    tables = run({"blackhole": {"switch": "spine1", "dst": "h3", **span}})
    assert troubles(tables) == [("blackhole", "spine1")]
    assert "10.0.2.1" in tables["findings"]["detail"][0].as_py()
    assert loss_map(tables, "upstream") == {("spine1",): len(tables["true_losses"])}


@pytest.mark.parametrize("ring", [["leaf1", "spine1"], ["leaf3", "spine1"]])
def test_a_loop_is_one_finding_even_through_the_first_switch(ring):
    tables = run({"loop": {"switches": ring, "dst": "h3", "at": "15ms", "until": "45ms"}})
    assert troubles(tables) == [("loop", "->".join(ring))]


@pytest.mark.parametrize("rate", ["1Gbps", "20Mbps"])
def test_a_black_hole_beside_a_loop_is_told_from_it(rate):
    tables = run(
        {"blackhole": {"switch": "spine1", "dst": "h3"}},
        {"loop": {"switches": ["leaf1", "spine1"], "dst": "h4"}},
        traffic=[udp("h1", "h3", rate), udp("h2", "h4", "2Mbps")],
    )
    assert sorted(troubles(tables)) == [("blackhole", "spine1"), ("loop", "leaf1->spine1")]


def test_a_loop_for_two_destinations_is_one_finding():
    tables = run(*({"loop": {"switches": ["leaf1", "spine1"], "dst": dst}} for dst in ("h3", "h4")))
    assert troubles(tables) == [("loop", "leaf1->spine1")]


def test_loss_radar_reports_a_black_hole_in_flow_radars_place():
    fault = {"blackhole": {"switch": "spine1", "dst": "h3"}}
    both = run(fault, features={"loss_radar": {}, **ALONE})
    assert troubles(both) == troubles(run(fault, features={"loss_radar": {}})) != []


def test_a_loop_that_loses_nothing_is_found_beside_loss_radar():
    brief = {"switches": ["leaf3", "spine1"], "dst": "h3", "at": "5ms", "until": "5.06ms"}
    tables = run({"loop": brief}, features={"loss_radar": {}, **ALONE})
    assert len(tables["true_losses"]) == 0
    assert troubles(tables) == [("loop", "leaf3->spine1")]
    assert re.search(r"and 10\.\d+ ms: 1 flow, none", tables["findings"]["detail"][0].as_py())


def test_what_the_acl_denies_is_neither_lost_nor_a_black_hole():
    tables = run(acl=[{"deny": {"dst": "h3"}}])
    assert (troubles(tables), len(tables["flow_losses"])) == ([], 0)


@pytest.mark.parametrize("buffer", ["100KB", "32MB"])
def test_congestion_is_in_the_loss_map_and_is_no_finding(buffer):
    traffic = [udp("h1", "h3", "1Gbps"), udp("h2", "h5", "0.5Gbps", start="9.9ms")]
    tables = run(traffic=traffic, topology=leaf_spine("1Gbps", spines=1), buffer=buffer)
    assert troubles(tables) == []
    assert loss_map(tables, *FLOW) == rows(tables["true_losses"], *FLOW)


def test_a_flow_that_is_rerouted_has_its_losses_from_end_to_end():
    tables = run(
        {"link_down": {"link": ["leaf1", "spine1"], "at": "15ms"}}, spines=2, traffic=TRAFFIC * 4
    )
    assert troubles(tables) == []
    assert loss_map(tables, "upstream", "downstream") == {
        ("leaf1", "leaf2"): len(tables["true_losses"])
    }


def test_counts_that_are_missing_are_a_gap_and_not_losses():
    tables = run({"switch_down": {"switch": "spine1", "at": "5ms"}}, spines=2, traffic=TRAFFIC * 4)
    assert (troubles(tables), len(tables["flow_losses"])) == ([], 0)
    assert ("flow_losses", "spine1") in rows(tables["gaps"], "table_name", "place")

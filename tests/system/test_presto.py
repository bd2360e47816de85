"""Presto on the fabric's own program, in virtual time."""

import pyarrow.compute as pc
import pytest

from p4fabric_lab.errors import BadInputError
from p4fabric_lab.inputs.scenario import load_scenario
from support.radar_runs import assert_exact, leaf_spine, simulate

FAT_TREE = {"fat_tree": {"k": 4, "rate": "10Gbps", "delay": "1us"}}
LINE_GBPS = 10 * 1460 / 1514


def flow(src, dst, size="4MB", **more):
    return {"flow": {"src": src, "dst": dst, "size": size, **more}}


def presto(*traffic, features=None, settings=None, **scenario):
    features = {"load_balancer": {"kind": "presto", **(settings or {})}, **(features or {})}
    return simulate(features=features, transport="cubic", traffic=list(traffic), **scenario)


def graph(*links):
    """Each link is two ends, and perhaps a rate and a delay."""
    nodes = sorted({end for link in links for end in link.split()[:2]})
    rows = [(*link.split(), "10Gbps", "1us") for link in links]
    return {
        "hosts": [node for node in nodes if node[0] == "h"],
        "switches": [node for node in nodes if node[0] != "h"],
        "links": [{"ends": row[:2], "rate": row[2], "delay": row[3]} for row in rows],
    }


def total(tables, table, column):
    return pc.sum(tables[table][column]).as_py()


def gbps(tables):
    return 8 * total(tables, "flows", "size_bytes") / max(tables["flows"]["fct_ns"].to_pylist())


def repeats(tables):
    return total(tables, "flows", "sent_packets") - total(tables, "flows", "delivered_packets")


UNEVEN_DELAYS = graph("h1 a", "h2 b", "a x", "x b", "a y 10Gbps 60us", "y b")


def test_the_buffer_hides_from_tcp_that_one_path_is_longer():
    held, bare = (
        presto(flow("h1", "h2"), topology=UNEVEN_DELAYS, settings={"reorder_buffer": holds})
        for holds in (True, False)
    )
    assert total(held, "reordering", "reordered_packets") > 500
    assert (total(held, "reordering", "exposed_packets"), repeats(held)) == (0, 0)
    assert total(bare, "reordering", "exposed_packets") > 0 < repeats(bare)


def test_one_flow_fills_two_paths_in_proportion_to_their_rates():
    topology = graph("h1 a", "h2 b", "a x 3Gbps 1us", "x b", "a y", "y b 1Gbps 1us")
    tables = presto(flow("h1", "h2"), topology=topology, settings={"least_wait": "10ms"})
    assert gbps(tables) > 0.9 * 0.4 * LINE_GBPS


@pytest.mark.parametrize("topology", [leaf_spine(leaves=8), FAT_TREE])
def test_a_stride_runs_near_line_rate_and_threads_change_nothing(topology):
    stride = {"permutation": {"size": "3MB", "stride": 8}}
    one, two = (presto(stride, topology=topology, threads=threads) for threads in (1, 2))
    assert gbps(one) > 0.8 * 16 * LINE_GBPS
    assert (one["flows"], one["reordering"]) == (two["flows"], two["reordering"])


@pytest.mark.parametrize(
    ("topology", "link", "dst"),
    [
        (leaf_spine(), ["leaf1", "spine1"], "h3"),
        (leaf_spine(), ["leaf2", "spine1"], "h3"),
        (FAT_TREE, ["agg1", "core1"], "h16"),
        (FAT_TREE, ["agg7", "core1"], "h16"),
        (FAT_TREE, ["agg7", "edge8"], "h16"),
    ],
)
def test_switches_fail_over_with_no_controller(topology, link, dst):
    faults = [{"link_down": {"link": link}}, {"controller_down": {"at": "200us"}}]
    tables = presto(flow("h1", dst, "1MB", start="2ms"), topology=topology, faults=faults)
    assert len(tables["true_losses"]) == 0
    assert gbps(tables) > 0.8 * LINE_GBPS


def test_the_controller_prunes_a_tree_that_fails_far_away_and_gives_it_back():
    """Only agg7 misses heartbeats, so core1 cannot fail over. Later it tells by losing packets."""
    link = ["core1", "agg7"]
    faults = [
        {"link_down": {"link": link, "one_way": True, "until": "4ms"}},
        {"blackhole": {"switch": "core1", "dst": "h16", "at": "5ms"}},
    ]
    flows = (flow("h1", "h16", "1MB", start=start) for start in ("2ms", "6ms"))
    tables = presto(*flows, topology=FAT_TREE, faults=faults, duration="8ms")
    assert min(tables["true_losses"]["time_ns"].to_pylist()) > 6_000_000


def test_with_no_whole_tree_left_flowcells_follow_the_routes():
    faults = [{"link_down": {"link": link}} for link in (["leaf1", "spine1"], ["leaf2", "spine2"])]
    tables = presto(flow("h1", "h3", "1MB", start="3ms"), faults=faults)
    assert len(tables["true_losses"]) == 0
    assert gbps(tables) > 0.8 * LINE_GBPS


@pytest.mark.parametrize("loss_radar", [{}, {"host_meters": True}])
def test_flows_get_over_losses_and_telemetry_stays_exact(loss_radar):
    faults = [{"random_drop": {"link": ["leaf1", "spine1"], "rate": "1%"}}]
    features = {"loss_radar": loss_radar, "int": {}}
    tables = presto(flow("h1", "h3", "2MB"), faults=faults, features=features)
    assert_exact(tables, causes=False)
    assert total(tables, "flows", "delivered_bytes") == 2_000_000
    assert total(tables, "reordering", "packets") > 2_000_000 / 1460


@pytest.mark.parametrize(
    ("override", "reason"),
    [
        ("transport={kind: dcqcn, recovery: irn}", "needs reliable flows to be TCP"),
        ("features.flow_radar={}", "moves a flow at each flowcell"),
        ("features.loss_radar.black_boxes=[spine1]", "number in the source MAC"),
        ("features.scheduler={kind: edf}", "label in the destination MAC"),
        ("features.load_balancer={kind: presto, flowcell: 10B}", "flowcell"),
        ("features.load_balancer={kind: presto, least_wait: 2ms, longest_wait: 1ms}", "below"),
    ],
)
def test_what_is_unsound_is_refused_with_the_reason(override, reason):
    with pytest.raises(BadInputError, match=reason):
        load_scenario("presto", [override])

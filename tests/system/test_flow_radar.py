"""`flow_counts` against what the hosts sent."""

from collections import Counter

import pytest

from support.radar_runs import FLOW, leaf_spine, read_in_band, rows, simulate, udp

ONE_SPINE = leaf_spine(spines=1)


def run(flow_radar=None, **scenario):
    return simulate(topology=ONE_SPINE, features={"flow_radar": flow_radar or {}}, **scenario)


def counted(tables, switch):
    packets = Counter()
    for row in tables["flow_counts"].to_pylist():
        if row["switch"] == switch:
            packets[tuple(row[column] for column in FLOW)] += row["packets"]
    return packets


def by_flow(tables, column):
    return Counter({tuple(f[c] for c in FLOW): f[column] for f in tables["flows"].to_pylist()})


@pytest.mark.parametrize("in_band", [False, True])
def test_each_switch_counts_what_reached_it(in_band, monkeypatch):
    if in_band:
        read_in_band(monkeypatch)
    tables = run(
        {"epoch": "5ms"},
        duration="22ms",
        traffic=[udp("h1", "h3", "2Gbps"), udp("h2", "h4", "1Gbps", start="12ms")],
        faults=[{"random_drop": {"link": ["leaf1", "spine1"], "rate": 0.05}}],
    )
    assert counted(tables, "leaf1") == by_flow(tables, "sent_packets")
    assert counted(tables, "spine1") == by_flow(tables, "delivered_packets")
    assert counted(tables, "leaf2") == by_flow(tables, "delivered_packets")
    assert counted(tables, "leaf3") == {}
    assert set(rows(tables["flow_counts"], "epoch", "exact")) == {(n, True) for n in range(5)}


def test_packets_that_a_switch_then_drops_are_counted():
    tables = run(
        duration="2ms",
        acl=[{"deny": {"dst": "h3"}}],
        traffic=[udp("h1", "h3", "1Gbps"), udp("h1", "h4", "1Gbps")],
        faults=[{"blackhole": {"switch": "leaf1", "dst": "h4"}}],
    )
    assert counted(tables, "leaf1") == by_flow(tables, "sent_packets")
    assert counted(tables, "spine1") == {}


def incast():
    return [{"incast": {"senders": 5, "size": "3KB", "load": 0.05, "stop": "20ms"}}]


def test_thousands_of_flows_are_exact_by_default():
    tables = run(traffic=incast())
    assert len(tables["flows"]) > 2000
    assert set(rows(tables["flow_counts"], "exact")) == {(True,)}
    sent = by_flow(tables, "sent_packets")
    for leaf in (1, 2, 3):
        own = Counter({flow: n for flow, n in sent.items() if flow[0].startswith(f"10.0.{leaf}.")})
        assert own
        assert own <= counted(tables, f"leaf{leaf}")


def test_a_flowset_that_is_too_small_is_marked():
    tables = run({"cells": 512, "epoch": "100ms"}, traffic=incast())
    assert set(rows(tables["flow_counts"], "exact")) == {(False,)}
    assert set(rows(tables["gaps"], "table_name", "reason")) == {("flow_counts", "undecoded")}


@pytest.mark.parametrize("returns", [True, False])
def test_a_switch_that_is_down_is_read_on_its_return_or_else_marked(returns):
    until = {"until": "25ms"} if returns else {}
    tables = run(
        duration="30ms",
        traffic=[udp("h1", "h3", "1Gbps", stop="4ms")],
        faults=[{"switch_down": {"switch": "spine1", "at": "5ms", **until}}],
    )
    gaps = rows(tables["gaps"], "table_name", "place", "reason")
    assert (("flow_counts", "spine1", "unreachable") in gaps) != returns
    assert counted(tables, "spine1") == (by_flow(tables, "sent_packets") if returns else {})
    assert counted(tables, "leaf2") == by_flow(tables, "sent_packets")

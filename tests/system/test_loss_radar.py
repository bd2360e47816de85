"""`losses` against the simulator's ground truth."""

import numpy as np
import pytest

from support.radar_runs import PACKET, assert_exact, findings, leaf_spine, read_in_band, rows, udp
from support.radar_runs import with_loss_radar as run

FAT_TREE = {"fat_tree": {"k": 4, "rate": "100Gbps", "delay": "1us"}}
ONE_SPINE = leaf_spine(spines=1)
GRAY = {"random_drop": {"link": ["leaf1", "spine1"], "rate": 0.01}}


@pytest.mark.parametrize("in_band", [False, True])
def test_a_gray_links_losses_are_named_and_timed(in_band, monkeypatch):
    if in_band:
        read_in_band(monkeypatch)
    tables = run(
        {"cells": 512} if in_band else {},
        topology=ONE_SPINE,
        duration="35ms",
        traffic=[udp("h1", "h3", "5Gbps")],
        faults=[GRAY],
    )
    assert_exact(tables)
    assert findings(tables) == [("random", "leaf1->spine1")]
    found, true = (np.sort(tables[name]["time_ns"]) for name in ("losses", "true_losses"))
    assert np.abs(found - true).max() < 1000  # a tag's time is in steps of 256 ns


def test_nothing_is_lost_without_a_fault():
    traffic = [{"poisson": {"sizes": "web_search", "load": 0.5}}]
    tables = run({"epoch": "1ms"}, duration="15ms", traffic=traffic)
    assert sum(tables["flows"]["delivered_packets"].to_pylist()) > 10_000
    assert [len(tables[name]) for name in ("true_losses", "losses", "findings", "gaps")] == [0] * 4


def test_packets_that_wait_out_many_epochs_in_a_queue_are_not_lost():
    traffic = [udp(src, "h2", "10Gbps", stop="10ms") for src in ("h1", "h3")]
    tables = run({"epoch": "1ms"}, traffic=traffic)
    assert len(tables["true_losses"]) == len(tables["losses"]) == len(tables["gaps"]) == 0


@pytest.mark.parametrize(
    ("topology", "rate", "senders", "duration"),
    [
        (leaf_spine(), "10Gbps", ("h1", "h3"), "60ms"),
        (ONE_SPINE, "10Gbps", ("h1", "h2"), "60ms"),
        (FAT_TREE, "100Gbps", ("h1", "h2"), "8ms"),
        (FAT_TREE, "100Gbps", ("h1", "h9"), "8ms"),
    ],
)
def test_a_two_to_one_overload_decodes_in_full_and_is_no_fault(topology, rate, senders, duration):
    traffic = [udp(src, "h5", rate) for src in senders]
    tables = run(topology=topology, duration=duration, traffic=traffic)
    assert_exact(tables)
    assert {kind for kind, _ in findings(tables)} == {"congestion"}


def test_an_incast_into_a_small_buffer_decodes_in_full_and_is_no_fault():
    tables = run(
        topology={"star": {"hosts": 65, "rate": "100Gbps", "delay": "1us"}},
        buffer="1MB",
        traffic=[{"incast": {"senders": 60, "size": "500KB"}}],
    )
    assert_exact(tables)
    assert [kind for kind, _ in findings(tables)] == ["congestion"]


@pytest.mark.parametrize("switch", ["leaf1", "spine1", "leaf2"])
def test_a_black_hole_under_a_line_rate_flow_is_found_at_any_hop(switch):
    tables = run(
        topology=leaf_spine("100Gbps", spines=1),
        duration="8ms",
        traffic=[udp("h1", "h3", "100Gbps")],
        faults=[{"blackhole": {"switch": switch, "dst": "h3", "at": "1ms"}}],
    )
    assert_exact(tables)
    assert findings(tables) == [("blackhole", switch)]
    assert len(tables["drops"]) == 0


@pytest.mark.parametrize("until", ["5.1ms", "14ms"])
def test_a_dead_link_is_a_black_hole_even_if_heartbeats_miss_it(until):
    fault = {"link_down": {"link": ["spine1", "leaf2"], "at": "5ms", "until": until}}
    traffic = [udp("h1", "h3", "9Gbps")]
    assert_exact(run(topology=ONE_SPINE, duration="25ms", traffic=traffic, faults=[fault]))


def test_lost_acks_and_retransmissions_are_named_too():
    tables = run(
        topology=ONE_SPINE,
        traffic=[{"flow": {"src": "h1", "dst": "h3", "size": "2MB"}}],
        faults=[GRAY],
    )
    assert_exact(tables)
    assert findings(tables) == [("random", "leaf1->spine1")]
    assert "leaf1 <-> spine1" in tables["findings"]["detail"][0].as_py()


def test_congestion_a_gray_link_and_a_black_hole_on_one_link_are_all_named():
    tables = run(
        topology=ONE_SPINE,
        duration="20ms",
        buffer="1MB",
        traffic=[udp("h1", "h3", "6Gbps"), udp("h2", "h4", "5Gbps"), udp("h2", "h5", "1Gbps")],
        faults=[GRAY, {"blackhole": {"switch": "spine1", "dst": "h5"}}],
    )
    assert_exact(tables, causes=False)
    assert rows(tables["losses"], "cause") == rows(tables["true_losses"], "cause")
    # Only a packet that both faults would have taken can be given to the wrong one.
    wrong = rows(tables["losses"], *PACKET, "cause") - rows(tables["true_losses"], *PACKET, "cause")
    assert {packet[3] for packet in wrong} <= {tables["flows"]["dst_ip"][2].as_py()}
    assert "congestion" not in {packet[-1] for packet in wrong}


def test_what_the_acl_drops_is_counted_but_is_no_loss():
    tables = run(
        duration="2ms",
        acl=[{"deny": {"src": "h1", "dst": "h3"}}],
        traffic=[udp("h1", "h3", "1Gbps"), udp("h1", "h4", "1Gbps")],
    )
    denied, allowed = tables["flows"].to_pylist()
    assert (denied["delivered_packets"], allowed["delivered_packets"]) == (
        0,
        allowed["sent_packets"],
    )
    assert rows(tables["drops"], "switch", "reason", "packets") == {
        ("leaf1", "acl", denied["sent_packets"]): 1
    }
    assert len(tables["losses"]) == len(tables["findings"]) == 0


def test_a_digest_that_overflows_gives_an_exact_count_and_no_wrong_row():
    tables = run(
        {"cells": 32},
        topology=ONE_SPINE,
        duration="30ms",
        traffic=[udp("h1", "h3", "9Gbps", stop="15ms"), udp("h1", "h3", "1Gbps", start="20ms")],
        faults=[GRAY],
    )
    named, true = (rows(tables[name], *PACKET) for name in ("losses", "true_losses"))
    assert named <= true
    assert set(rows(tables["gaps"], "place", "reason")) == {("leaf1->spine1", "undecoded")}
    assert named.total() + sum(tables["gaps"]["packets"].to_pylist()) == true.total()
    assert max(tables["gaps"]["time_ns"].to_pylist()) < 20_000_000  # the next batches are whole
    assert findings(tables) == [("random", "leaf1->spine1")]


def spine_down(**times):
    traffic = [udp("h1", "h3", "500Mbps") for _ in range(8)]
    fault = {"switch_down": {"switch": "spine1", **times}}
    gray = {"random_drop": {"link": ["leaf1", "spine2"], "rate": 0.01}}
    return run(duration="45ms", traffic=traffic, faults=[fault, gray])


def test_what_a_switch_lost_while_it_was_down_is_named_when_it_returns():
    assert_exact(spine_down(at="5ms", until="32ms"))


def test_a_switch_that_stays_down_leaves_marked_gaps_and_the_rest_exact():
    tables = spine_down(at="5ms")
    unseen = {place for (place,) in rows(tables["gaps"], "place")}
    assert "leaf1->spine1" in unseen
    assert all("spine1" in place for place in unseen)
    true = rows(tables["true_losses"], *PACKET)
    assert rows(tables["losses"], *PACKET) == {
        packet: n for packet, n in true.items() if "->".join(packet[:2]) not in unseen
    }
    assert findings(tables) == [("random", "leaf1->spine2"), ("switch_down", "spine1")]

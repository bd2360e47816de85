"""ECMP, heartbeats and rerouting."""

from collections import Counter

import pytest

from support.radar_runs import rows, simulate, udp

FAT_TREE = {"fat_tree": {"k": 4, "rate": "10Gbps", "delay": "1us"}}
FLOWS = [udp("h1", "h3", "500Mbps") for _ in range(12)]
MS = 1_000_000


def findings(tables):
    return [(row["kind"], row["place"]) for row in tables["findings"].to_pylist()]


def test_flows_between_two_hosts_spread_over_every_core():
    traffic = [udp("h1", "h16", "20Mbps") for _ in range(400)]
    tables = simulate(
        topology=FAT_TREE, duration="1ms", features={"flow_radar": {}}, traffic=traffic
    )
    flows = Counter(tables["flow_counts"]["switch"].to_pylist())
    shares = [flows[f"core{n}"] for n in (1, 2, 3, 4)]
    assert sum(shares) == 400
    assert all(65 <= share <= 135 for share in shares)  # four standard deviations


@pytest.mark.parametrize(
    ("kind", "fault", "place"),
    [
        ("link", {"link": ["leaf2", "spine1"]}, "leaf2->spine1"),
        ("link", {"link": ["spine1", "leaf2"], "one_way": True}, "leaf2->spine1"),
        ("switch", {"switch": "spine1"}, "spine1"),
    ],
)
def test_a_failure_is_routed_around_within_a_millisecond_and_a_half(kind, fault, place):
    faults = [{f"{kind}_down": {**fault, "at": "2ms", "until": "10ms"}}]
    tables = simulate(duration="20ms", features={"flow_radar": {}}, traffic=FLOWS, faults=faults)
    lost_ns = tables["true_losses"]["time_ns"].to_pylist()
    assert 2 * MS <= min(lost_ns) <= max(lost_ns) < 3.5 * MS
    assert findings(tables) == [(f"{kind}_down", place), (f"{kind}_up", place)]
    assert (1, "spine1") in rows(tables["flow_counts"], "epoch", "switch")


def test_a_gray_link_does_not_flap():
    faults = [{"random_drop": {"link": ["leaf1", "spine1"], "rate": 0.1}}]
    tables = simulate(duration="500ms", traffic=[udp("h1", "h3", "10Mbps")], faults=faults)
    assert findings(tables) == []


def test_a_leaf_that_is_cut_off_is_not_taken_for_dead():
    faults = [{"link_down": {"link": ["leaf2", spine]}} for spine in ("spine1", "spine2")]
    tables = simulate(duration="5ms", traffic=FLOWS, faults=faults)
    assert findings(tables) == [("link_down", "leaf2->spine1"), ("link_down", "leaf2->spine2")]
    assert ("leaf1", "no_route") in rows(tables["drops"], "switch", "reason")

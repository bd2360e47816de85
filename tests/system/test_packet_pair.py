"""The packet-pair transport, where its estimate can be worked out by hand."""

import pytest

from support.radar_runs import simulate

# h1's link is ten times as fast as h2's.
NARROWING = {
    "hosts": ["h1", "h2"],
    "switches": ["s1"],
    "links": [
        {"ends": ["h1", "s1"], "rate": "10Gbps", "delay": "20us"},
        {"ends": ["h2", "s1"], "rate": "1Gbps", "delay": "20us"},
    ],
}
FLOW = [{"flow": {"src": "h1", "dst": "h2", "size": "1MB"}}]


def test_one_pair_finds_the_bottleneck_and_nothing_queues_there():
    tables = simulate(topology=NARROWING, transport="packet_pair", traffic=FLOW, record=["queues"])
    wire_ns = 1e6 * 1514 / 1460 * 8
    # The handshake, the first pair and the last ACK each take a round trip of 80 us.
    assert tables["flows"]["fct_ns"][0].as_py() == pytest.approx(wire_ns + 3 * 80_000, rel=0.005)
    assert max(tables["queues"]["bytes"].to_pylist()) <= 2 * 1514


def test_it_finishes_though_halves_of_pairs_are_lost():
    lossy = [{"random_drop": {"link": ["s1", "h2"], "rate": 0.1}}]
    flows = simulate(topology=NARROWING, transport="packet_pair", traffic=FLOW, faults=lossy)[
        "flows"
    ]
    assert flows["delivered_bytes"].to_pylist() == [1_000_000]

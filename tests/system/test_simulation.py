"""What holds for every run on `sim`: it repeats, it accounts for each packet, and it ends."""

import numpy as np
import pytest

from support.radar_runs import flow, leaf_spine, simulate, udp

BUSY = {
    "topology": {"fat_tree": {"k": 4, "rate": "10Gbps", "delay": "1us"}},
    "duration": "3ms",
    "features": {"loss_radar": {}, "flow_radar": {"epoch": "1ms"}},
    "record": ["queues"],
    "traffic": [{"poisson": {"sizes": "hadoop", "load": 0.5}}, udp("h1", "h16", "2Gbps")],
    "faults": [
        {"random_drop": {"link": ["agg1", "core1"], "rate": 0.01}},
        {"link_down": {"link": ["agg3", "core2"], "at": "1ms"}},
    ],
}


def test_the_same_seed_gives_the_same_tables_and_another_does_not():
    first, again, other = (simulate(**BUSY, seed=seed) for seed in (1, 1, 2))
    assert first == again
    for name in ("flows", "losses", "true_losses", "flow_counts", "queues"):
        assert first[name].num_rows > 0
        assert first[name] != other[name]


def test_looking_at_the_queues_changes_nothing():
    watched, unwatched = simulate(**BUSY), simulate(**{**BUSY, "record": []})
    assert watched.pop("queues").num_rows > 0
    assert watched == unwatched


def test_every_udp_packet_is_delivered_or_truly_lost():
    tables = simulate(
        duration="5ms",
        buffer="100KB",
        traffic=[udp("h1", "h3", "8Gbps"), udp("h5", "h3", "8Gbps"), udp("h2", "h6", "1Gbps")],
        faults=[
            {"random_drop": {"link": ["h1", "leaf1"], "rate": 0.01}},
            {"blackhole": {"switch": "leaf3", "dst": "h6", "at": "2ms", "until": "3ms"}},
        ],
    )
    flows, lost = tables["flows"].to_pydict(), tables["true_losses"].to_pylist()
    assert sum(flows["sent_packets"]) == sum(flows["delivered_packets"]) + len(lost)
    assert {(row["cause"], row["covered"]) for row in lost} == {
        ("random", False),
        ("congestion", True),
        ("blackhole", True),
    }


@pytest.mark.parametrize("size_bytes", [1, 1000, 12_345, 5_000_000])
def test_a_lone_flow_is_never_faster_than_its_ideal_and_close_to_it(size_bytes):
    [row] = simulate(traffic=[flow("h1", "h3", f"{size_bytes}B")])["flows"].to_pylist()
    packets, hops, byte_ns = -(-size_bytes // 1000), 4, 0.8
    first_bytes, wire_bytes = min(size_bytes, 1000) + 58, size_bytes + 58 * packets
    least_ns = 2 * hops * 1000 + byte_ns * (wire_bytes + (hops - 1) * first_bytes + hops * 62)
    assert least_ns <= row["fct_ns"] < 1.12 * least_ns
    assert (row["sent_packets"], row["delivered_bytes"]) == (packets, size_bytes)


def test_hpcc_fills_a_shared_link_to_its_target_and_keeps_no_queue():
    tables = simulate(
        topology={"star": {"hosts": 9, "rate": "100Gbps", "delay": "1us"}},
        duration="4ms",
        record=["queues"],
        traffic=[flow(f"h{number}", "h9", "1GB") for number in range(1, 9)],
    )
    packets = tables["flows"]["delivered_packets"].to_numpy()
    assert packets.sum() * 1068 * 8 / 4e-3 == pytest.approx(95e9, rel=0.02)
    queues = tables["queues"].to_pylist()
    settled = [row["bytes"] for row in queues if row["peer"] == "h9" and row["time_ns"] > 10**6]
    assert np.percentile(settled, 95) < 5000


def test_a_flow_that_can_never_finish_ends_the_run_as_a_result():
    tables = simulate(
        topology=leaf_spine(),
        traffic=[flow("h1", "h3", "50KB"), flow("h2", "h4", "50KB")],
        faults=[{"blackhole": {"switch": "leaf2", "dst": "h3"}}],
    )
    assert [time_ns is None for time_ns in tables["flows"]["fct_ns"].to_pylist()] == [True, False]


def test_a_flow_outlasts_a_fault_that_is_mended_long_after_it_stalled():
    faults = [{"blackhole": {"switch": "leaf2", "dst": "h3", "until": "400ms"}}]
    [row] = simulate(traffic=[flow("h1", "h3", "50KB")], faults=faults)["flows"].to_pylist()
    assert 400e6 < row["fct_ns"] < 420e6

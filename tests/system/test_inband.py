"""INT on `sim`, against the simulator's truth and against arithmetic."""

import pytest

from p4fabric_lab.errors import BadInputError
from p4fabric_lab.inputs.scenario import scenario_from
from support.radar_runs import FLOW, PACKET, leaf_spine, rows, simulate, udp

FRAME_BYTES = 1042  # of constant-rate UDP
INT = {"int": {}}
STAR = {"star": {"hosts": 4, "rate": "10Gbps", "delay": "1us"}}
# For 400 us, 20 Gb/s meet a port of 10: the queue rises to 500 KB, and is gone 400 us later.
BURST = [udp(src, "h4", "10Gbps", start="1ms", stop="1.4ms") for src in ("h1", "h2")]


def test_a_steady_flow_is_reported_once_a_period_with_its_whole_path():
    tables = simulate(
        features={"int": {"period": "1.1ms"}}, traffic=[udp("h1", "h3", "1Gbps")], duration="10ms"
    )
    (path,) = set(tables["int_paths"]["path"].to_pylist())
    assert path in ("leaf1->spine1->leaf2", "leaf1->spine2->leaf2")
    assert len(tables["int_paths"]) in (10, 11)  # periods of 2**20 ns, against 1,200 packets
    spine = path.split("->")[1]
    ways = [("h1", "leaf1", spine), ("leaf1", spine, "leaf2"), (spine, "leaf2", "h3")]
    hops = rows(tables["int_hops"], "upstream", "switch", "downstream", "latency_ns")
    assert hops == {(*way, 0): len(tables["int_paths"]) for way in ways}
    assert set(rows(tables["int_paths"], *FLOW)) == set(rows(tables["flows"], *FLOW))
    assert len(tables["gaps"]) == len(tables["findings"]) == 0


def test_a_new_path_is_reported_without_waiting_for_the_period():
    flow = {"features": {"int": {"period": "1s"}}, "traffic": [udp("h1", "h3", "1Gbps")]}
    (before,) = simulate(**flow, duration="1ms")["int_paths"]["path"].to_pylist()
    down = {"link_down": {"link": before.split("->")[:2], "at": "1ms"}}
    first, second = simulate(**flow, duration="8ms", faults=[down])["int_paths"].to_pylist()
    assert first["path"] == before != second["path"]
    assert second["time_ns"] > 1_000_000


def test_a_queue_upstream_shows_in_that_hops_latency_and_depth():
    traffic = [udp("h1", "h3", "7Gbps"), udp("h2", "h4", "7Gbps")]
    tables = simulate(
        topology=leaf_spine(spines=1), features=INT, traffic=traffic, duration="500us"
    )
    hops = tables["int_hops"].to_pylist()
    queued = [hop for hop in hops if hop["latency_ns"] > 20_000]
    assert {(hop["switch"], hop["downstream"]) for hop in queued} == {("leaf1", "spine1")}
    assert len(queued) >= 6  # for each flow, at each doubling from 16 us to 128
    for hop in queued[:6]:
        # While it waited, 14 Gb/s joined the queue behind it, in 14 cells a frame.
        behind_bytes = hop["latency_ns"] * 14 / 8 * 14 * 80 / FRAME_BYTES
        assert hop["queue_bytes"] == pytest.approx(behind_bytes, abs=3 * 14 * 80)


def test_a_microburst_is_one_finding_with_its_time_size_and_senders():
    tables = simulate(topology=STAR, features=INT, traffic=BURST, duration="3ms")
    (finding,) = tables["findings"].to_pylist()
    assert (finding["kind"], finding["place"]) == ("microburst", "s1->h4")
    assert "h1" in finding["detail"] or "h2" in finding["detail"]
    (burst,) = tables["int_bursts"].to_pylist()
    # It begins at 62.5 KB and ends at a quarter of that, with the queue moving at 1.25 KB/us.
    assert burst["time_ns"] == finding["time_ns"] == pytest.approx(1_050_000, abs=5000)
    assert burst["until_ns"] == pytest.approx(1_788_000, abs=5000)
    peak_bytes = 500_000 * 14 * 80 / FRAME_BYTES
    assert peak_bytes / 1.2 < burst["peak_bytes"] <= peak_bytes
    assert burst["exact"]
    assert len(tables["int_queues"]) < 20  # of 960 packets


def test_bursts_are_found_in_traffic_that_is_not_watched():
    tables = simulate(topology=STAR, features={"int": {"watch": []}}, traffic=BURST, duration="3ms")
    assert (len(tables["int_bursts"]), len(tables["int_hops"])) == (1, 0)


def test_a_queue_that_stays_is_no_microburst():
    traffic = [udp(src, "h4", "6Gbps") for src in ("h1", "h2")]
    tables = simulate(topology=STAR, features=INT, traffic=traffic, duration="15ms", buffer="1MB")
    assert tables["findings"]["kind"].to_pylist() == ["standing_queue"]


def test_a_loop_shows_in_the_drop_report_as_far_as_the_hop_limit():
    tables = simulate(
        topology=leaf_spine(spines=1),
        features={"int": {"max_hops": 4}},
        traffic=[udp("h1", "h3", "100Mbps")],
        faults=[{"loop": {"switches": ["leaf1", "spine1"], "dst": "h3"}}],
        duration="1ms",
    )
    (drop,) = tables["int_drops"].to_pylist()
    assert (drop["reason"], drop["hops_exceeded"]) == ("ttl_expired", True)
    assert drop["path"].startswith("leaf1->spine1->leaf1->spine1->")


def test_a_silent_black_hole_stays_silent():
    hole = {"blackhole": {"switch": "leaf2", "dst": "h3"}}
    tables = simulate(
        features=INT, traffic=[udp("h1", "h3", "1Gbps")], faults=[hole], duration="1ms"
    )
    assert len(tables["true_losses"]) > 100
    assert len(tables["int_drops"]) == len(tables["int_paths"]) == 0


def test_hpcc_and_both_radars_work_as_without_it():
    traffic = [{"flow": {"src": f"h{n}", "dst": f"h{n + 2}", "size": "2MB"}} for n in (1, 2, 3, 4)]
    tables = simulate(
        features={**INT, "loss_radar": {}, "flow_radar": {}},
        traffic=traffic,
        faults=[{"random_drop": {"link": ["leaf2", f"spine{n}"], "rate": 0.001}} for n in (1, 2)],
    )
    assert tables["flows"]["fct_ns"].null_count == 0
    assert len(tables["true_losses"]) > 10
    assert rows(tables["losses"], *PACKET) == rows(tables["true_losses"], *PACKET)
    counts = tables["flow_counts"].to_pylist()
    assert all(row["exact"] for row in counts)
    for flow in tables["flows"].to_pylist():
        at_sink = f"leaf{(int(flow['dst'][1:]) + 1) // 2}"
        same = [r for r in counts if all(r[key] == flow[key] for key in FLOW)]
        at_source = sum(
            r["packets"] for r in same if r["switch"] not in (at_sink, "spine1", "spine2")
        )
        assert at_source == flow["sent_packets"]
        assert len({r["switch"] for r in same}) == 3


@pytest.mark.parametrize(
    ("settings", "reason"), [({"budget": 10}, "unreported"), ({"max_reports": 20}, "full")]
)
def test_what_a_flood_leaves_out_is_counted(settings, reason):
    traffic = [udp("h1", "h3", "10Mbps", start=f"{n}us", stop=f"{n + 1}us") for n in range(200)]
    tables = simulate(features={"int": settings}, traffic=traffic)
    assert 0 < len(tables["int_paths"]) <= 20
    gaps = [gap for gap in tables["gaps"].to_pylist() if gap["table_name"] == "int_paths"]
    assert {gap["reason"] for gap in gaps} == {reason}
    assert len(tables["int_paths"]) + sum(gap["packets"] for gap in gaps) == 200


def test_a_switch_that_is_down_at_the_end_keeps_its_reports_and_is_marked():
    down = {"switch_down": {"switch": "leaf2", "at": "1ms"}}
    tables = simulate(
        features=INT, traffic=[udp("h1", "h3", "1Gbps")], faults=[down], duration="2ms"
    )
    assert len(tables["int_paths"]) == 1
    assert ("int_paths", "leaf2", "unreachable") in rows(
        tables["gaps"], "table_name", "place", "reason"
    )


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"watch": [{"src": "h99"}]}, r"int\.watch\.0\.src.*unknown host"),
        ({"ignore": [{"dst": "10.0.0.1/8"}]}, r"ignore\.0\.dst.*host bits"),
        ({"instructions": ["latency"]}, "add node"),
        ({"max_hops": 16}, "parses 15 hops"),
        ({"budget": 0}, "budget"),
    ],
)
def test_bad_settings_are_refused_with_place_and_cause(settings, message):
    with pytest.raises(BadInputError, match=message):
        scenario_from({"topology": STAR, "duration": "1ms", "features": {"int": settings}}, "bad")

"""Calendar queues on `sim`. Shares come from water filling, and order is read from pcaps."""

import struct
from collections import defaultdict
from dataclasses import replace
from itertools import pairwise
from unittest.mock import Mock

import pytest

from p4fabric.apps.scheduler import Scheduler
from p4fabric.switch import Switch
from p4fabric_lab.errors import BadInputError
from p4fabric_lab.inputs.scenario import scenario_from
from p4fabric_lab.targets import load_target
from support.radar_runs import assert_exact, leaf_spine, simulate, udp

STAR = {"star": {"hosts": 6, "rate": "10Gbps", "delay": "1us"}}
OFFERED_GBPS = [1, 2, 4, 6, 10]
FLOWS = [udp(f"h{n}", "h6", f"{rate}Gbps") for n, rate in enumerate(OFFERED_GBPS, 1)]
MAX_MIN_GBPS = [1, 2, 7 / 3, 7 / 3, 7 / 3]


def scenario(scheduler, traffic=FLOWS, **more):
    features = {"scheduler": scheduler, **more.pop("features", {})}
    return {"topology": STAR, "features": features, "traffic": traffic, **more}


class Delivered:
    """What crossed the link to h6. Flows are in order of source address, then of port."""

    def __init__(self, folder, keys):
        experiment = replace(scenario_from(keys, "test").experiment, pcap_folder=folder)
        self.tables = load_target("sim").run(experiment, Mock()).tables
        [capture] = (path.read_bytes() for path in folder.glob("*_to_h6.pcap"))
        flows, at = defaultdict(list), 24
        while at < len(capture):
            _, time_ns, held, length = struct.unpack_from(">4I", capture, at)
            ip_id, source, port = struct.unpack_from(">18xH6xI4xH", capture, at + 16)
            flows[source, port].append((time_ns, length, ip_id))
            at += 16 + held
        self.flows = [packets for _, packets in sorted(flows.items())]

    def gbps(self, from_ms, to_ms):
        start_ns, end_ns = from_ms * 1e6, to_ms * 1e6
        sizes = [sum(n for t, n, _ in flow if start_ns <= t < end_ns) for flow in self.flows]
        return [8 * size / (end_ns - start_ns) for size in sizes]

    @property
    def overtakings(self):
        steps = (b[2] - a[2] for flow in self.flows for a, b in pairwise(flow))
        return sum(step % 2**16 >= 2**15 for step in steps)


@pytest.fixture
def deliver(tmp_path):
    return lambda *given, **more: Delivered(tmp_path, scenario(*given, **more))


def assert_shares(delivered, expected_gbps, from_ms, to_ms):
    shares = delivered.gbps(from_ms, to_ms)
    assert shares == pytest.approx(expected_gbps, rel=0.02)
    assert sum(shares) > 9.9
    assert delivered.overtakings == 0


@pytest.mark.parametrize("shape", [{}, {"queues": 4}, {"queues": 32}, {"hierarchical": True}])
def test_unresponsive_flows_get_max_min_shares_in_order(deliver, shape):
    assert_shares(deliver(shape, duration="6ms"), MAX_MIN_GBPS, 2, 6)


def test_pauses_alone_rotate_tofinos_ring_to_the_same_shares(deliver):
    delivered = deliver({"rotation": "pauses", "queues": 4}, duration="6ms")
    assert_shares(delivered, MAX_MIN_GBPS, 2, 6)


@pytest.mark.parametrize("rotation", ["controller", "two_groups"])
def test_the_controller_rotates_queues_to_the_same_shares(deliver, rotation):
    delivered = deliver({"rotation": rotation}, duration="40ms", control_latency="10us")
    assert_shares(delivered, MAX_MIN_GBPS, 10, 40)


def test_shares_follow_weights(deliver):
    classes = [{"match": {"src": "h4"}, "weight": 3}, {"match": {"src": "h5"}, "weight": 1.5}]
    unit = 9 / 6.5  # h1 is content with less
    assert_shares(
        deliver({"classes": classes}, duration="5ms"), [1, unit, unit, 3 * unit, 1.5 * unit], 1, 5
    )


def test_shares_hold_after_the_round_counter_has_wrapped(deliver):
    # A round passes for each 128 bytes of a flow that has more to send: 2^16 take 29 ms.
    delivered = deliver({"quantum": "128B"}, duration="33ms")
    assert sum(length for _, length, _ in delivered.flows[-1]) > 1.1 * 2**16 * 128
    assert_shares(delivered, MAX_MIN_GBPS, 28, 33)


def test_a_tenant_gains_nothing_by_opening_more_flows(deliver):
    blue = {"match": [{"src": "h1"}, {"src": "h2"}], "tenant": "blue"}
    traffic = [udp(src, "h6", "3Gbps") for src in ["h1", "h2"] * 3] + [udp("h3", "h6", "8Gbps")]
    *blue_gbps, other_gbps = deliver({"classes": [blue]}, traffic, duration="3ms").gbps(1, 3)
    assert [sum(blue_gbps), other_gbps] == pytest.approx([5, 5], rel=0.02)


def test_a_leaky_bucket_holds_each_flow_to_its_rate(deliver):
    classes = [
        {"match": {"src": "h3"}, "rate": "300Mbps", "bucket": "5KB"},
        {"match": {"src": "h4"}, "rate": "3.3Gbps"},
    ]
    delivered = deliver(
        {"kind": "leaky_bucket", "rate": "1.5Gbps", "classes": classes}, duration="12ms"
    )
    assert delivered.gbps(2, 12) == pytest.approx([1, 1.5, 0.3, 3.3, 1.5], rel=0.01)
    assert delivered.overtakings == 0


def test_leaky_buckets_that_ask_too_much_slow_down_in_proportion(deliver):
    classes = [{"match": {"src": "h4"}, "rate": "4Gbps"}]
    settings = {"kind": "leaky_bucket", "rate": "8Gbps", "classes": classes}
    assert_shares(deliver(settings, FLOWS[3:], duration="12ms"), [10 / 3, 20 / 3], 2, 12)


def test_a_leaky_bucket_works_across_switches_beside_their_heartbeats(deliver):
    settings = {"kind": "leaky_bucket", "rate": "2Gbps"}
    delivered = deliver(settings, FLOWS[2:3], duration="5ms", topology=leaf_spine())
    assert delivered.gbps(1, 5) == pytest.approx([2], rel=0.01)
    assert delivered.tables["findings"].to_pylist() == []


def test_an_app_can_share_and_shape_queues_through_the_driver(tmp_path):
    app = tmp_path / "lanes.py"
    app.write_text(
        "from p4fabric.app import App\n"
        "class Lanes(App):\n"
        "    async def install(self, fabric):\n"
        "        shaping = fabric.switches['s1'].shaping\n"
        "        await shaping.share(6, {0: 3000, 1: 1000})\n"
        "        await shaping.shape(6, 0, 6 * 10**9, 10_000)\n"
    )
    traffic = [udp("h1", "h6", "10Gbps"), udp("h2", "h6", "10Gbps", priority="high")]
    keys = scenario(False, traffic, duration="3ms", apps=[str(app)])
    assert Delivered(tmp_path, keys).gbps(1, 3) == pytest.approx([6, 4], rel=0.02)


def flow(src, size, **more):
    return {"flow": {"src": src, "dst": "h6", "size": size, **more}}


def completions_us(scheduler, traffic, **more):
    flows = simulate(**scenario(scheduler, traffic, **more))["flows"].sort_by("src")
    return [fct_ns / 1000 for fct_ns in flows["fct_ns"].to_pylist() if fct_ns]


def test_a_short_flow_passes_a_standing_queue_only_under_fair_queueing():
    traffic = [flow("h1", "3KB", start="500us"), *FLOWS[3:]]
    [fair_us], [fifo_us] = (completions_us(s, traffic, duration="2ms") for s in ({}, False))
    assert fair_us < 20 < 300 < fifo_us


def test_marks_go_only_to_the_flow_that_queues_and_keep_it_from_losing_packets():
    traffic = [flow(f"h{n}", "1MB") for n in (1, 2, 3)]
    tables = simulate(**scenario({}, traffic, transport="dctcp"))
    assert len(tables["true_losses"]) == 0
    assert tables["flows"]["fct_ns"].to_pylist() == pytest.approx([2.55e6] * 3, rel=0.05)


@pytest.mark.parametrize("shape", [{"day": "50us"}, {"day": "14us", "hierarchical": True}])
def test_the_earliest_deadline_goes_first_and_traffic_without_one_last(deliver, shape):
    slack = [{"deadline": "700us"}, {"deadline": "10us"}, {"deadline": "350us"}, {}]
    traffic = [udp(f"h{n}", "h6", "10Gbps", stop="100us", **s) for n, s in enumerate(slack, 1)]
    delivered = deliver({"kind": "edf", **shape}, traffic, duration="1ms")
    ends_us = [packets[-1][0] / 1000 for packets in delivered.flows]
    assert ends_us == pytest.approx([300, 100, 200, 400], abs=25)
    assert delivered.overtakings == 0


@pytest.mark.parametrize("shape", [{}, {"hierarchical": True}])
def test_deadlines_reorder_no_flow_and_lose_nothing(shape):
    """Go-back-N sends again whatever follows a packet that was overtaken."""
    traffic = [
        {"poisson": {"sizes": "web_search", "load": 0.5, "stop": "5ms", "deadline": "400us"}}
    ]
    keys = scenario({"kind": "edf", **shape}, traffic, topology=leaf_spine("25Gbps"))
    flows = simulate(**keys, pfc=not shape)["flows"]
    assert flows["fct_ns"].null_count == 0
    assert flows["sent_packets"] == flows["delivered_packets"]


def test_deadlines_and_fair_queueing_share_one_calendar(deliver):
    traffic = [udp("h1", "h6", "6Gbps", deadline="5us"), *FLOWS[2:]]
    delivered = deliver({"kind": "edf", "unmarked": "afq"}, traffic, duration="4ms")
    assert_shares(delivered, [6, 4 / 3, 4 / 3, 4 / 3], 1, 4)


@pytest.mark.parametrize("hint", ["remaining", "age"])
def test_a_short_flow_takes_the_link_from_long_ones(hint):
    traffic = [flow("h1", "100KB", start="1ms"), *(flow(f"h{n}", "3MB") for n in (2, 3, 4))]
    transport = {"kind": "reno", "size_hint": hint}
    shortest_us, fair_us = (
        completions_us({"kind": kind}, traffic, transport=transport, duration="2ms")[0]
        for kind in ("shortest_first", "afq")
    )
    assert shortest_us < 110 < 250 < fair_us  # 84 us alone, and four times that in equal shares


def test_a_dead_controller_leaves_a_fifo_that_drops_nothing(deliver, monkeypatch):
    async def die(self, fabric):
        pass

    monkeypatch.setattr(Scheduler, "serve", die)
    settings = {"rotation": "controller", "quantum": "16KB"}
    traffic = [udp("h1", "h6", "5.1Gbps"), udp("h2", "h6", "5.1Gbps")]
    delivered = deliver(settings, traffic, duration="20ms")
    assert len(delivered.tables["true_losses"]) == 0
    assert_shares(delivered, [5, 5], 1, 20)


def test_rotation_outlives_the_loss_of_its_messages(deliver, monkeypatch):
    send = Switch.send_packet
    count = iter(range(10**6))

    async def lose_all_at_first(self, frame):
        if next(count) > 8:
            await send(self, frame)

    monkeypatch.setattr(Switch, "send_packet", lose_all_at_first)
    delivered = deliver(
        {"rotation": "controller"}, duration="45ms", control_latency="10us", buffer="1MB"
    )
    assert sum(delivered.gbps(0, 30)) > 9.9
    assert delivered.gbps(30, 45) == pytest.approx(MAX_MIN_GBPS, rel=0.03)


def test_a_buffer_so_small_that_markers_are_lost_wedges_no_port(deliver):
    assert sum(deliver({}, duration="5ms", buffer="20KB").gbps(1, 5)) > 9.8


def test_a_restarted_switch_gets_its_calendar_back(deliver):
    faults = [{"switch_down": {"switch": "s1", "at": "1ms", "until": "2ms", "restart": True}}]
    assert deliver({}, duration="12ms", buffer="500KB", faults=faults).gbps(8, 12) == pytest.approx(
        MAX_MIN_GBPS, rel=0.02
    )


@pytest.mark.parametrize("settings", [{}, {"kind": "leaky_bucket", "rate": "1Gbps"}])
def test_loss_radar_finds_exactly_what_the_scheduler_refuses(settings):
    traffic = [udp("h1", "h6", "6Gbps"), udp("h3", "h6", "5Gbps"), flow("h2", "200KB")]
    features = {"loss_radar": {"cells": 2048}, "int": {}}
    keys = scenario(settings, traffic, topology=leaf_spine(), duration="2ms", features=features)
    assert_exact(simulate(**keys))


INCAST = [flow(f"h{n}", "300KB") for n in range(1, 6)]


@pytest.mark.parametrize(
    "transport", ["hpcc", "dcqcn+win", "timely+win", {"kind": "dcqcn", "recovery": "irn"}]
)
def test_fair_queueing_drops_nothing_of_an_rdma_incast_that_has_windows(transport):
    tables = simulate(**scenario({}, INCAST, transport=transport))
    assert len(tables["true_losses"]) == tables["flows"]["fct_ns"].null_count == 0


@pytest.mark.parametrize("transport", ["dcqcn", "timely", {"kind": "dcqcn", "framing": "tcp"}])
def test_a_transport_without_a_window_is_refused_only_by_policies_that_drop(transport):
    for settings in ({}, {"kind": "leaky_bucket", "rate": "1Gbps"}):
        with pytest.raises(BadInputError, match=r"transport: \w+ has no window \(\w+\+win has"):
            scenario_from(scenario(settings, INCAST, transport=transport), "test")
    assert scenario_from(scenario({"kind": "edf"}, INCAST, transport=transport), "test")


@pytest.mark.parametrize("settings", [{}, {"kind": "leaky_bucket", "rate": "2Gbps"}])
def test_a_calendar_holds_an_initial_window_of_ten_jumbo_frames(settings):
    transport = {"kind": "dctcp", "framing": "tcp", "payload": "9000B"}
    traffic = [flow(f"h{n}", "90KB") for n in range(1, 6)]
    tables = simulate(**scenario(settings, traffic, transport=transport))
    assert len(tables["true_losses"]) == tables["flows"]["fct_ns"].null_count == 0


def test_flow_radar_goes_with_a_hierarchical_calendar():
    keys = scenario({"hierarchical": True}, duration="1ms", features={"flow_radar": {}})
    assert scenario_from(keys, "test").experiment.features.flow_radar


@pytest.mark.parametrize(
    ("settings", "more", "reason"),
    [
        ({}, {"pfc": True}, "beyond its share, but pfc needs"),
        ({"hierarchical": True}, {"features": {"loss_radar": {}}}, "loss_radar needs a packet to"),
        ({"queues": 32}, {"features": {"sundial": {}}}, "sundial needs a queue"),
        ({"kind": "leaky_bucket", "rate": "1Mbps", "day": "1us"}, {}, "too short to hold 1 Mbps"),
        ({"kind": "leaky_bucket", "rate": "10Gbps", "day": "1s"}, {}, "too long to hold"),
        ({"quantum": "64B"}, {}, "would fill the calendar"),
        ({"kind": "leaky_bucket"}, {}, "needs a `rate`"),
        (
            {"kind": "leaky_bucket", "rate": "1Gbps", "rotation": "controller"},
            {},
            "dead controller",
        ),
        ({"classes": [{"kind": "leaky_bucket", "rate": "1Gbps"}]}, {}, "no other policy"),
        ({"classes": [{"match": {"src": "h9"}}]}, {}, "unknown host 'h9'"),
        ({"kind": "edf", "classes": [{"weight": 2}]}, {}, "no meaning for edf"),
        ({"classes": [{"tenant": "a"}, {"tenant": "a", "weight": 2}]}, {}, "another share"),
        ({"kind": "edf", "queues": 32}, {}, "none for background"),
    ],
)
def test_what_cannot_work_is_refused_with_the_reason(settings, more, reason):
    with pytest.raises(BadInputError, match=reason):
        scenario_from(scenario(settings, duration="1ms", **more), "test")

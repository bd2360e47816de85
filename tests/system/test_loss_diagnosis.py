"""Meters in hosts and around black boxes, root causes, and what is done about them."""

import doctest
from pathlib import Path

import pytest
import yaml

from p4fabric.controller import Controller
from p4fabric_lab.errors import BadInputError
from p4fabric_lab.inputs.scenario import scenario_from
from p4fabric_lab.targets.sim.connection import SimulatedConnection
from support.radar_runs import (
    FLOW,
    PACKET,
    assert_exact,
    findings,
    leaf_spine,
    rows,
    udp,
)
from support.radar_runs import with_loss_radar as run

ONE_SPINE = leaf_spine(spines=1)
EIGHT_FLOWS = [udp("h1", "h3", "250Mbps")] * 8
GRAY = {"link": ["leaf1", "spine1"], "rate": 0.02}
HOLE = {"switch": "spine1", "dst": "h3"}


def detail(tables):
    (text,) = tables["findings"]["detail"].to_pylist()
    return text


def test_the_demo_names_its_three_troubles_once_each():
    demo = yaml.safe_load((Path(__file__).parents[2] / "topologies/demo.yaml").read_text())
    keys = {key: demo[key] for key in ("duration", "buffer", "traffic", "faults")}
    tables = run(topology={"fat_tree": {"k": 4, "rate": "100Gbps", "delay": "1us"}}, **keys)
    assert_exact(tables)
    gray, hole, incast = tables["findings"].to_pylist()
    assert (gray["kind"], gray["place"]) == ("random", "agg1->core1")
    assert (hole["kind"], hole["place"]) == ("blackhole", "agg3")
    assert "an incast of 15 senders to h12" in incast["detail"]


@pytest.mark.parametrize("host_meters", [False, True])
def test_a_hosts_link_is_covered_only_by_its_own_meters(host_meters):
    tables = run(
        {"host_meters": host_meters},
        duration="5ms",
        traffic=[udp("h1", "h3", "2Gbps"), udp("h3", "h1", "2Gbps")],
        faults=[{"random_drop": {"link": ["h1", "leaf1"], "rate": 0.02}}],
    )
    ends = {("h1", "leaf1"), ("leaf1", "h1")}
    assert set(rows(tables["true_losses"], "upstream", "downstream")) == ends
    coverage = rows(tables["loss_coverage"], "upstream", "downstream", "coverage")
    assert {(*link, "full" if host_meters else "none") for link in ends} <= set(coverage)
    assert coverage.total() == 2 * (6 + 3 * 2)
    if host_meters:
        assert_exact(tables)
        assert findings(tables) == [("random", "h1->leaf1")]
    else:
        assert len(tables["losses"]) == 0


def assert_same_packets(tables):
    assert len(tables["gaps"]) == 0
    columns = (*FLOW, "ip_id", "cause")
    assert rows(tables["losses"], *columns) == rows(tables["true_losses"], *columns) != {}


@pytest.mark.parametrize(
    ("settings", "fault", "finding"),
    [
        ({"black_boxes": ["spine1"]}, {"blackhole": HOLE}, ("blackhole", "spine1")),
        (
            {"black_boxes": ["spine1"]},
            {"random_drop": {"link": ["spine1", "leaf2"], "rate": 0.01}},
            ("random", "spine1"),
        ),
        (
            {"black_boxes": ["leaf2"], "host_meters": True},
            {"blackhole": {"switch": "leaf2", "dst": "h3"}},
            ("blackhole", "leaf2"),
        ),
    ],
)
def test_a_black_boxs_losses_are_named_and_judged_by_their_pattern(settings, fault, finding):
    traffic = [udp("h1", "h3", "1Gbps"), udp("h1", "h5", "1Gbps"), udp("h6", "h3", "1Gbps")]
    tables = run(
        settings, topology=ONE_SPINE, buffer="1MB", duration="25ms", traffic=traffic, faults=[fault]
    )
    assert_same_packets(tables)
    assert findings(tables) == [finding]
    assert {link[1] for link in rows(tables["losses"], "upstream", "downstream")} == {finding[1]}


def test_packets_that_wait_in_a_black_box_are_not_lost_and_those_it_drops_are_congestion():
    traffic = [udp(src, "h5", "8Gbps", stop="6ms") for src in ("h1", "h3")]
    keys = {"topology": ONE_SPINE, "traffic": traffic}
    assert len(run({"black_boxes": ["spine1"], "epoch": "1ms"}, **keys)["losses"]) == 0
    assert_same_packets(run({"black_boxes": ["spine1"], "epoch": "1ms"}, buffer="2MB", **keys))


def test_a_loop_is_one_finding_that_names_its_switches():
    tables = run(
        topology=ONE_SPINE,
        duration="3ms",
        traffic=[udp("h1", "h5", "100Mbps"), udp("h3", "h5", "100Mbps"), udp("h1", "h3", "1Gbps")],
        faults=[
            {"loop": {"switches": ["leaf2", "spine1"], "dst": "h5", "at": "1ms", "until": "2ms"}}
        ],
    )
    assert_exact(tables)
    assert [kind for kind, _ in findings(tables)] == ["loop"]
    assert "packets for h5 (10.0.3.1) loop through leaf2 and spine1" in detail(tables)
    assert tables["losses"]["time_ns"][-1].as_py() < 2_010_000


@pytest.mark.parametrize(
    ("switch", "flip", "suspect"),
    [
        (
            "leaf1",
            {"rule": 1, "field": "dst", "bit": 9},
            "bit 9 of dst in rule 1 (deny dst 10.0.3.1",
        ),
        ("spine1", {"rule": 1, "field": "dst", "bit": 9}, "bit 9 of dst in rule 1"),
        ("leaf1", {"rule": 2, "field": "action"}, "a flipped bit in rule 2 (permit"),
    ],
)
def test_a_flipped_bit_is_traced_to_its_rule_while_intended_drops_stay_out(switch, flip, suspect):
    tables = run(
        topology=ONE_SPINE,
        duration="3ms",
        acl=[{"deny": {"dst": "h5"}}, {"permit": {"dst": "h3"}}, {"deny": {"dst": "h4"}}],
        traffic=[udp("h3", "h1", "1Gbps"), udp("h1", "h3", "1Gbps"), udp("h1", "h4", "1Gbps")],
        faults=[{"flipped_bit": {"switch": switch, **flip, "at": "1ms", "until": "2ms"}}],
    )
    assert_exact(tables)
    assert findings(tables) == [("blackhole", switch)]
    assert suspect in detail(tables)
    assert (switch, "acl_unintended", len(tables["losses"])) in rows(
        tables["drops"], "switch", "reason", "packets"
    )


def test_a_plain_black_hole_is_not_blamed_on_a_rule_one_bit_away():
    keys = {"acl": [{"deny": {"dst": "10.0.2.0"}}], "faults": [{"blackhole": HOLE}]}
    assert "ACL" not in detail(run(duration="1ms", traffic=EIGHT_FLOWS, **keys))


@pytest.mark.parametrize(("kind", "fault"), [("random_drop", GRAY), ("blackhole", HOLE)])
def test_traffic_avoids_a_fault_until_probes_show_that_it_has_gone(kind, fault):
    tables = run(
        {"mitigate": True, "epoch": "2ms"},
        duration="50ms",
        buffer="40KB",
        traffic=EIGHT_FLOWS,
        faults=[{kind: {**fault, "until": "20ms"}}, {kind: {**fault, "at": "40ms"}}],
    )
    assert_exact(tables)
    first, second = tables["detours"].to_pylist()
    assert first["time_ns"] < 5e6
    assert first["failed_probes"] == 1
    assert 20e6 < first["until_ns"] < 35e6
    assert second["until_ns"] is None  # and it shows that traffic had come back
    times = tables["true_losses"]["time_ns"].to_pylist()
    assert not [time for time in times if first["time_ns"] + 1e6 < time < 40e6]
    assert "Routed around at" in detail(tables)
    flows = tables["flows"].to_pylist()
    assert sum(flow["sent_packets"] - flow["delivered_packets"] for flow in flows) == len(times)


def test_the_only_way_is_not_taken_out_of_use():
    keys = {"traffic": EIGHT_FLOWS, "faults": [{"random_drop": GRAY}]}
    tables = run({"mitigate": True, "epoch": "2ms"}, topology=ONE_SPINE, duration="8ms", **keys)
    assert_exact(tables)
    assert len(tables["detours"]) == 0
    assert "There is no way around it" in detail(tables)


@pytest.mark.parametrize("transport", ["dcqcn", {"kind": "dcqcn", "ack_priority": True}])
def test_a_packet_that_pfc_holds_or_another_overtakes_is_not_lost(transport):
    tables = run(
        {"epoch": "100us"},
        topology=leaf_spine(leaves=5, spines=1),
        transport=transport,
        pfc=True,
        buffer="200KB",
        control_latency="1us",
        traffic=[
            {"incast": {"senders": 9, "size": "300KB", "dst": "h1"}},
            {"flow": {"src": "h1", "dst": "h3", "size": "1MB"}},
        ],
        faults=[{"random_drop": {**GRAY, "rate": 0.002}}],
    )
    assert_exact(tables)
    assert set(rows(tables["losses"], "cause")) == {("random",)}


def test_a_switch_that_was_down_is_one_black_hole():
    fault = {"switch_down": {"switch": "spine1", "at": "2ms", "until": "6ms"}}
    tables = run(
        duration="12ms", traffic=[*EIGHT_FLOWS, *[udp("h5", "h1", "250Mbps")] * 8], faults=[fault]
    )
    assert len(set(rows(tables["losses"], *PACKET[:2]))) > 1
    assert findings(tables) == [
        (kind, "spine1") for kind in ("blackhole", "switch_down", "switch_up")
    ]


CROSSING = [
    udp(f"h{src}", f"h{(src + n) % 6 + 1}", "150Mbps") for src in range(1, 7) for n in (1, 2)
]
OUTAGE = {"at": "2ms", "until": "6ms"}


@pytest.mark.parametrize(
    ("host_meters", "topology", "fault", "place"),
    [
        (False, leaf_spine(), {"switch_down": {"switch": "leaf2", **OUTAGE}}, "leaf2"),
        (True, leaf_spine(), {"switch_down": {"switch": "leaf2", **OUTAGE}}, "leaf2"),
        (False, ONE_SPINE, {"switch_down": {"switch": "spine1", **OUTAGE}}, "spine1"),
        (True, leaf_spine(), {"link_down": {"link": ["h1", "leaf1"], **OUTAGE}}, "h1->leaf1"),
        (False, ONE_SPINE, {"link_down": {"link": ["leaf1", "spine1"], **OUTAGE}}, "leaf1->spine1"),
    ],
)
def test_switches_that_an_outage_left_without_a_route_are_not_blamed(
    host_meters, topology, fault, place
):
    keys = {"topology": topology, "duration": "9ms", "traffic": CROSSING, "faults": [fault]}
    tables = run({"host_meters": host_meters}, **keys)
    assert list(rows(tables["incidents"], "kind", "place", "packets").elements()) == [
        ("blackhole", place, len(tables["losses"]))
    ]


def test_an_outage_does_not_excuse_a_black_hole_for_hosts_that_can_be_reached():
    faults = [
        {"switch_down": {"switch": "leaf2", **OUTAGE}},
        {"blackhole": {"switch": "leaf1", "dst": "h5", "at": "4ms", "until": "5ms"}},
    ]
    tables = run(duration="9ms", traffic=CROSSING, faults=faults)
    assert set(rows(tables["incidents"], "place")) == {("leaf1",), ("leaf2",)}
    assert any(
        text.startswith("leaf1 is a black hole for h5 (10.0.3.1) from")
        for text in tables["findings"]["detail"].to_pylist()
    )


def looping(**settings):
    loop = {"loop": {"switches": ["spine1", "leaf1"], "dst": "h5", "until": "6ms"}}
    traffic = [udp("h1", "h5", "60Mbps")] * 8
    tables = run(settings, duration="9ms", traffic=traffic, faults=[loop])
    assert [kind for kind, _ in findings(tables)] == ["loop"]
    assert "loop through leaf1 and spine1 until" in detail(tables)
    return tables


def test_a_loop_is_not_blamed_on_a_switch_that_its_last_packets_escaped_to():
    assert ("leaf3",) in rows(looping(host_meters=True)["true_losses"], "downstream")


def test_packets_whose_ttl_ran_out_in_a_black_box_are_a_loop():
    assert_same_packets(looping(black_boxes=["spine1"]))


def test_a_light_user_of_a_black_boxs_full_queue_does_not_make_it_a_gray_link():
    traffic = [udp("h1", "h5", "10Gbps"), udp("h3", "h5", "1Gbps")]
    keys = {"topology": ONE_SPINE, "buffer": "100KB", "duration": "5ms", "traffic": traffic}
    tables = run({"black_boxes": ["spine1"]}, **keys)
    assert {kind for kind, _ in findings(tables)} == {"congestion"}


def test_a_gray_link_is_used_again_if_the_only_other_way_is_a_black_hole():
    faults = [{"random_drop": GRAY}, {"blackhole": {**HOLE, "switch": "spine2", "at": "4ms"}}]
    settings = {"mitigate": True, "epoch": "2ms"}
    tables = run(settings, duration="14ms", buffer="40KB", traffic=EIGHT_FLOWS, faults=faults)
    assert_exact(tables)
    late = {row["cause"] for row in tables["losses"].to_pylist() if row["time_ns"] > 8e6}
    assert late == {"random"}


def radar(**settings):
    return {"features": {"loss_radar": settings}}


def flip(**keys):
    fault = {"flipped_bit": {"switch": "leaf1", "rule": 1, "field": "dst", **keys}}
    return {"acl": [{"deny": {"dst": "10.0.2.0/24"}}], "faults": [fault]}


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        (radar(black_boxes=["spin1"]), "did you mean 'spine1'"),
        (radar(black_boxes=["leaf1"]), "add `host_meters: true`"),
        (radar(black_boxes=["spine1"]) | {"pfc": True}, "paused in a black box"),
        (flip(rule=2), "`acl` has 1"),
        (flip(bit=7), "only bits 8 to 31"),
        (flip(field="proto"), "has no proto"),
        ({"faults": [{"loop": {"switches": ["leaf1", "leaf2"], "dst": "h5"}}]}, "no link to leaf2"),
        ({"faults": [{"loop": {"switches": ["leaf1", "leaf1"], "dst": "h5"}}]}, "twice"),
    ],
)
def test_what_cannot_work_is_refused(keys, message):
    with pytest.raises(BadInputError, match=message):
        scenario_from({"topology": leaf_spine(), "duration": "1ms", **keys}, "bad.yaml")


def test_a_finding_is_there_while_the_fault_lasts(monkeypatch):
    async def finish_after_a_look(controller):
        seen.extend(controller.tables()["findings"]["detail"].to_pylist())
        await finish(controller)

    seen, finish = [], Controller.finish
    monkeypatch.setattr(Controller, "finish", finish_after_a_look)
    tables = run(
        {"epoch": "2ms"}, duration="5ms", traffic=EIGHT_FLOWS, faults=[{"blackhole": HOLE}]
    )
    (early,), final = seen, detail(tables)
    assert early != final
    assert early.split(":")[0] == final.split(":")[0]
    assert "spine1 is a black hole for h3 (10.0.2.1) since " in early


def test_a_port_that_is_paused_for_good_leaves_a_gap_and_no_false_loss(monkeypatch):
    async def never_drains(connection):
        return {(port, 0): (0, 1000) for port in range(8)}

    monkeypatch.setattr(SimulatedConnection, "read_backlogs", never_drains)
    traffic = [udp(src, "h2", "10Gbps") for src in ("h1", "h3")]
    tables = run(topology=ONE_SPINE, duration="1ms", buffer="100KB", traffic=traffic)
    assert len(tables["losses"]) == 0
    assert list(rows(tables["gaps"], "place", "reason")) == [("leaf1->h2", "queued")]


def test_the_manuals_example_runs():
    manual = Path(__file__).parents[2] / "docs" / "loss-radar.md"
    outcome = doctest.testfile(str(manual), module_relative=False)
    assert (outcome.failed, outcome.attempted > 0) == (0, True)

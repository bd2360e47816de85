"""The load balancers, priorities and queries on the fabric's own program, in virtual time."""

import shutil
from pathlib import Path
from unittest.mock import Mock

import numpy as np
import pytest

from p4fabric.build import compile_v1model
from p4fabric_lab.inputs.scenario import load_scenario
from p4fabric_lab.reproductions import building_blocks
from p4fabric_lab.targets import load_target
from support.programs import LIBRARY
from support.radar_runs import assert_exact, flow, leaf_spine, rows, simulate, udp

EXAMPLE = Path(__file__).parents[2] / "examples" / "flowlets"
EXACT_CONGA = Path(building_blocks.__file__).with_name("exact_conga")
TWO_LEAVES = leaf_spine(leaves=2)
FAT_TREE = {"fat_tree": {"k": 4, "rate": "10Gbps", "delay": "1us"}}
STAR = {"star": {"hosts": 6, "rate": "10Gbps", "delay": "1us"}}
PAIRS = [("h1", "h3"), ("h4", "h2")]
SLOW_SPINE = {"degraded_link": {"link": ["spine1", "leaf2"], "rate": "1Gbps"}}


def balanced(load_balancer, **scenario):
    features = {"load_balancer": load_balancer, **scenario.pop("features", {})}
    return simulate(features=features, **{"topology": TWO_LEAVES, "transport": "reno", **scenario})


def goodput_gbps(tables):
    flows = tables["flows"]
    return 8 * sum(flows["size_bytes"].to_pylist()) / max(flows["fct_ns"].to_pylist())


def share_over(link, load_balancer, src, dst, flows=1, **scenario):
    """Of a stream's packets. The link tells by losing them, from after routing has settled."""
    stream = udp(src, dst, f"{4000 // flows}Mbps", start="3ms", stop="3700us")
    spy = {"random_drop": {"link": link, "rate": 1, "at": "3ms"}}
    faults = [spy, *scenario.pop("faults", [])]
    tables = balanced(load_balancer, traffic=[stream] * flows, faults=faults, **scenario)
    return len(tables["true_losses"]) / sum(tables["flows"]["sent_packets"].to_pylist())


@pytest.mark.parametrize(
    ("load_balancer", "flows", "share"),
    [
        ("ecmp", 400, 1 / 2),
        ("wcmp", 400, 1 / 3),
        ("scatter", 1, 1 / 2),
        ({"kind": "scatter", "weighted": True}, 1, 1 / 3),
        ({"kind": "flowlet", "weighted": True, "gap": "1us"}, 1, 1 / 3),
    ],
)
def test_weights_send_a_third_to_a_switch_that_lost_one_of_two_cores(load_balancer, flows, share):
    down = [{"link_down": {"link": ["agg1", "core1"]}}]
    found = share_over(
        ["edge1", "agg1"], load_balancer, "h1", "h16", flows, topology=FAT_TREE, faults=down
    )
    assert found == pytest.approx(share, abs=0.075)  # three standard deviations


@pytest.mark.parametrize("kind", ["flowlet", "conga"])
def test_a_flow_that_never_pauses_for_the_gap_keeps_to_one_path(kind):
    assert share_over(["leaf1", "spine1"], kind, "h1", "h3") in (0, 1)


def test_conga_keeps_new_flows_off_a_path_that_is_busy_at_its_far_end():
    """Leaf3 can reach leaf2 only by spine1, and fills that link. Leaf1 cannot see that itself."""
    small = [flow("h1", "h3", "10KB", start=f"{4000 + 50 * n}us") for n in range(60)]
    scenario = {
        "topology": leaf_spine(),
        "traffic": [
            *small,
            *(udp(h, "h4", "6Gbps", start="3ms", stop="7ms") for h in ("h5", "h6")),
        ],
        "faults": [{"link_down": {"link": ["leaf3", "spine2"]}}],
    }

    def delayed(kind):
        times_ns = filter(None, balanced(kind, **scenario)["flows"]["fct_ns"].to_pylist())
        return sum(time_ns > 100_000 for time_ns in times_ns)

    assert delayed("ecmp") >= 20
    assert delayed("conga") <= 3


@pytest.mark.parametrize("kind", ["flowlet", "conga", "scatter", "detail"])
def test_nothing_is_lost_once_routing_has_left_a_dead_link(kind):
    traffic = [flow(*ends, "30KB", start=f"{3 + n}ms") for n in range(4) for ends in PAIRS]
    down = [{"link_down": {"link": ["spine1", "leaf2"]}}]
    assert len(balanced(kind, traffic=traffic, faults=down)["true_losses"]) == 0


def test_detail_fills_the_good_path_where_scatter_is_held_to_twice_the_degraded_one():
    scenario = {"pfc": {"threshold": 0.002}, "traffic": [flow("h1", "h3", "20MB")]}
    assert goodput_gbps(balanced("scatter", faults=[SLOW_SPINE], **scenario)) < 2
    assert goodput_gbps(balanced("detail", faults=[SLOW_SPINE], **scenario)) > 8


def test_a_degraded_link_has_its_rate_back_after_the_fault():
    fault = {"degraded_link": {"link": ["s1", "h2"], "rate": "1Gbps", "until": "20ms"}}
    traffic = [flow("h1", "h2", "1MB"), flow("h1", "h2", "1MB", start="20ms")]
    flows = simulate(topology=STAR, transport="reno", traffic=traffic, faults=[fault])["flows"]
    wire_bits = 8e6 * 1514 / 1460
    assert flows["fct_ns"].to_pylist() == pytest.approx([wire_bits, wire_bits / 10], rel=0.04)


@pytest.mark.parametrize("transport", [{"kind": "reno"}, {"kind": "dctcp", "recovery": "irn"}])
def test_under_scatter_a_sender_by_default_repeats_nothing_that_was_only_overtaken(transport):
    def repeats(**keys):
        fault = {"degraded_link": {"link": ["spine1", "leaf2"], "rate": "4Gbps"}}
        scenario = {"traffic": [flow("h1", "h3", "1MB")], "faults": [fault]}
        [row] = balanced("scatter", transport=transport | keys, **scenario)["flows"].to_pylist()
        assert row["delivered_bytes"] == 10**6
        return row["sent_packets"] - row["delivered_packets"]

    assert repeats() == 0 < repeats(fast_retransmit=True)


@pytest.mark.parametrize("kind", ["scatter", "detail", "conga"])
def test_loss_radar_names_every_lost_packet_whatever_path_each_takes(kind):
    tables = balanced(
        kind,
        features={"loss_radar": {}},
        buffer="200KB",
        traffic=[flow(src, "h3", "1MB") for src in ("h1", "h2", "h4")]
        + [udp("h1", "h4", "2Gbps")] * 4,
        faults=[SLOW_SPINE, {"random_drop": {"link": ["leaf1", "spine2"], "rate": 0.02}}],
        duration="10ms",
    )
    assert_exact(tables, causes=False)
    assert {"congestion", "random"} <= set(tables["losses"]["cause"].to_pylist())


def test_a_high_priority_flow_passes_queues_and_pauses_at_its_host_and_its_switch():
    traffic = [flow(f"h{n}", "h1", "3MB") for n in range(2, 7)]
    traffic.append(flow("h2", "h1", "100KB", start="2ms", priority="high"))
    tables = simulate(topology=STAR, transport="reno", pfc=True, buffer="500KB", traffic=traffic)
    assert set(rows(tables["pauses"], "priority")) == {("low",)}
    assert tables["flows"]["fct_ns"][-1].as_py() < 1.3 * 80_000  # 100 KB at the line's rate


def test_pfc_loses_nothing_with_both_priorities_paused():
    traffic = [flow(f"h{n}", "h1", "1MB", priority=p) for n in range(2, 7) for p in ("low", "high")]
    tables = simulate(topology=STAR, transport="reno", pfc=True, buffer="300KB", traffic=traffic)
    assert set(rows(tables["pauses"], "priority")) == {("low",), ("high",)}
    assert len(tables["true_losses"]) == tables["flows"]["fct_ns"].null_count == 0


QUERIES = {"per_second": 1000, "size": "1KB", "clients": "h1", "stop": "3ms"}


def test_each_flow_of_a_sequence_starts_as_the_one_before_it_arrives():
    traffic = [{"request_response": {**QUERIES, "sequence": 2}}]
    tables = simulate(topology=STAR, transport={"kind": "dctcp"}, traffic=traffic)
    starts_ns = np.reshape(tables["flows"]["start_ns"].to_numpy(), (-1, 4))
    # Two links of 1 us and 0.8 ns a byte, with 58 bytes of headers, after an ACK of 62. RoCE pads.
    request_ns, response_ns = (2000 + 1.6 * (size + 58) for size in (12, 1000))
    assert len(starts_ns) > 0
    for waits_ns in np.diff(starts_ns):
        assert waits_ns == pytest.approx([request_ns, response_ns + 50, request_ns + 50], abs=1)


def test_a_request_that_never_arrives_ends_the_run_with_its_response_unfinished():
    traffic = [{"request_response": {**QUERIES, "servers": "h2"}}]
    faults = [{"blackhole": {"switch": "s1", "dst": "h2"}}]
    flows = simulate(topology=STAR, traffic=traffic, faults=faults)["flows"]
    assert flows["fct_ns"].null_count == len(flows) > 0


def test_the_example_carries_its_traffic():
    experiment = load_scenario(str(EXAMPLE / "scenario.yaml")).experiment
    tables = load_target("sim").run(experiment, Mock()).tables
    assert len(tables["true_losses"]) == tables["flows"]["fct_ns"].null_count == 0


@pytest.mark.skipif(not shutil.which("p4c-bm2-ss"), reason="needs p4c-bm2-ss on PATH")
@pytest.mark.parametrize(
    "folder",
    [EXAMPLE, EXAMPLE.with_name("census"), *map(EXACT_CONGA.with_name, ("exact_conga", "trials"))],
)
def test_a_committed_p4info_is_what_p4c_makes_of_its_program(folder):
    compiled = compile_v1model(folder, f"{folder.name}.p4", library=LIBRARY)
    assert compiled.p4info == (folder / f"{folder.name}.p4info.txtpb").read_text()

"""The transports and PFC on the fabric's own program, in virtual time."""

from dataclasses import replace
from unittest.mock import Mock

import numpy as np
import pytest
from scapy.utils import RawPcapReader

from p4fabric_lab.inputs.scenario import scenario_from
from p4fabric_lab.targets import load_target
from support.radar_runs import PACKET, leaf_spine, rows, simulate, udp

KINDS = ["hpcc", "powertcp", "dcqcn", "dcqcn+win", "timely", "timely+win", "dctcp", "reno"]
TCP_DCTCP = {"kind": "dctcp", "framing": "tcp"}


def star(hosts, rate="100Gbps", delay="1us"):
    return {"star": {"hosts": hosts, "rate": rate, "delay": delay}}


def flows_to_h1(count, senders, size):
    return [
        {"flow": {"src": f"h{2 + n % senders}", "dst": "h1", "size": size}} for n in range(count)
    ]


def joined(*paths, rate="100Gbps"):
    """Each path is node names, separated by spaces."""
    ends = [pair for path in paths for pair in zip(path.split(), path.split()[1:], strict=False)]
    nodes = dict.fromkeys(node for pair in ends for node in pair)
    return {
        "hosts": [node for node in nodes if node.startswith("h")],
        "switches": [node for node in nodes if node.startswith("s")],
        "links": [{"ends": pair, "rate": rate, "delay": "1us"} for pair in ends],
    }


def settled(duration_ns, senders, **scenario):
    """The queue towards h1, and each flow's bits a second, over the second half of a run."""
    tables = simulate(
        duration=f"{duration_ns}ns",
        record=["queues", "throughput"],
        queue_interval=f"{duration_ns // 1000}ns",
        traffic=flows_to_h1(senders, senders, "100GB"),
        **scenario,
    )
    queues, gains = (
        {column: np.array(values) for column, values in tables[name].to_pydict().items()}
        for name in ("queues", "throughput")
    )
    is_late = gains["time_ns"] >= duration_ns // 2
    delivered = np.bincount(gains["flow_id"][is_late], gains["bytes"][is_late])
    queue = queues["bytes"][(queues["peer"] == "h1") & (queues["time_ns"] >= duration_ns // 2)]
    return queue, delivered * 16e9 / duration_ns


def jain(rates):
    return rates.sum() ** 2 / (len(rates) * (rates**2).sum())


@pytest.mark.parametrize("increase", ["50B", "80B", "150B"])
def test_sixteen_hpcc_flows_share_a_link_near_its_target_with_under_4_kb_queued(increase):
    transport = {"kind": "hpcc", "additive_increase": increase}
    queue, rates = settled(10**7, 16, topology=star(17), transport=transport)
    assert np.percentile(queue, 95) < 4000
    # The equilibrium is above eta by the sum of the increases, as a share of 52 KB.
    assert 0.94 < rates.sum() * 1.068 / 1e11 < 0.985
    assert jain(rates) > 0.99


@pytest.mark.parametrize("rate_bps", [10**5, 10**10, 4 * 10**10, 8 * 10**11])
def test_hpcc_holds_its_target_at_any_rate_over_eight_hops(rate_bps):
    path = " ".join(f"s{n}" for n in range(1, 9))
    topology = joined(f"h2 {path} h1", "h3 s1", rate=f"{rate_bps}bps")
    queue, rates = settled(max(2 * 10**6, 4000 * 8 * 10**12 // rate_bps), 2, topology=topology)
    assert rates.sum() * 1.124 == pytest.approx(0.95 * rate_bps, rel=0.03)
    assert queue.max() < 5000


def test_flows_elsewhere_do_not_change_how_hpcc_shares_a_link():
    elsewhere = [{"flow": {"src": "h4", "dst": "h5", "size": "1KB"}}] * 50
    alone, among_others = (
        simulate(topology=star(5), traffic=flows_to_h1(2, 2, "1MB") + others)["flows"]["fct_ns"][:2]
        for others in ([], elsewhere)
    )
    assert alone == among_others


def test_dctcp_keeps_the_queue_at_its_threshold_where_reno_fills_the_buffer():
    scenario = {"topology": star(3, "10Gbps", "10us"), "buffer": "1MB"}
    queue, rates = settled(5 * 10**7, 2, transport=TCP_DCTCP, **scenario)
    assert 15_000 < np.median(queue) < queue.max() < 30_000 + 4 * 1514
    assert rates.sum() == pytest.approx(1e10 * 1460 / 1514, rel=0.01)
    assert np.median(settled(5 * 10**7, 2, transport="reno", **scenario)[0]) > 250_000


def test_powertcp_fills_the_link_and_queues_the_sum_of_its_increases():
    transport = {"kind": "powertcp", "additive_increase": "4KB"}
    queue, rates = settled(4 * 10**6, 4, topology=star(5), transport=transport)
    assert rates.sum() * 1.068 > 99e9
    assert np.median(queue) == pytest.approx(4 * 4000, rel=0.3)


@pytest.mark.parametrize("transport", [*KINDS, TCP_DCTCP], ids=str)
def test_pfc_loses_nothing_of_a_thousand_flow_incast(transport):
    scenario = {
        "topology": leaf_spine("100Gbps", leaves=6),
        "buffer": "400KB",
        "transport": transport,
        "traffic": flows_to_h1(1000, 11, "20KB"),
    }
    tables = simulate(pfc=True, **scenario)
    flows = tables["flows"]
    assert len(tables["true_losses"]) == flows["fct_ns"].null_count == len(tables["findings"]) == 0
    assert flows["sent_packets"] == flows["delivered_packets"]
    assert {"h12", "spine1"} <= set(tables["pauses"]["node"].to_pylist())


def test_too_little_headroom_loses_packets():
    traffic = flows_to_h1(4, 4, "1MB")
    pfc = {"headroom": "5KB"}
    tables = simulate(
        topology=star(5), buffer="300KB", transport="timely", pfc=pfc, traffic=traffic
    )
    assert set(tables["true_losses"]["cause"].to_pylist()) == {"congestion"}


def test_four_senders_at_line_rate_are_each_paused_for_three_quarters_of_the_time():
    traffic = [udp(f"h{n}", "h1", "100Gbps", stop="2ms") for n in range(2, 6)]
    pauses = simulate(topology=star(5), buffer="300KB", pfc=True, traffic=traffic)["pauses"]
    paused_ns = pauses.group_by("node").aggregate([("duration_ns", "sum")])["duration_ns_sum"]
    assert paused_ns.to_pylist() == pytest.approx([1.5e6] * 4, rel=0.02)


@pytest.mark.parametrize(("senders", "deadlocks"), [(5, ["s1->s2->s3->s4->s5->s1"]), (4, [])])
def test_flows_that_close_a_ring_deadlock_and_one_fewer_do_not(senders, deadlocks):
    topology = joined("s1 s2 s3 s4 s5 s1", *(f"h{n} s{n}" for n in range(1, 6)))
    traffic = [
        {"flow": {"src": f"h{n + 1}", "dst": f"h{(n + 2) % 5 + 1}", "size": "20MB"}}
        for n in range(senders)
    ]
    tables = simulate(
        topology=topology, buffer="500KB", pfc=True, transport="dcqcn", traffic=traffic
    )
    assert list(rows(tables["findings"], "kind", "place")) == [("deadlock", p) for p in deadlocks]
    assert tables["flows"]["fct_ns"].null_count == 5 * len(deadlocks)


def test_acks_with_priority_pass_a_queue_on_their_way_back():
    traffic = [
        *(udp(sender, "h1", "100Gbps", stop="100us") for sender in ("h2", "h3")),
        {"flow": {"src": "h1", "dst": "h4", "size": "1KB", "start": "50us"}},
    ]
    times_ns = [
        simulate(topology=star(4), transport={"ack_priority": on}, traffic=traffic)["flows"][
            "fct_ns"
        ]
        for on in (False, True)
    ]
    assert times_ns[0][2].as_py() > 50_000 > 5000 > times_ns[1][2].as_py()


def test_loss_radar_names_each_lost_tcp_segment_and_ack():
    tables = simulate(
        transport=TCP_DCTCP,
        features={"loss_radar": {}},
        traffic=[
            {"flow": {"src": f"h{n}", "dst": "h1", "size": "300KB"}} for n in (3, 4, 5, 6) * 3
        ],
        faults=[{"random_drop": {"link": ["leaf1", "spine1"], "rate": 0.02}}],
    )
    assert rows(tables["losses"], *PACKET) == rows(tables["true_losses"], *PACKET)
    assert 5002 in tables["losses"]["src_port"].to_pylist()
    assert 5002 in tables["losses"]["dst_port"].to_pylist()


def test_the_share_of_marks_rises_from_kmin_to_pmax_and_is_all_from_kmax(tmp_path):
    """Two senders that cannot slow down add a packet, of 14 cells, for each one that leaves."""
    ecn = {"kmin": f"{1120 * 1000}B", "kmax": f"{1120 * 5000}B", "pmax": 0.5}
    transport = {"kind": "dcqcn", "min_rate": "100Gbps", "ecn": ecn}
    scenario = {"topology": star(3), "transport": transport, "traffic": flows_to_h1(2, 2, "6MB")}
    experiment = scenario_from(scenario, "marks").experiment
    load_target("sim").run(replace(experiment, pcap_folder=tmp_path), Mock())
    with RawPcapReader(str(tmp_path / "s1_to_h1.pcap")) as capture:
        marks = np.array([frame[15] & 3 == 3 for frame, _ in capture])
    shares = marks[:6000].reshape(6, 1000).mean(axis=1)
    assert shares == pytest.approx([0, 1 / 16, 3 / 16, 5 / 16, 7 / 16, 1], abs=0.035)


@pytest.mark.parametrize("kind", ["hpcc", "powertcp", "dcqcn+win"])
def test_senders_that_go_back_in_step_into_a_tiny_buffer_still_finish(kind):
    tables = simulate(
        topology=star(9),
        buffer="4KB",
        transport=kind,
        duration="100ms",
        end_early=True,
        traffic=flows_to_h1(8, 8, "100KB"),
    )
    assert tables["flows"]["delivered_bytes"].to_pylist() == [100_000] * 8


def test_paced_dctcp_keeps_the_link_busy_through_an_incast_of_many_slow_flows():
    """Their headers add 6% to the 32 ms that the bytes take."""
    traffic = [{"incast": {"senders": 200, "size": "20KB"}}]
    flows = simulate(topology=star(201, "1Gbps"), transport="dctcp", traffic=traffic)["flows"]
    assert max(flows["fct_ns"].to_pylist()) < 1.2 * 32e6

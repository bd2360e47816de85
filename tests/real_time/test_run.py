"""One run, as a user starts it, must tell the same story on every target."""

import json
import shutil
from collections import Counter

import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest
from scapy.layers.inet import IP, UDP
from scapy.utils import rdpcap

from p4fabric.layers.loss_radar import LossTag
from support.command import P4FABRIC, output_of, write_scenario
from support.emulation import BMV2, LIVE
from support.radar_runs import PACKET, leaf_spine, rows, udp

IS_H1S = (pc.field("src_ip") == "10.0.1.1") & (pc.field("dst_port") == 5001)


@pytest.fixture(scope="module", params=["sim", LIVE, BMV2])
def result(request, tmp_path_factory):
    """A gray link, a black hole and an overloaded port, at a thousandth of their speed."""
    folder = tmp_path_factory.mktemp(request.param)
    scenario = {
        "topology": leaf_spine("2Gbps", leaves=3, spines=1),
        "duration": "1500us",
        "slowdown": 1000,
        "buffer": "40KB",
        "features": {"loss_radar": {}, "flow_radar": {}},
        "record": ["queues"],
        "traffic": [
            udp("h1", "h3", "1.5Gbps"),
            udp("h4", "h3", "1.5Gbps"),
            udp("h2", "h5", "100Mbps"),
            {"flow": {"src": "h6", "dst": "h1", "size": "20KB"}},
        ],
        "faults": [
            {"random_drop": {"link": ["leaf1", "spine1"], "rate": "10%", "one_way": True}},
            {"blackhole": {"switch": "leaf3", "dst": "h5"}},
        ],
    }
    out = folder / "out"
    path = write_scenario(folder, scenario)
    output_of(P4FABRIC, "run", path, "--target", request.param, "--out", out, "--pcap")
    return out


def table(result, name):
    return pq.read_table(result / f"{name}.parquet")


def lag_s(result):
    health = json.loads((result / "summary.json").read_text()).get("emulator")
    return health["lag_ns"] / 1e9 if health else 0


def test_every_lost_packet_is_named_with_its_link(result):
    truth = table(result, "true_losses")
    assert rows(table(result, "losses"), *PACKET) == rows(truth, *PACKET)
    # A switch that the machine holds up may overflow elsewhere too.
    assert set(rows(truth, "upstream", "downstream", "cause")) >= {
        ("leaf1", "spine1", "random"),
        ("spine1", "leaf3", "blackhole"),
        ("leaf2", "h3", "congestion"),
    }


def test_each_datagram_is_delivered_or_truly_lost(result):
    truth = table(result, "true_losses").filter(pc.field("dst_port") == 5001)
    lost = Counter(truth["src_ip"].to_pylist())
    flows = [flow for flow in table(result, "flows").to_pylist() if flow["kind"] == "udp"]
    assert [flow["sent_packets"] for flow in flows] == pytest.approx([270, 270, 18], abs=1)
    for flow in flows:
        assert flow["sent_packets"] - flow["delivered_packets"] == lost[flow["src_ip"]]


def test_a_flows_first_switch_counts_all_that_it_sent(result):
    counts = table(result, "flow_counts")
    assert all(counts["exact"].to_pylist())
    counted = counts.filter(IS_H1S & (pc.field("switch") == "leaf1"))["packets"]
    sent = table(result, "flows").filter(IS_H1S)["sent_packets"]
    assert pc.sum(counted) == pc.sum(sent)


def test_a_port_sends_at_its_rate_and_queues_the_rest_inside_the_switch(result):
    queues, flows = table(result, "queues"), table(result, "flows")
    backlog = queues.filter(pc.field("peer") == "h3")["bytes"]
    assert pc.max(backlog).as_py() >= 18_000  # half of the buffer, less a packet
    delivered = pc.sum(flows.filter(pc.field("dst") == "h3")["delivered_packets"]).as_py()
    tolerance = 0.2 + lag_s(result) / 1500e-6
    assert delivered == pytest.approx((2e9 * 1500e-6 / 8 + 20_000) / 1042, rel=tolerance)


def test_a_capture_holds_what_a_link_carried_in_the_scenarios_time(result):
    packets = [p for p in rdpcap(str(result / "pcap/leaf1_to_spine1.pcap")) if IP in p]
    stream = [p for p in packets if p[IP].src == "10.0.1.1" and p[UDP].dport == 5001]
    assert all(LossTag in p for p in packets)
    # All but those that leaf1 dropped itself, which takes a hold-up of the machine.
    lost = table(result, "true_losses").filter(IS_H1S & (pc.field("cause") != "random"))
    unsent = lost.filter(pc.field("upstream").isin(["h1", "leaf1"]))["ip_id"].to_pylist()
    [sent] = table(result, "flows").filter(IS_H1S)["sent_packets"].to_pylist()
    assert [p[IP].id for p in stream] == [n for n in range(sent) if n not in unsent]
    assert 1400e-6 < stream[-1].time < 3000e-6 + lag_s(result)


@pytest.mark.skipif(not shutil.which("tshark"), reason="needs tshark")
def test_tshark_reads_a_capture(result):
    read = output_of("tshark", "-r", result / "pcap/h2_to_leaf1.pcap", "-Tfields", "-eip.dst")
    assert Counter(read.split()) == {"10.0.3.1": 18}

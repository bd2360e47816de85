"""The arithmetic of the emulated targets, which needs neither root nor Mininet."""

import json
import re
from collections import Counter
from types import SimpleNamespace

import numpy as np
import pyarrow as pa
import pytest
from scapy.layers.inet import ICMP, IP, TCP, UDP, IPOption_NOP
from scapy.layers.l2 import ARP, Ether

from p4fabric.layers.loss_radar import LossTag
from p4fabric_engine.network.capture import FrameRecord
from p4fabric_lab.benchmarks._switch_speed import highest_rate
from p4fabric_lab.errors import BadInputError
from p4fabric_lab.inputs.scenario import load_scenario
from p4fabric_lab.targets import check_target
from p4fabric_lab.targets.emulation.pace import peak_hops_per_s, too_fast
from p4fabric_lab.targets.emulation.truth.frames import host_frames, identify
from p4fabric_lab.targets.emulation.truth.health import (
    assess,
    drops_table,
    mark_doubtful,
    round_trip_caveat,
)
from p4fabric_lab.targets.emulation.truth.journeys import Journeys
from p4fabric_lab.targets.truth import PACKET, directed_links

TOPOLOGY = {
    "leaf_spine": {"leaves": 2, "spines": 1, "hosts_per_leaf": 2, "rate": "10Gbps", "delay": "1us"}
}


@pytest.fixture
def scenario(tmp_path):
    def load(*traffic, **more):
        path = tmp_path / "s.yaml"
        content = {"topology": TOPOLOGY, "duration": "1ms", "traffic": traffic, **more}
        path.write_text(json.dumps(content))
        return load_scenario(str(path))

    return load


def udp(src, dst, **more):
    """A million frames of 1,042 bytes a second."""
    return {"udp": {"src": src, "dst": dst, "rate": "8.336Gbps", **more}}


def flow(src, dst):
    return {"flow": {"src": src, "dst": dst, "size": "100KB"}}


def test_the_peak_counts_each_switch_of_the_flows_that_overlap(scenario):
    near, far = udp("h1", "h2", stop="500us"), udp("h3", "h1", start="500us")
    assert peak_hops_per_s(scenario(near, far).experiment) == pytest.approx(3e6)
    assert peak_hops_per_s(scenario(near, udp("h3", "h1")).experiment) == pytest.approx(4e6)


def test_an_incast_goes_no_faster_than_its_receiver_and_is_acknowledged(scenario):
    incast = scenario(flow("h1", "h3"), flow("h2", "h3"))
    assert peak_hops_per_s(incast.experiment) == pytest.approx(3 * 2 * 10e9 / (1058 * 8))


@pytest.mark.parametrize("target", ["live", "bmv2"])
def test_a_scenario_that_is_too_fast_is_refused_with_a_slowdown_that_works(scenario, target):
    with pytest.raises(BadInputError, match=r"s\.yaml: traffic: too fast") as refusal:
        check_target(target, scenario(udp("h1", "h3")))
    slowdown = int(re.search(r"slowdown=(\d+)", str(refusal.value))[1])
    assert not too_fast(target, scenario(udp("h1", "h3"), slowdown=slowdown).experiment)
    assert too_fast(target, scenario(udp("h1", "h3"), slowdown=slowdown * 0.8).experiment)


def test_more_switches_than_fit_in_memory_are_refused(scenario, monkeypatch):
    monkeypatch.setattr("os.sysconf", {"SC_PHYS_PAGES": 10**6, "SC_PAGE_SIZE": 1000}.get)
    with pytest.raises(BadInputError, match=r"topology: 3 BMv2 switches need .* has 1 GB"):
        check_target("bmv2", scenario())


def test_pfc_is_refused(scenario):
    with pytest.raises(BadInputError, match="pfc: live has no PFC"):
        check_target("live", scenario(pfc=True))


def test_frames_are_named_through_tags_and_options():
    ip = {"src": "10.0.0.1", "dst": "10.0.0.2"}
    ethernet = Ether(src="02:00:00:00:00:01", dst="02:00:00:00:00:02")
    sent = [
        ethernet / IP(id=7, **ip) / UDP(sport=1, dport=2),
        ethernet / ARP(psrc="10.0.0.1", pdst="10.0.0.2", hwsrc=ethernet.src),
        ethernet / LossTag() / IP(id=8, options=[IPOption_NOP()], **ip) / TCP(sport=3, dport=4),
        ethernet / IP(id=9, ttl=1, **ip) / ICMP(),
        ethernet / IP(id=10, frag=100, proto=17, **ip) / b"no ports",
    ]
    frames = np.zeros(len(sent), FrameRecord.layout().dtype)
    for start, frame in zip(frames["start"], map(bytes, sent), strict=True):
        start[: len(frame)] = list(frame)
    packets = identify(host_frames(frames), np.zeros(1, np.int32), 0)
    assert packets[["ip_id", "proto", "src_port", "dst_port", "expired"]].tolist() == [
        (7, 17, 1, 2, False),
        (8, 6, 3, 4, False),
        (9, 1, 0, 0, True),
        (10, 17, 0, 0, False),
    ]
    assert set(packets[["src_ip", "dst_ip"]].tolist()) == {(0x0A000001, 0x0A000002)}


def test_queues_and_drops_follow_from_what_entered_a_switch_and_what_left(scenario):
    topology = scenario().experiment.topology
    links = [(link.node, link.peer) for link in directed_links(topology)]
    inward, outward = links.index(("h1", "leaf1")), links.index(("leaf1", "h2"))
    # Packets 1 and 2 wait in a queue of two, where 3 finds no room. 4 meets an empty queue and
    # still vanishes, and 5 is lost on its way in.
    came = [(10, inward, 1), (20, inward, 2), (30, inward, 3), (300, inward, 4), (400, inward, 5)]
    events = [*came, (100, outward, 1), (250, outward, 2)]
    crossings = np.zeros(len(events), PACKET)
    crossings["time_ns"], crossings["link"], crossings["ip_id"] = np.transpose(events)
    journeys = Journeys(topology, crossings, np.full(len(events), 1000), crossings["time_ns"] + 5)

    backlog = journeys.backlog_bytes(outward, np.array([14, 15, 50, 100, 250]))
    assert backlog.tolist() == [0, 1000, 2000, 1000, 0]
    gone, met_full = journeys.vanished(crossings[4:5], queue_packets=2, doubtful_links=[])
    assert gone[["ip_id", "link"]].tolist() == [(3, outward), (4, inward)]
    assert met_full.tolist() == [True, False]
    assert not len(journeys.vanished(crossings[4:5], 2, doubtful_links=[inward])[0])
    assert journeys.excess_stays_ns(outward, packet_ns=100).tolist() == [85, 50]


def test_a_finding_is_marked_where_the_emulator_lost_packets(scenario):
    drops = drops_table(Counter({scenario().experiment.topology.uplink("h1"): 1200}))
    findings = pa.table({"place": ["h1->leaf1", "leaf1", "leaf2"], "detail": ["a", "b", "c"]})
    mark = "(doubtful: the emulator itself dropped 1,200 packets here)"
    assert mark_doubtful(findings, drops)["detail"].to_pylist() == [f"{mark} a", f"{mark} b", "c"]


@pytest.mark.parametrize("limit", [2_000, 17_000, 900_000])
def test_the_search_finds_the_highest_rate_within_five_percent(limit):
    assert limit / 1.05 <= highest_rate(lambda rate: rate <= limit) <= limit


def test_lateness_beyond_a_round_trip_is_told_where_flows_wait_for_acks(scenario):
    """Two links of 1 us each way, and a packet and its ACK on each, come to about 5.8 us."""
    reliable = scenario({"flow": {"src": "h1", "dst": "h2", "size": "1MB"}}).experiment
    assert "more than a round trip (5.79" in round_trip_caveat(reliable, lag_ns=7000)
    assert not round_trip_caveat(reliable, lag_ns=5000)
    assert not round_trip_caveat(scenario(udp("h1", "h2")).experiment, lag_ns=10**6)


@pytest.mark.parametrize(("lag_ms", "is_overloaded"), [(150, False), (250, True)])
def test_one_hold_up_as_long_as_a_time_out_is_overload(scenario, lag_ms, is_overloaded):
    """However few of the packets it made late."""
    counts = SimpleNamespace(sent=10_000, late=1, max_lag_ps=lag_ms * 10**9)
    fabric = SimpleNamespace(
        experiment=scenario().experiment,
        interfaces=[(SimpleNamespace(counts=lambda: counts), None)],
        emulator_drops=Counter,
        jitter_ns=200_000_000,
        linux_hosts=True,
    )
    assert assess(fabric).overloaded == is_overloaded

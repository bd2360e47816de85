"""Two hosts on one link, without a switch, and the frames that they send."""

import gc
import weakref

import numpy as np
import pytest
from scapy.contrib.roce import AETH, BTH
from scapy.layers.inet import IP, TCP, UDP
from scapy.layers.l2 import Ether
from scapy.utils import checksum, rdpcap

from p4fabric_engine.hosts.algorithm import built_in
from p4fabric_engine.hosts.host import Host
from p4fabric_engine.hosts.traffic import FlowPlan, Traffic
from p4fabric_engine.hosts.transport import Transport
from p4fabric_engine.network.network import Network
from p4fabric_engine.network.world import DropReason
from p4fabric_engine.switch.switch import Switch, SwitchSettings
from support.bench import MICROSECOND_PS
from support.programs import config_of

MILLISECOND_PS = 1000 * MICROSECOND_PS
RATE_BPS, BYTE_PS = 10**10, 800
DATA_HEADER_BYTES, ACK_BYTES = 60, 64


def start(hosts, *, sizes=(0,), rate_bps=0, stop_ps=0, algorithm="hpcc", **settings):
    same = np.ones(len(sizes), np.int64)
    plan = FlowPlan(0 * same, same, 0 * same, np.array(sizes), rate_bps * same, stop_ps * same)
    settings = {"base_rtt_ps": 10**7, "timeout_ps": MILLISECOND_PS, **settings}
    return Traffic(hosts, plan, Transport(algorithm=built_in(algorithm), **settings))


def two_hosts():
    return [Host(0x0A000001, 0x020000000001), Host(0x0A000002, 0x020000000002)]


def pair(seed=0, **flows):
    hosts = two_hosts()
    network = Network([], hosts, seed)
    network.connect(hosts[0].port, hosts[1].port, RATE_BPS, MICROSECOND_PS)
    return network, hosts, start(hosts, **flows)


def test_a_lone_packet_takes_its_time_on_the_wire_and_its_ack_s():
    network, _, traffic = pair(sizes=[300])
    network.run_for(MILLISECOND_PS)
    wire_ps = (300 + DATA_HEADER_BYTES + ACK_BYTES) * BYTE_PS
    assert traffic.flows["finish_ps"][0] == wire_ps + 2 * MICROSECOND_PS


def test_flows_of_one_host_take_turns():
    network, _, traffic = pair(sizes=[10**6] * 3)
    network.run_for(MILLISECOND_PS)
    assert np.ptp(traffic.flows["sent_packets"]) <= 1
    assert traffic.flows["sent_packets"].sum() == -(-MILLISECOND_PS // (1060 * BYTE_PS))


def test_hosts_hold_their_flows_for_as_long_as_they_last():
    network, hosts, traffic = pair(sizes=[10**6] * 1000)
    flows = weakref.ref(traffic.flows.base)
    network.run_for(MILLISECOND_PS)
    del traffic
    gc.collect()
    network.run_for(MILLISECOND_PS)
    assert flows()["sent_packets"].sum() == -(-2 * MILLISECOND_PS // (1060 * BYTE_PS))
    del network, hosts
    gc.collect()
    assert flows() is None


def test_constant_rate_udp_sends_its_rate_on_the_wire():
    network, _, traffic = pair(rate_bps=2 * 10**9, stop_ps=10 * MILLISECOND_PS)
    network.run_for(20 * MILLISECOND_PS)
    [flow] = traffic.flows
    assert flow["sent_packets"] == flow["delivered_packets"] == -(-2 * 10**7 // (8 * 1042))
    assert traffic.unfinished_flows == network.host_packets_in_flight == 0


def test_a_link_loses_its_share_and_records_each_loss():
    network, hosts, traffic = pair(rate_bps=RATE_BPS, stop_ps=50 * MILLISECOND_PS)
    hosts[0].port.loss_probability = 0.1
    network.run_for(60 * MILLISECOND_PS)
    [flow], drops = traffic.flows, network.take_drops()
    assert len(drops) == flow["sent_packets"] - flow["delivered_packets"]
    assert len(drops) / flow["sent_packets"] == pytest.approx(0.1, abs=0.005)
    assert set(drops["reason"]) == {DropReason.LINK_NOISE}


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("carrier", ["go_back_n", "irn", "tcp"])
@pytest.mark.parametrize("algorithm", ["dcqcn", "dctcp", "reno"])
def test_every_byte_is_delivered_once_when_both_directions_lose(algorithm, carrier, seed):
    sizes = [1, 1000, 1001, 250_500]
    network, hosts, traffic = pair(seed, sizes=sizes, algorithm=algorithm, carrier=carrier)
    for host in hosts:
        host.port.loss_probability = 0.1
    network.run_for(2000 * MILLISECOND_PS)
    assert traffic.unfinished_flows == network.host_packets_in_flight == 0
    assert traffic.flows["delivered_bytes"].tolist() == sizes
    assert traffic.flows["sent_packets"][-1] > 251


def test_a_flow_stalls_on_a_dead_link_and_finishes_once_it_is_mended():
    network, hosts, traffic = pair(sizes=[5000])
    hosts[0].port.loss_probability = 1
    network.run_for(500 * MILLISECOND_PS)
    assert traffic.stalled_flows == traffic.unfinished_flows == 1
    hosts[0].port.loss_probability = 0
    network.run_for(20 * MILLISECOND_PS)
    assert traffic.stalled_flows == traffic.unfinished_flows == 0


def test_a_data_frame_is_one_that_scapy_reads_as_ipv4_udp_and_a_roce_send():
    hosts, switch = two_hosts(), Switch("tap", [1, 2], SwitchSettings())
    network, frames = Network([switch], hosts), []
    network.connect(hosts[0].port, switch.ports[1].link, RATE_BPS, MICROSECOND_PS)
    switch.load(config_of("tap"))
    switch.on_packet = lambda _, data: frames.append(data)
    traffic = start(hosts, sizes=[1500])
    network.run_for(100 * MICROSECOND_PS)
    assert [len(frame) for frame in frames] == [1000 + DATA_HEADER_BYTES, 500 + DATA_HEADER_BYTES]
    for index, frame in enumerate(frames):
        ip, udp, transport = Ether(frame)[IP], Ether(frame)[UDP], BTH(frame[44:])
        assert (ip.src, ip.dst, ip.id, ip.len) == ("10.0.0.1", "10.0.0.2", index, len(frame) - 14)
        assert checksum(frame[14:34]) == 0
        assert (udp.sport, udp.dport, udp.len) == (traffic.flows["src_port"][0], 4792, ip.len - 20)
        assert (transport.opcode, transport.psn, transport.ackreq) == ([0, 2][index], index, 1)


def whole(record):
    """Captures leave out the payload, which is zeros."""
    packet = Ether(record.original.ljust(record.wirelen, b"\0"))
    packet.time = record.time
    return packet


def exchange(folder, lose=(), run_ms=200, **flows):
    """Returns what each host sent. The link loses what h1 begins to send at the times in `lose`."""
    network, hosts, traffic = pair(**flows)
    paths = [folder / "data.pcap", folder / "acks.pcap"]
    for host, path in zip(hosts, paths, strict=True):
        network.capture(host.port, path, 0)
    for first_ps, end_ps in lose:
        network.run_for(first_ps - network.now_ps)
        hosts[0].port.loss_probability = 1
        network.run_for(end_ps - first_ps)
        hosts[0].port.loss_probability = 0
    network.run_for(run_ms * MILLISECOND_PS)
    network.flush_captures()
    assert traffic.unfinished_flows == 0
    return [[whole(record) for record in rdpcap(str(path))] for path in paths]


def test_without_stamps_the_frames_are_plain_rocev2(tmp_path):
    data, acks = exchange(tmp_path, sizes=[2001], algorithm="dcqcn")
    assert [(p[BTH].opcode, p[BTH].psn, p[BTH].padcount, len(p)) for p in data] == [
        (0, 0, 0, 1058),
        (1, 1, 0, 1058),
        (2, 2, 3, 62),
    ]
    assert [(p[BTH].psn, p[AETH].syndrome, len(p)) for p in acks] == [(n, 31, 62) for n in range(3)]


@pytest.mark.parametrize(("carrier", "repeats"), [("go_back_n", [2, 3, 4, 5, 6]), ("irn", [2])])
def test_roce_repeats_all_from_a_lost_packet_or_with_irn_only_that(tmp_path, carrier, repeats):
    third_ps = 2 * 1058 * BYTE_PS
    data, _ = exchange(
        tmp_path, [(third_ps, third_ps + 1)], sizes=[20_000], algorithm="dcqcn", carrier=carrier
    )
    # The NAK is back 2.9 us after the fourth packet began, in the time of the seventh.
    assert sorted(p[BTH].psn for p in data) == sorted([*range(20), *repeats])


@pytest.mark.parametrize(("in_flight", "timeout_us"), [(3, 1000 * 100 / 320), (4, 1000)])
def test_irn_times_out_sooner_with_at_most_three_packets_in_flight(tmp_path, in_flight, timeout_us):
    flows = {"sizes": [20_000], "algorithm": "reno", "parameters": {"initial_window": in_flight}}
    data, _ = exchange(tmp_path, [(0, 100 * MICROSECOND_PS)], carrier="irn", **flows)
    first_repeat = next(p for p in data if p.time > 100e-6)
    assert float(first_repeat.time) * 1e6 == pytest.approx(timeout_us, abs=3)


def test_tcp_opens_numbers_and_closes_as_scapy_expects(tmp_path):
    data, acks = exchange(tmp_path, sizes=[2500], algorithm="dctcp", carrier="tcp")
    assert [(str(p[TCP].flags), p[TCP].seq, len(p[TCP].payload), p[IP].id) for p in data] == [
        ("SEC", 0, 0, 0),
        ("A", 1, 1000, 1),
        ("A", 1001, 1000, 2),
        ("FA", 2001, 500, 3),
    ]
    assert [(str(p[TCP].flags), p[TCP].ack) for p in acks] == [
        ("SAE", 1),
        ("A", 1001),
        ("A", 2001),
        ("A", 2502),
    ]
    assert {"MSS": 1000, "SAckOK": b"", "WScale": 10}.items() <= dict(data[0][TCP].options).items()
    for packet in (*data, *acks):
        unsummed = packet.copy()
        del unsummed[IP].chksum, unsummed[TCP].chksum
        assert bytes(unsummed) == bytes(packet)


def test_tcp_repairs_a_burst_of_losses_by_sack_with_no_time_out_and_no_waste(tmp_path):
    lost = [(3 * MICROSECOND_PS + 500_000, 6 * MICROSECOND_PS)]  # the third to fifth segments
    data, acks = exchange(tmp_path, lost, sizes=[30_000], algorithm="reno", carrier="tcp")
    assert sorted(p[TCP].seq // 1000 for p in data[1:]) == sorted([*range(30), 2, 3, 4])
    blocks = [dict(p[TCP].options).get("SAck") for p in acks if p[TCP].ack == 2001]
    assert blocks[:4] == [None, (5001, 6001), (5001, 7001), (5001, 8001)]
    assert acks[-1].time < 100e-6


def sendings_ms(data, segment):
    return [float(p.time) * 1000 for p in data[1:] if p[TCP].seq // 1000 == segment]


def test_a_doubled_time_out_stays_until_a_packet_sent_once_is_acknowledged(tmp_path):
    """RFC 6298, 5.5 and the note after it. Only the third copy of segment 0 gets through."""
    lost = [(MICROSECOND_PS, 2 * MILLISECOND_PS), (3010 * MICROSECOND_PS, 4 * MILLISECOND_PS)]
    flows = {"sizes": [2000], "algorithm": "reno", "carrier": "tcp"}
    data, _ = exchange(tmp_path, lost, **flows)
    assert sendings_ms(data, 0) == pytest.approx([0, 1, 3], abs=0.03)
    assert sendings_ms(data, 1) == pytest.approx([0, 3, 3 + 4], abs=0.03)


def test_the_handshake_s_round_trip_keeps_a_long_path_s_first_data_from_timing_out():
    hosts = two_hosts()
    network = Network([], hosts)
    network.connect(hosts[0].port, hosts[1].port, 4 * 10**6, 300 * MICROSECOND_PS)
    # The SYN is back in 0.86 ms, which gives a time-out of three times that. Data takes 2.3 ms.
    traffic = start(hosts, sizes=[750], algorithm="reno", carrier="tcp")
    network.run_for(20 * MILLISECOND_PS)
    assert traffic.flows["sent_packets"][0] == traffic.flows["delivered_packets"][0] == 2


@pytest.mark.parametrize("lost", [(2, 8), (2, 9), (2, 7, 8, 9)])
def test_losses_at_the_tail_are_repaired_within_a_recovery_with_no_time_out(tmp_path, lost):
    """RFC 6675's NextSeg: rule 3 repeats 8 of 10, and rule 4 the last."""
    starts_ps = [(2000 + 2 * 53) * 1000 + n * 154 * BYTE_PS for n in lost]
    spans = [(start_ps - 50_000, start_ps + 50_000) for start_ps in starts_ps]
    flows = {"sizes": [1000], "payload_bytes": 100, "algorithm": "reno", "carrier": "tcp"}
    data, acks = exchange(tmp_path, spans, **flows)
    assert sorted(p[TCP].seq // 100 for p in data[1:]) == sorted([*range(10), *lost])
    assert acks[-1].time < 100e-6


def test_tcp_doubles_its_time_out(tmp_path):
    lost = [(0, 20 * MILLISECOND_PS)]
    data, _ = exchange(tmp_path, lost, sizes=[1], algorithm="reno", carrier="tcp")
    assert [round(p.time * 1000) for p in data if p[TCP].flags.S] == [0, 1, 3, 7, 15, 31]

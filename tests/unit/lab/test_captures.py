"""Captures that Scapy writes, read as replay reads those of Linux hosts."""

from ipaddress import IPv4Address

import pytest
from scapy.layers.inet import ICMP, IP, TCP, UDP, IPOption_NOP, fragment
from scapy.layers.l2 import ARP, CookedLinux, CookedLinuxV2, Dot1Q, Ether
from scapy.utils import wrpcap, wrpcapng

from p4fabric_lab.errors import BadInputError
from p4fabric_lab.inputs.scenario import scenario_from
from p4fabric_lab.replay.captures import read_capture
from p4fabric_lab.replay.pcaps import read_captures

STAR = {"topology": {"star": {"hosts": 2, "rate": "1Gbps", "delay": "1us"}}, "duration": "1ms"}
TOPOLOGY = scenario_from(STAR, "captures").experiment.topology
REAL = {"h1": IPv4Address("192.0.2.1"), "h2": IPv4Address("192.0.2.2")}
ETHERNET = Ether(src="02:00:00:00:00:01", dst="02:00:00:00:00:02")


def segment(ip_id, sequence, payload_bytes, time_s, link=ETHERNET, **ip):
    packet = IP(src="192.0.2.1", dst="192.0.2.2", id=ip_id, **ip) / TCP(sport=7, seq=sequence)
    packet = (link / packet if link else packet) / bytes(payload_bytes)
    packet.time = time_s
    return packet


@pytest.mark.parametrize("options", [{}, {"nano": True}, {"endianness": ">"}])
@pytest.mark.parametrize(
    "link", [ETHERNET, ETHERNET / Dot1Q(), CookedLinux(), CookedLinuxV2(), None], ids=repr
)
def test_each_link_type_gives_the_same_packet(tmp_path, link, options):
    wrpcap(str(tmp_path / "h1.pcap"), [segment(5, 9, 100, 2.5, link)], **options)
    capture = read_capture(tmp_path / "h1.pcap")
    assert (capture.time_ns.tolist(), capture.ip_bytes.tolist()) == ([2_500_000_000], [140])
    assert capture.headers.tobytes() == bytes(segment(5, 9, 100, 0, None))[:40]


def test_offloaded_segments_are_cut_up_and_the_missing_one_is_tagged(tmp_path):
    sent = [segment(65535, 0, 3 * 1460 + 10, 1.5), ETHERNET / ARP(psrc="192.0.2.1")]
    came = [segment(65535, 0, 1460, 1.5), segment(1, 2 * 1460, 1470, 1.75)]
    wrpcap(str(tmp_path / "h1.pcap"), sent)
    wrpcap(str(tmp_path / "h2.pcap"), came)
    captured = read_captures(tmp_path, TOPOLOGY, REAL, 1500)
    packets = captured.trace.packets
    assert packets["length"].tolist() == [1514, 1514, 1514, 64]
    assert packets["has_arrived"].tolist() == [True, False, True, True]
    assert not packets["is_fate_unknown"].any()
    assert "left out 1 packet" in captured.notes[0]


def test_a_frame_has_the_topologys_addresses_and_a_right_checksum(tmp_path):
    wrpcap(str(tmp_path / "h1.pcap"), [segment(1, 0, 0, 1, options=[IPOption_NOP()] * 4)])
    trace = read_captures(tmp_path, TOPOLOGY, REAL, 1500).trace
    ip = Ether(trace.frames)[IP]
    assert (ip.src, ip.dst, ip.sport) == (*(str(host.ip) for host in TOPOLOGY.hosts), 7)
    stated, ip.chksum = ip.chksum, None
    assert IP(bytes(ip)).chksum == stated
    assert trace.packets["is_fate_unknown"].all()


def test_what_has_no_ports_is_not_a_flow_for_each_packet(tmp_path):
    ip = IP(src="192.0.2.1", dst="192.0.2.2")
    pieces = fragment(ip / UDP(sport=7) / bytes(range(250)), 80)
    pings = [ip / ICMP(seq=number) for number in range(3)]
    wrpcap(str(tmp_path / "h1.pcap"), [ETHERNET / each for each in (*pieces, *pings)])
    flows = read_captures(tmp_path, TOPOLOGY, REAL, 1500).flows
    assert (flows["proto"].tolist(), flows["src_port"].tolist()) == ([17, 17, 1], [7, 0, 0])


def test_a_damaged_length_is_not_cut_up_into_millions_of_segments(tmp_path):
    damaged = segment(1, 0, 10, 1, len=0)
    damaged.wirelen = 2**32 - 1
    wrpcap(str(path := tmp_path / "h1.pcap"), [damaged, segment(2, 0, 10, 1, len=3)])
    assert read_capture(path).skipped == 2


def test_a_capture_that_was_cut_short_keeps_its_whole_packets(tmp_path):
    wrpcap(str(path := tmp_path / "h1.pcap"), [segment(n, 0, 10, n) for n in range(3)])
    path.write_bytes(path.read_bytes()[:-5])
    capture = read_capture(path)
    assert (len(capture.time_ns), capture.is_cut_short) == (2, True)


@pytest.mark.parametrize(
    ("name", "write", "cause"),
    [
        ("h1.pcapng", wrpcapng, "editcap"),
        ("h1.pcap", lambda *given: wrpcap(*given, gz=True), "gunzip"),
        ("h1.pcap", lambda *given: wrpcap(*given, linktype=105), "link type is 105"),
        ("eth0.pcap", wrpcap, "name each capture after its host"),
        ("h1.pcap", wrpcap, "--address"),
    ],
)
def test_what_cannot_be_read_is_named(tmp_path, name, write, cause):
    write(str(tmp_path / name), [segment(1, 0, 0, 1)])
    with pytest.raises(BadInputError, match=cause):
        read_captures(tmp_path, TOPOLOGY, {}, 1500)

"""What the programmed pipeline does to single packets."""

import asyncio
import struct

import pytest
from scapy.layers.inet import ICMP, IP, TCP, UDP, IPOption_NOP, fragment
from scapy.layers.l2 import ARP, Ether

from p4fabric.acl import AclRule
from p4fabric.apps.hpcc import switch_ids
from p4fabric.commands import Op, Target, encode_command
from p4fabric.connection import Connection
from p4fabric.controller import Controller
from p4fabric.features import Features, fabric_apps
from p4fabric.topology import CPU_PORT
from p4fabric_engine.network.network import Network
from p4fabric_engine.network.virtual_time import VirtualTimeLoop
from p4fabric_engine.switch.switch import Switch, SwitchSettings
from p4fabric_lab.targets.sim.connection import SimulatedConnection
from unit.controller.fakes import leaf_spine

TOPOLOGY = leaf_spine(1, 0)  # h1 and h2, on ports 1 and 2
ROUTER = "02:fa:b0:00:00:01"
ETHERNET = Ether(src="00:00:00:00:00:01", dst="02:00:00:00:00:99")
ACL = [AclRule(False, src_port=1), AclRule(True, dst_port=23), AclRule(True, dst_port=0)]


def ip(**fields):
    return IP(**{"src": "10.0.1.1", "dst": "10.0.1.2", **fields})


def exchange(*frames):
    """Send from h1, all at once. Returns each (port, frame) that left, and the tables."""
    settings = SwitchSettings(cpu_port=CPU_PORT, clock_tick_ns=1, queue_unit="cells")
    switch = Switch("leaf1", [1, 2], settings)
    network = Network([switch])
    out = []

    async def scenario():
        channel = SimulatedConnection(network, switch, 1000)
        to_controller = switch.on_packet
        switch.on_packet = lambda port, data: (
            to_controller(port, data) if port == CPU_PORT else out.append((port, data))
        )
        features = Features(loss_radar={}, flow_radar={})
        apps = fabric_apps(TOPOLOGY, features, acl=ACL, hpcc_stamps=True)
        controller = Controller(TOPOLOGY, {"leaf1": Connection(channel, channel)}, apps)
        await controller.program()
        controller.start()
        for frame in frames:
            network.inject(switch, 1, bytes(frame))
        await asyncio.sleep(0.01)
        await controller.finish()
        return controller.tables()

    with asyncio.Runner(loop_factory=lambda: VirtualTimeLoop(network)) as runner:
        return out, runner.run(scenario())


@pytest.mark.parametrize(
    "packet",
    [
        ip() / TCP(options=[("MSS", 1460)]) / b"data",
        ip() / ICMP(),
        ip(ttl=2, tos=0xB9) / UDP(),
        ip() / TCP(sport=1, dport=23),
        ip(options=[IPOption_NOP()] * 4) / UDP() / b"data",
        ip(options=[IPOption_NOP()] * 40) / TCP(),
        ip() / UDP(dport=4791, chksum=0) / bytes(20),
        ip() / UDP(dport=4792) / bytes(20),
        ip() / UDP(dport=4792, chksum=0) / b"x",
        ip() / UDP(dport=4792, chksum=0) / (b"\xf0\x01" + bytes(15 * 8)),
        *fragment(ip() / UDP(dport=4792, chksum=0) / bytes(40), 16),
    ],
    ids=lambda packet: packet.summary(),
)
def test_a_packet_arrives_as_it_was_but_for_its_macs_and_ttl(packet):
    expected = IP(bytes(packet))
    expected.ttl -= 1
    del expected.chksum
    out, tables = exchange(ETHERNET / packet)
    assert out == [(2, bytes(Ether(src=ROUTER, dst="00:00:00:00:00:02") / expected))]
    assert len(tables["losses"]) == len(tables["drops"]) == 0


@pytest.mark.parametrize(
    ("reason", "frame"),
    [
        ("malformed", ETHERNET / ip(chksum=1) / UDP()),
        ("malformed", ETHERNET / ip(version=6) / UDP()),
        ("malformed", ETHERNET / ip(ihl=4) / UDP()),
        ("malformed", bytes(ETHERNET / ip() / TCP())[:36]),
        ("malformed", bytes(ETHERNET / ip())[:20]),
        ("unsupported", Ether(bytes(12) + b"\x86\xdd") / bytes(40)),
        ("foreign_header", encode_command(Op.CLEAR, Target.FLOWSET, 0)),
        ("foreign_header", bytes(12) + b"\x88\xb5" + bytes(8) + bytes(ip() / UDP())),
        ("acl", ETHERNET / ip() / TCP(dport=23)),
        ("acl", ETHERNET / ip(options=[IPOption_NOP()] * 8, flags="MF") / UDP(dport=23)),
        ("ttl_expired", ETHERNET / ip(ttl=1) / UDP()),
        ("ttl_expired", ETHERNET / ip(ttl=0) / UDP()),
        ("no_route", ETHERNET / ip(dst="10.0.1.3") / UDP()),
        ("arp_ignored", ETHERNET / ARP(hwsrc=ETHERNET.src, psrc="10.0.1.1", pdst="10.0.1.1")),
        ("arp_ignored", ETHERNET / ARP(hwsrc=ETHERNET.src, psrc="0.0.0.0", pdst="10.0.1.1")),
        ("arp_ignored", ETHERNET / ARP(op=2, hwsrc=ETHERNET.src, psrc="10.0.1.1", pdst="10.0.1.2")),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_each_drop_is_counted_under_its_reason(reason, frame):
    out, tables = exchange(frame)
    assert out == []
    assert tables["drops"].to_pylist() == [{"switch": "leaf1", "reason": reason, "packets": 1}]


def test_arp_is_answered_with_the_routers_address():
    asker = {"hwsrc": ETHERNET.src, "psrc": "10.0.1.1"}
    out, _ = exchange(ETHERNET / ARP(**asker, pdst="10.9.9.9"))
    reply = ARP(op=2, hwsrc=ROUTER, psrc="10.9.9.9", hwdst=ETHERNET.src, pdst="10.0.1.1")
    assert out == [(1, bytes(Ether(src=ROUTER, dst=ETHERNET.src) / reply))]


def test_identical_packets_that_are_lost_together_are_each_named():
    _, tables = exchange(*[ETHERNET / ip(ttl=1, id=7) / UDP(sport=5, dport=6)] * 4)
    lost = [list(row.values())[1:] for row in tables["losses"].to_pylist()]
    assert lost == [["h1", "leaf1", "10.0.1.1", "10.0.1.2", 17, 5, 6, 7, "loop", False, None]] * 4


def test_a_stamp_goes_in_front_of_the_earlier_ones():
    before = b"\x1a\xbc" + b"previous" + bytes(968)  # makes a frame of 1,020 bytes
    out, _ = exchange(*[ETHERNET / ip() / UDP(dport=4792, chksum=0) / before] * 10)
    stamps = []
    for _, frame in out:
        packet = Ether(frame)
        assert (len(frame), packet[IP].len, packet[UDP].len) == (1028, 1014, 994)
        hops_and_path, stamp = struct.unpack_from("!HQ", frame, 42)
        assert hops_and_path == 0x2ABC ^ switch_ids(TOPOLOGY)["leaf1"]
        assert frame[52:] == before[2:]
        stamps.append(stamp)
    assert [stamp >> 16 & 0xFFFFF for stamp in stamps] == [1028 * n // 128 for n in range(1, 11)]
    # The first left at once, and each other left the later ones queued, at 13 cells each.
    assert [stamp & 0xFFFF for stamp in stamps] == [0, *range(8 * 13, -1, -13)]


def test_only_ecn_capable_packets_are_marked_and_only_above_the_threshold():
    # At 10 cells each, the threshold of 375 cells is passed with 38 packets queued.
    frames = [ETHERNET / ip(tos=n % 3) / UDP() / bytes(758) for n in range(60)]
    out, _ = exchange(*frames)
    marked = [n for n, (_, frame) in enumerate(out) if Ether(frame)[IP].tos == 3]
    assert marked == [n for n in range(1, 60 - 38) if n % 3]

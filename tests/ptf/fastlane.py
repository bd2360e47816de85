"""FastLane's notices. A test cannot make a switch queue, so it gives h2's port no room at all."""

from scapy.layers.inet import IP, TCP
from scapy.layers.l2 import Ether

from p4fabric.apps.fastlane import CAPPED, COUNTER
from p4fabric.entries import default_entry, entry
from p4fabric.layers.loss_radar import LossTag
from p4fabric_lab.testing.fabric import H1, H2, SPINE1, SPINE2, FabricTest
from p4fabric_lab.testing.p4runtime import PATIENCE_S
from p4fabric_lab.testing.packets import (
    H1_IP,
    H1_MAC,
    H2_IP,
    H3_IP,
    ROUTER_MAC,
    aged,
    at_h2,
    ethernet,
    ip,
    udp,
)

NOTICE_TOS = 63 << 2
HEADER_BYTES = 54


def segment(seq=1, **ip_fields):
    return ip(**ip_fields) / TCP(sport=40000, dport=80, seq=seq, ack=7, flags="A") / bytes(1000)


def notice_of(datagram):
    """As the switch that dropped it routes it: the paper's figure 6.3."""
    notice = IP(bytes(datagram))
    notice.src, notice.dst, notice.tos, notice.ttl = notice.dst, notice.src, NOTICE_TOS, 64
    del notice.chksum
    return notice


def at_h1(notice):
    return bytes(Ether(src=ROUTER_MAC, dst=H1_MAC) / aged(notice))[:HEADER_BYTES]


class NoticeTest(FabricTest):
    def congest(self, **features):
        self.program(features)
        limits = {"work_per_tick": 1, "work_per_byte": 1, "most_depth": 0}
        self.insert(entry("qdisc.ports", {"port": H2}, "hand_over", **limits))
        self.modify(default_entry("qdisc.mode", "on"))

    def send(self, port, *frames):
        for frame in frames:
            self.dataplane.send(0, port, bytes(frame))

    def next_frame(self):
        """h2's port drops what `exchange` waits for."""
        result = self.dataplane.poll(timeout=PATIENCE_S)
        return result.port, result.packet


class ADroppedSegmentReturnsAsItsHeadersAndADatagramDoesNot(NoticeTest):
    def runTest(self):
        self.congest(fastlane={})
        dropped = segment(ttl=9, tos=2, id=77)
        self.send(H1, ethernet() / udp(), ethernet() / dropped)
        self.assertEqual(self.next_frame(), (H1, at_h1(notice_of(dropped))))


class ANoticeForAnotherLeafGoesUpWithoutALossTag(NoticeTest):
    def runTest(self):
        self.congest(fastlane={}, loss_radar={"cells": 64})
        dropped = segment(src=H3_IP)
        self.send(SPINE1, ethernet() / LossTag(proto=6) / dropped)
        port, frame = self.next_frame()
        self.assertIn(port, (SPINE1, SPINE2))
        self.assertEqual(frame[12:], (b"\x08\x00" + bytes(aged(notice_of(dropped))))[:42])


class APortPassesItsBufferOfNoticesAndNoMore(NoticeTest):
    def runTest(self):
        # After the first five, this rate allows one a second.
        self.program({"fastlane": {"buffer": "320B", "bandwidth": 1e-6}})
        notices = [notice_of(segment(seq, src=H1_IP, dst=H3_IP)) for seq in range(20)]
        frames = [bytes(ethernet() / each)[:HEADER_BYTES] for each in notices]
        passed = self.exchange(SPINE1, *frames)[H1]
        self.assertEqual(passed[:5], [at_h1(each) for each in notices[:5]])
        self.assertLess(len(passed), 5 + PATIENCE_S)
        capped = self.call(self.client.read_counter(COUNTER, [CAPPED]))[CAPPED]
        self.assertEqual(capped, 20 - len(passed))


class AHostCannotSendANotice(NoticeTest):
    def runTest(self):
        marked = ethernet() / segment(dst=H2_IP, tos=NOTICE_TOS)
        self.program()
        self.assertEqual(self.exchange(H1, marked), {H2: [at_h2(segment(tos=NOTICE_TOS))]})
        self.program({"fastlane": {}})
        self.assertEqual(self.exchange(H1, marked), {H2: [at_h2(segment())]})

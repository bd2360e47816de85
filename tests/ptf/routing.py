"""Longest-prefix routes, equal-cost paths, and the TTL."""

from collections import Counter

from ptf.testutils import send_packet, verify_no_other_packets, verify_packet
from scapy.layers.inet import ICMP, TCP, UDP, IPOption_NOP, fragment
from scapy.layers.l2 import Ether

from p4fabric.entries import Prefix, entry
from p4fabric_lab.testing.fabric import H1, H2, SPINE1, SPINE2, FabricTest
from p4fabric_lab.testing.packets import H3_IP, aged, at_h2, ethernet, ip, udp


class OnlyMacsAndTtlChangeOnTheWayToAHost(FabricTest):
    def runTest(self):
        self.start()
        datagrams = [
            udp(ttl=2, tos=0xB8),
            ip() / TCP(options=[("MSS", 1460)]) / bytes(1456),
            ip() / ICMP() / bytes(8972),
            ip(options=[IPOption_NOP()] * 4) / UDP(),
            ip(options=[IPOption_NOP()] * 40) / TCP(),
            *fragment(ip() / UDP() / bytes(40), 16),
        ]
        outputs = self.exchange(H1, *(ethernet() / each for each in datagrams))
        self.assertEqual(outputs, {H2: [at_h2(each) for each in datagrams]})


class TheLongestPrefixWins(FabricTest):
    def runTest(self):
        self.start()
        self.insert(
            entry("routing.routes", {"dst": Prefix(0xC0A80000, 16)}, "to_switch", port=SPINE1),
            entry("routing.routes", {"dst": Prefix(0xC0A80780, 25)}, "to_switch", port=SPINE2),
        )
        for address, port in (("192.168.7.127", SPINE1), ("192.168.7.128", SPINE2)):
            send_packet(self, H1, ethernet() / udp(dst=address))
            verify_packet(self, ethernet() / aged(udp(dst=address)), port)
        verify_no_other_packets(self)


class FlowsSpreadOverTheSpinesAndEachKeepsToOne(FabricTest):
    def runTest(self):
        self.start()
        paths = set()
        for ip_id in (1, 2):
            flows = [ethernet() / udp(sport, dst=H3_IP, id=ip_id) for sport in range(2000, 2048)]
            for port, frames in self.exchange(H1, *flows).items():
                paths |= {(Ether(frame).sport, port) for frame in frames}
        shares = Counter(port for _, port in paths)
        self.assertEqual((len(paths), set(shares)), (48, {SPINE1, SPINE2}))
        self.assertGreaterEqual(min(shares.values()), 14)  # three standard deviations


class PacketsWithNoRouteOrNoTimeToLiveAreCounted(FabricTest):
    def runTest(self):
        self.start()
        doomed = [udp(ttl=0), udp(ttl=1), udp(dst="192.0.2.1")]
        self.assertEqual(self.exchange(H1, *(ethernet() / each for each in doomed)), {})
        self.assertEqual(self.drops(), {"ttl_expired": 2, "no_route": 1})

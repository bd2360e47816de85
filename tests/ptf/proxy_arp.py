"""The switch answers for every address."""

from ptf.testutils import send_packet, verify_no_other_packets, verify_packet
from scapy.layers.l2 import ARP

from p4fabric_lab.testing.fabric import H1, FabricTest
from p4fabric_lab.testing.packets import H1_IP, H1_MAC, H2_IP, ROUTER_MAC, ethernet


def arp(**fields):
    asked = {"hwsrc": H1_MAC, "psrc": H1_IP, "pdst": H2_IP, **fields}
    return ethernet(dst="ff:ff:ff:ff:ff:ff") / ARP(**asked)


class ARequestIsAnsweredWithTheRoutersMac(FabricTest):
    def runTest(self):
        self.start()
        send_packet(self, H1, arp())
        reply = ARP(op="is-at", hwsrc=ROUTER_MAC, psrc=H2_IP, hwdst=H1_MAC, pdst=H1_IP)
        verify_packet(self, ethernet(src=ROUTER_MAC, dst=H1_MAC) / reply, H1)
        verify_no_other_packets(self)


class ProbesAnnouncementsAndRepliesAreIgnored(FabricTest):
    def runTest(self):
        self.start()
        self.assertEqual(self.exchange(H1, arp(psrc="0.0.0.0"), arp(pdst=H1_IP), arp(op=2)), {})
        self.assertEqual(self.drops(), {"arp_ignored": 3})

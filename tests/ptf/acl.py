"""Access control."""

from ipaddress import IPv4Network

from scapy.layers.inet import ICMP, TCP, IPOption_NOP

from p4fabric.acl import AclRule
from p4fabric_lab.testing.fabric import H1, H2, FabricTest
from p4fabric_lab.testing.packets import at_h2, ethernet, ip, udp


class TheFirstRuleThatMatchesDecides(FabricTest):
    def runTest(self):
        self.start(
            acl=[
                AclRule(deny=False, src_port=1),
                AclRule(deny=True, proto=6, dst_port=23),
                AclRule(deny=True, src=IPv4Network("172.16.0.0/12")),
                AclRule(deny=True, dst_port=0),
            ]
        )
        permitted = [
            ip() / TCP(sport=1, dport=23),
            udp(dport=23),
            udp(src="172.32.0.0"),
            ip() / ICMP(),  # has no ports, rather than port 0
        ]
        denied = [
            ip() / TCP(dport=23),
            ip(options=[IPOption_NOP()] * 8, flags="MF") / TCP(dport=23),
            udp(src="172.31.255.255"),
            udp(dport=0),
        ]
        outputs = self.exchange(H1, *(ethernet() / each for each in denied + permitted))
        self.assertEqual(outputs, {H2: [at_h2(each) for each in permitted]})
        self.assertEqual(self.drops(), {"acl": 4})

"""Frames that the fabric must not carry."""

from scapy.layers.inet import TCP
from scapy.layers.l2 import Dot1Q

from p4fabric.commands import Op, Target
from p4fabric.layers.command import Command
from p4fabric.layers.loss_radar import LossTag
from p4fabric_lab.testing.fabric import H1, FabricTest
from p4fabric_lab.testing.packets import ethernet, ip, udp


class MalformedAndUnknownFramesAreCounted(FabricTest):
    def runTest(self):
        self.start()
        whole = bytes(ethernet() / ip() / TCP())
        broken = [ethernet() / udp(**flaw) for flaw in ({"chksum": 1}, {"version": 6}, {"ihl": 4})]
        unknown = [ethernet(type=0x86DD) / bytes(40), ethernet() / Dot1Q(vlan=7) / udp()]
        self.assertEqual(self.exchange(H1, *broken, whole[:20], whole[:36], *unknown), {})
        self.assertEqual(self.drops(), {"malformed": 5, "unsupported": 2})


class AHostMayNotUseTheFabricsOwnHeaders(FabricTest):
    def runTest(self):
        self.program({"loss_radar": {}, "flow_radar": {}})
        read = ethernet() / Command(op=Op.READ, target=Target.FLOWSET, token=77)
        self.assertEqual(self.exchange(H1, read, ethernet() / LossTag() / udp()), {})
        self.assertEqual(self.drops(), {"foreign_header": 2})

"""CoDel. A test cannot make BMv2 queue, so it has a signal due at once, by the schedule."""

from p4fabric.blocks.curves import Span, point
from p4fabric_lab.testing.fabric import H1, H2, FabricTest
from p4fabric_lab.testing.packets import at_h2, ethernet, udp

CAPABLE, CONGESTED, NETWORK_CONTROL = 2, 3, 48 << 2


class CodelTest(FabricTest):
    def expect(self, sent, received):
        outputs = self.exchange(H1, *(ethernet() / udp(tos=tos) for tos in sent))
        self.assertEqual(outputs, {H2: [at_h2(udp(tos=tos)) for tos in received]})


class EachSignalThatIsDueDropsOrMarksOnePacket(CodelTest):
    def runTest(self):
        self.start({"codel": {"target": "1s", "interval": "10s"}})
        self.expect([0, CAPABLE], [0, CAPABLE])
        self.insert(point("codel.schedule", Span(0, 0), 3))
        self.expect(
            [NETWORK_CONTROL, 0, CAPABLE, 0, 0, CAPABLE], [NETWORK_CONTROL, CONGESTED, 0, CAPABLE]
        )
        self.assertEqual(self.counted_packets("shed.packets", 0), 2)


class WithoutEcnACapablePacketIsDroppedToo(CodelTest):
    def runTest(self):
        self.start({"codel": {"target": "1s", "interval": "10s", "ecn": False}})
        self.insert(point("codel.schedule", Span(0, 0), 1))
        self.expect([CAPABLE, CAPABLE], [CAPABLE])

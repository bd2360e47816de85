"""ECN marks. A test cannot make BMv2 queue, so it lowers the threshold instead."""

from p4fabric.entries import entry
from p4fabric_lab.testing.fabric import H1, H2, FabricTest
from p4fabric_lab.testing.packets import at_h2, ethernet, udp

DSCP_EF = 46 << 2


class OnlyCapablePacketsAreMarkedAndOnlyFromTheThreshold(FabricTest):
    def runTest(self):
        self.start()
        self.expect_codepoints([0, 1, 2, 3])
        self.modify(entry("ecn.thresholds", {"port": H2}, "mark_from", depth=0))
        self.expect_codepoints([0, 3, 3, 3])

    def expect_codepoints(self, expected):
        outputs = self.exchange(H1, *(ethernet() / udp(tos=DSCP_EF | ecn) for ecn in range(4)))
        self.assertEqual(outputs, {H2: [at_h2(udp(tos=DSCP_EF | ecn)) for ecn in expected]})

"""The load balancers. A test cannot hurry the switch's clock, so its gaps are an hour or a tick."""

import time
from dataclasses import replace

from scapy.layers.l2 import Ether

from p4fabric.entries import default_entry, entry
from p4fabric.topology import Port
from p4fabric_lab.testing.fabric import H1, H2, SPINE1, SPINE2, TOPOLOGY, FabricTest
from p4fabric_lab.testing.packets import H2_IP, H3_IP, aged, at_h2, ethernet, udp

SPINES = {SPINE1, SPINE2}
HOUR = "3600s"
FAR_LEAF = 1
HIGH_PRIORITY = 32 << 2


def to_h3(sport=2000, **fields):
    return ethernet() / udp(sport, dst=H3_IP, **fields)


def conga_tag(leaf, uplink, congestion, echoed_uplink, echoed_congestion):
    return bytes([0x0E, leaf, uplink << 4 | echoed_uplink, congestion, echoed_congestion])


class BalancerTest(FabricTest):
    def balance(self, **settings):
        self.program({"load_balancer": settings, "priorities": {}})

    def ports_taken(self, frames):
        return set(self.exchange(H1, *frames))


class ScatterSendsOneFlowByEverySpineAndChangesOnlyTheTtl(BalancerTest):
    def runTest(self):
        self.balance(kind="scatter")
        outputs = self.exchange(H1, *[to_h3()] * 40)
        sent = bytes(ethernet() / aged(udp(2000, dst=H3_IP)))
        self.assertEqual(set(outputs), SPINES)
        self.assertEqual(outputs[SPINE1] + outputs[SPINE2], [sent] * 40)


class WcmpSendsAQuarterOfTheFlowsByASpineWithAThirdOfTheOthersWayOnward(BalancerTest):
    topology = replace(
        TOPOLOGY, links=(*TOPOLOGY.links[:-1], Port("leaf2", 3, "spine2", 2, 10**8 // 3, 1000))
    )

    def runTest(self):
        self.balance(kind="wcmp")
        by_slow_spine = 0
        for first in range(2000, 2200, 40):
            flows = [to_h3(sport) for sport in range(first, first + 40)]
            by_slow_spine += len(self.exchange(H1, *flows).get(SPINE2, ()))
        self.assertAlmostEqual(by_slow_spine, 50, delta=18)  # three standard deviations
        self.assertEqual(len(self.ports_taken([to_h3()] * 40)), 1)


class AFlowletKeepsToOneSpineAndAPauseLetsItsFlowMove(BalancerTest):
    def runTest(self):
        self.balance(kind="flowlet", gap=HOUR)
        self.assertEqual(len(self.ports_taken([to_h3()] * 40)), 1)
        self.modify(default_entry("balancer.mode", "switch_flowlets", gap=1))
        taken = set()
        for _ in range(40):
            time.sleep(0.001)  # more than two of the sketch's ticks
            taken |= self.ports_taken([to_h3()])
            if taken == SPINES:
                break
        self.assertEqual(taken, SPINES)


class CongaTest(BalancerTest):
    def setUp(self):
        super().setUp()
        self.balance(kind="conga", gap=HOUR, aging=HOUR, tau="1000s")

    def hear(self, port, *tag):
        """From the far leaf. The host gets no tag."""
        datagram = udp(src=H3_IP, dst=H2_IP)
        frame = ethernet(src=(conga_tag(FAR_LEAF, *tag) + b"\0").hex(":")) / datagram
        outputs = self.exchange(port, frame)
        self.assertEqual(outputs, {H2: [at_h2(datagram)]})

    def new_flows(self, first):
        return self.ports_taken(to_h3(sport) for sport in range(first, first + 30))


class CongaSendsNewFlowletsByTheBestUplinkThatItHasHeardOf(CongaTest):
    def runTest(self):
        self.assertEqual(self.new_flows(1000), SPINES)
        self.hear(SPINE1, 0, 0, 0, 5)
        self.hear(SPINE1, 0, 0, 1, 2)
        self.assertEqual(self.new_flows(2000), {SPINE2})
        self.hear(SPINE1, 0, 0, 0, 3)  # still worse
        self.hear(SPINE1, 0, 0, 7, 0)  # there is no such uplink
        self.hear(H1, 0, 0, 0, 0)  # and a host has no say
        self.assertEqual(self.new_flows(3000), {SPINE2})
        self.hear(SPINE1, 0, 0, 1, 6)
        self.hear(SPINE1, 0, 0, 0, 3)
        self.assertEqual(self.new_flows(4000), {SPINE1})
        self.assertEqual(self.new_flows(2000), {SPINE2})


class CongaEchoesEachPathsCongestionToTheLeafThatUsedIt(CongaTest):
    def runTest(self):
        self.hear(SPINE1, 0, 6, 0, 0)
        self.hear(SPINE2, 1, 3, 0, 0)
        outputs = self.exchange(H1, *[to_h3()] * 40)
        tags = {frame[6:11] for frame in outputs[SPINE1]}
        self.assertEqual(tags, {conga_tag(0, 0, 0, 0, 6), conga_tag(0, 0, 0, 1, 3)})


class CongaRaisesATagToTheLevelOfTheLink(BalancerTest):
    def runTest(self):
        # An eighth of 100 Mb/s is 2,560 bytes in this tau. Then the meter stops fading.
        self.balance(kind="conga", gap=HOUR, tau="1638400ns")
        self.modify(default_entry("conga_meter.mode", "on", decay=1))
        frame = to_h3() / bytes(940)
        del frame.len, frame["UDP"].len
        [frames] = self.exchange(H1, *[frame] * 22).values()
        expected = [min(7, 1000 * count // 2560) for count in range(1, 23)]
        self.assertEqual(
            [Ether(each).src.split(":")[3] for each in frames], [f"0{n}" for n in expected]
        )


class DetailAvoidsAPortWhoseQueueIsLongForThePacketsPriority(BalancerTest):
    def runTest(self):
        """The queue to spine1 seems never to drain, once egress has stopped telling of it."""
        self.balance(kind="detail", busy="3KB", full="60KB")
        self.assertEqual(self.ports_taken([to_h3()] * 40), SPINES)
        self.delete(entry("departures.ports", {"port": SPINE1}, "update", signal=0))
        for _ in range(2):
            self.exchange(H1)  # which sends an ARP reply by each port
        self.assertEqual([self.ports_taken([to_h3()]) for _ in range(20)], [{SPINE2}] * 20)
        sent = [self.exchange(H1, to_h3(tos=HIGH_PRIORITY)) for _ in range(40)]
        self.assertEqual(sum(SPINE1 in outputs for outputs in sent), 2)

"""RCP and XCP. Intervals pass in real time, so these tests hold only what any timing gives."""

import time

from scapy.layers.inet import UDP
from scapy.layers.l2 import Ether

from p4fabric.feedback import FeedbackPlan
from p4fabric.layers.feedback import Feedback
from p4fabric_lab.testing.fabric import H1, H2, FabricTest
from p4fabric_lab.testing.packets import H3_IP, at_h2, ethernet, ip

HOST_KBPS, SPINE_KBPS = 10_000, 100_000
INTERVAL_NS = 16_384_000
PAYLOAD = bytes(range(250)) * 4


def data(dst=None, **fields):
    return ip(**({"dst": dst} if dst else {})) / UDP(sport=40000) / Feedback(**fields) / PAYLOAD


class FeedbackTest(FabricTest):
    def answers(self, *datagrams):
        (frames,) = self.exchange(H1, *(ethernet() / each for each in datagrams)).values()
        return [Ether(frame)[Feedback] for frame in frames]


class RcpOffersAllOfAnIdlePortAndNeverRaisesAnAllowance(FeedbackTest):
    def runTest(self):
        self.start(feedback=FeedbackPlan("rcp", INTERVAL_NS))
        self.assertEqual(
            self.exchange(H1, ethernet() / data(), ethernet() / data(allowed_kbps=7)),
            {
                H2: [
                    at_h2(data(allowed_kbps=HOST_KBPS, interval_ns=INTERVAL_NS)),
                    at_h2(data(allowed_kbps=7, interval_ns=INTERVAL_NS)),
                ]
            },
        )
        self.assertEqual(self.answers(data(H3_IP))[0].allowed_kbps, SPINE_KBPS)


class BothSlowAFlowThatOverloadsItsPortAndRelentOnceItIsIdle(FeedbackTest):
    def runTest(self):
        """The port carries 20 KB in an interval, and nothing here holds a burst to that."""
        for kind in ("rcp", "xcp"):
            self.start(feedback=FeedbackPlan(kind, INTERVAL_NS))
            packet = data(rate_kbps=HOST_KBPS, span_ns=4_000_000) / bytes(4000)
            burst = [bytes(ethernet() / packet)] * 8
            for _ in range(200):
                frames = self.exchange(H1, *burst)[H2]
                if Ether(frames[-1])[Feedback].allowed_kbps < HOST_KBPS * 0.8:
                    break
            else:
                self.fail(f"{kind} never slowed the flow")
            time.sleep(5 * INTERVAL_NS / 1e9)
            self.assertGreaterEqual(self.answers(packet)[0].allowed_kbps, HOST_KBPS)


class XcpGivesALoneFlowHalfOfTheSpareCapacity(FeedbackTest):
    def runTest(self):
        self.start(feedback=FeedbackPlan("xcp", INTERVAL_NS, error=0.01))
        packet = data(rate_kbps=1000, span_ns=INTERVAL_NS)
        self.answers(packet)
        time.sleep(5 * INTERVAL_NS / 1e9)
        rise_kbps = self.answers(packet)[0].allowed_kbps - 1000
        self.assertAlmostEqual(rise_kbps / (HOST_KBPS / 2), 1, delta=0.04)


class WhatIsNotOursOrNotAskedForPassesUntouched(FabricTest):
    def runTest(self):
        self.start()
        self.assertEqual(self.exchange(H1, ethernet() / data()), {H2: [at_h2(data())]})
        self.start(feedback=FeedbackPlan("rcp", INTERVAL_NS))
        datagrams = [
            ip() / UDP(dport=4793) / (b"\xff" * 40),  # has a checksum
            ip() / UDP(dport=4793, chksum=0) / (b"\xff" * 19),
        ]
        outputs = self.exchange(H1, *(ethernet() / each for each in datagrams))
        self.assertEqual(outputs, {H2: [at_h2(each) for each in datagrams]})

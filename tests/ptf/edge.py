"""AC/DC and the rate limiters. The switch is h1's edge, and the test plays h1 and h3's edge.

Scapy works out each expected checksum afresh, where the switch only mends one.
"""

import struct

from scapy.layers.inet import IP, TCP
from scapy.layers.l2 import Ether

from p4fabric_lab.testing.fabric import H1, SPINE1, FabricTest
from p4fabric_lab.testing.packets import H1_IP, H3_IP, aged, ethernet, ip, udp

MSS, SCALE, WIDE_OPEN = 1000, 3, 60_000
FIRST = 2**32 - 4500  # so that sequence numbers wrap
LINUX = [("MSS", MSS), ("SAckOK", b""), ("Timestamp", (1, 0)), ("NOP", None), ("WScale", SCALE)]
ENFORCED, ECT1, ECT0, CE = 4, 1, 2, 3


def marks(total_bytes, marked_bytes):
    return [(254, struct.pack("!HII", 0xACDC, total_bytes, marked_bytes))]


def from_h1(segment=0, size=MSS, port=40000, tos=0, **fields):
    fields = {"flags": "A", "seq": (FIRST + segment * MSS) % 2**32, "ack": 1, **fields}
    return ip(dst=H3_IP, tos=tos) / TCP(sport=port, dport=80, **fields) / (b"\xa5" * size)


def to_h1(acked=0, size=0, port=40000, tos=0, **fields):
    fields = {"flags": "A", "ack": (FIRST + acked * MSS) % 2**32, "window": WIDE_OPEN, **fields}
    return ip(src=H3_IP, dst=H1_IP, tos=tos) / TCP(sport=80, dport=port, **fields) / (b"z" * size)


class EdgeTest(FabricTest):
    def carry(self, datagram):
        """What the switch makes of it, or None."""
        outputs = self.exchange(H1 if datagram.src == H1_IP else SPINE1, ethernet() / datagram)
        return next((Ether(frames[0])[IP] for frames in outputs.values()), None)

    def expect(self, datagram, result=None):
        self.assertEqual(bytes(self.carry(datagram)), bytes(aged(result or datagram)))

    def connect(self, port=40000, options=LINUX, reserved=ENFORCED):
        self.carry(from_h1(size=0, port=port, flags="S", seq=FIRST - 1, options=options))
        return self.carry(to_h1(port=port, flags="SA", options=LINUX, reserved=reserved))

    def send(self, segments, **fields):
        outputs = self.exchange(H1, *(ethernet() / from_h1(each, **fields) for each in segments))
        return sum(map(len, outputs.values()))

    def window_after(self, acked, **fields):
        return self.carry(to_h1(acked, **fields)).window << SCALE

    def events(self):
        return {row["event"]: row["count"] for row in self.rows("edge") if row["switch"] == "leaf1"}


class TheWindowStartsAtTenSegmentsAndIsScaledAsTheHandshakeAgreed(EdgeTest):
    def runTest(self):
        self.start({"acdc": {}})
        self.assertEqual((self.connect().window, self.carry(to_h1()).reserved), (10 * MSS, 0))
        self.send(range(10))
        self.expect(to_h1(2, options=marks(2080, 0)), to_h1(2, window=12 * MSS >> SCALE))
        self.expect(to_h1(3, window=100))  # a smaller one is the receiver's own business
        self.connect(port=40001, options=[("MSS", 500)])
        self.expect(to_h1(port=40001), to_h1(port=40001, window=10 * 500))


class MarksCutTheWindowOnceARoundByAlphaAndPriority(EdgeTest):
    def runTest(self):
        self.start({"acdc": {"classes": [{"match": {"src_port": 40001}, "priority": 0.5}]}})
        for port, kept in ((40000, 1 - 1 / 2), (40001, 1 - 3 / 4)):
            self.connect(port)
            self.send(range(10), port=port)
            for acked in (1, 2):
                window = self.window_after(acked, port=port, options=marks(*[acked * 1040] * 2))
                self.assertAlmostEqual(window, 10 * MSS * kept, delta=30)


class ARetransmissionHalvesTheWindow(EdgeTest):
    def runTest(self):
        self.start({"acdc": {}})
        self.connect()
        self.send([*range(10), 0, 1])
        self.assertEqual(self.window_after(2), 5 * MSS)


class EcnIsSetOnTheWayInAndCountedAndHiddenOnTheWayOut(EdgeTest):
    def runTest(self):
        self.start({"acdc": {}})
        self.connect()
        self.expect(from_h1(), from_h1(tos=ECT0, reserved=ENFORCED))
        self.expect(from_h1(1, tos=ECT1), from_h1(1, tos=ECT0, reserved=ENFORCED | ECT1))
        small = {"size": 61, "window": 100}
        self.expect(to_h1(tos=CE, reserved=ENFORCED, **small), to_h1(**small))
        self.expect(to_h1(tos=CE, reserved=ENFORCED | ECT1, **small), to_h1(tos=ECT1, **small))
        self.expect(to_h1(tos=ECT0, reserved=ENFORCED, **small), to_h1(**small))
        stamps = [("NOP", None), ("NOP", None), ("Timestamp", (7, 8))]
        with_marks = from_h1(size=0, options=marks(303, 202) + stamps)
        self.expect(from_h1(size=0, options=stamps), with_marks)
        self.expect(from_h1(size=0, options=marks(9, 0) + stamps, reserved=7), with_marks)
        self.expect(from_h1(size=0, options=stamps * 3))  # which has no room


class WhatIsSentBeyondTheWindowIsDropped(EdgeTest):
    def runTest(self):
        self.start({"acdc": {"classes": [{"match": {"src_port": 40001}, "exempt": True}]}})
        self.connect()
        self.assertEqual(self.send(range(14)), 10)
        self.connect(40001)
        self.assertEqual(self.send(range(14), port=40001), 14)
        self.expect(to_h1(1, port=40001))
        policed = {"switch": "leaf1", "reason": "beyond_window", "packets": 4}
        self.assertEqual(self.rows("drops"), [policed])


class ACappedFlowGetsNoMoreWindowThanItsRateHasEarned(EdgeTest):
    def runTest(self):
        by_window = {"match": {"src_port": 40001}, "max_window": "4KB"}
        self.start({"acdc": {"classes": [by_window, {"max_rate": "1kbps"}]}})
        self.assertEqual(self.connect(40001).window, 4000)
        self.connect()
        self.send(range(10))
        self.assertAlmostEqual(self.window_after(6), 4 * MSS, delta=MSS)


class AFlowThatCollidesOrWasMissedPassesUnharmedAndIsCounted(EdgeTest):
    def runTest(self):
        self.start({"acdc": {"connections": 2}})
        self.expect(from_h1(port=1))
        self.expect(to_h1(1, port=1, tos=CE))
        self.assertEqual(self.events(), {"missed_handshake": 1, "untracked_packet": 2})

        self.start({"acdc": {"connections": 2}})
        windows = [self.connect(port).window for port in (1, 2, 3)]
        self.assertEqual(windows, [10 * MSS, 10 * MSS, WIDE_OPEN])
        self.expect(from_h1(50, port=3))
        self.expect(to_h1(51, port=3))
        self.assertEqual(self.events()["collided"], 1)
        self.assertEqual([row["kind"] for row in self.rows("findings")], ["unenforced"])


class NothingIsEnforcedUnlessTheFarEdgeHasACellToo(EdgeTest):
    def runTest(self):
        self.start({"acdc": {}})
        self.connect(reserved=0)
        self.expect(from_h1(50))
        self.expect(to_h1(51))


class ASynThatIsSignedOrCutShortPassesAndIsNotFollowed(EdgeTest):
    def runTest(self):
        self.start({"acdc": {}})
        self.assertEqual(self.connect(options=[(19, bytes(16)), *LINUX[:1]]).window, WIDE_OPEN)
        self.start()
        syn = ip(dst=H3_IP) / TCP(flags="S", dataofs=8)
        self.expect(syn)


def limiter(kind):
    """So slow that a queue does not drain while a test runs. Its burst is 1,514 B."""
    tenant = {"host": "h1", "rate": "1kbps", "threshold": "3KB", "match": {"dst": "h3"}}
    return {"rate_limiter": {"kind": kind, "tenants": [tenant]}}


class DirectMarkingSetsEceWhileTheTenantsQueueIsLong(EdgeTest):
    def runTest(self):
        self.start(limiter("dem"))
        self.send(range(4))
        self.exchange(H1, *[ethernet() / udp()] * 20)  # which is no tenant's
        self.expect(to_h1(1))
        self.send(range(4, 8))
        self.expect(to_h1(2), to_h1(2, flags="AE"))
        self.expect(to_h1(flags="SA"))


class SpringAddsASegmentForEachAckUntilTheQueueIsLongAndThenCuts(EdgeTest):
    def runTest(self):
        self.start(limiter("spring"))
        self.connect(reserved=0)
        self.send(range(2))
        self.expect(to_h1(1), to_h1(1, window=11 * MSS >> SCALE))
        self.send(range(2, 24))
        backlog_bytes = 74 + 24 * 1054 - 1514
        kept = 1 - 0.5 * (1 - 6000 / backlog_bytes)
        self.assertAlmostEqual(self.window_after(2), 11 * MSS * kept, delta=250)
        self.assertEqual([self.window_after(acked) for acked in range(3, 8)][-1], 2 * MSS)

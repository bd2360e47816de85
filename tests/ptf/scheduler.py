"""Calendar queues, rotated by the controller. Each frame here is one round's quantum."""

import time
from collections import defaultdict

from scapy.layers.inet import IP, UDP
from scapy.layers.l2 import Ether

from p4fabric.commands import Op, Target
from p4fabric.entries import default_entry
from p4fabric.layers.command import Command
from p4fabric_lab.testing.fabric import H1, H2, SPINE1, SPINE2, FabricTest
from p4fabric_lab.testing.p4runtime import PATIENCE_S
from p4fabric_lab.testing.packets import H3_IP, at_h2, ethernet, ip

AFQ = {"quantum": "128B"}
ECN_CAPABLE, ECN_CONGESTED = 2, 3


def datagram(sport=1000, **fields):
    return ip(**fields) / UDP(sport=sport, dport=5001) / bytes(128 - 42)


class CalendarTest(FabricTest):
    def days(self):
        """The head, and the first day that is open."""
        return divmod(self.ask(Command(target=Target.CALENDAR, index=H2)).clock, 2**16)

    def expect_days(self, *days):
        deadline_s = time.monotonic() + PATIENCE_S
        while (found := self.days()) != days:
            self.assertLess(time.monotonic(), deadline_s, f"the calendar stays at {found}")

    def exchange_all(self, *frames):
        """Here ARP is urgent, so on BMv2 the marker of `exchange` can overtake what is queued."""
        deadline_s, outputs = time.monotonic() + PATIENCE_S, defaultdict(list)
        unseen, sent = len(frames) + self.counted_packets("refusals.packets", 0), frames
        while unseen > self.counted_packets("refusals.packets", 0):
            self.assertLess(time.monotonic(), deadline_s, "packets neither left nor were refused")
            for port, left in self.exchange(H1, *sent).items():
                outputs[port] += left
                unseen -= len(left)
            sent = ()
        return dict(outputs)

    def pass_one(self, number):
        outputs = self.exchange_all(ethernet() / datagram(id=number))
        self.assertEqual(outputs, {H2: [at_h2(datagram(id=number))]})

    def hold_still(self, settings):
        """Nothing tells ingress of a later day, as if the port were stuck on the first."""
        self.program({"scheduler": settings})
        blind = {"first_queue": 16, "depths": 0, "logical": 0, "ns_per_tick": 0}
        self.modify(
            default_entry("scheduler.pace", "polled", silence=2**31),
            default_entry("scheduler.exit_mode", "on", **blind),
        )

    def delivered(self, datagrams):
        frames = self.exchange_all(*(ethernet() / each for each in datagrams)).get(H2, [])
        return sorted((Ether(frame)[IP] for frame in frames), key=lambda packet: packet.id)


class EachLaterDayRotatesTheRingInThreeSteps(CalendarTest):
    def runTest(self):
        self.start({"scheduler": AFQ})
        for day in range(18):
            self.pass_one(day)
            self.expect_days(day, day)
        self.assertEqual(self.queues.leaders, [(H2, day % 16) for day in range(1, 18)])


class WithoutTheControllerTheRingEndsAsOneQueueThatRefusesNothing(CalendarTest):
    def runTest(self):
        self.program({"scheduler": AFQ})
        for day in range(16):
            self.pass_one(day)
            self.expect_days(day, 0)
        self.assertEqual(len(self.delivered(datagram(id=n) for n in range(40))), 40)


class AFlowIsMarkedFromEightRoundsAndRefusedFromFifteen(CalendarTest):
    def runTest(self):
        self.hold_still(AFQ)
        packets = self.delivered(datagram(id=n, tos=ECN_CAPABLE) for n in range(20))
        self.assertEqual([each.tos for each in packets], [ECN_CAPABLE] * 8 + [ECN_CONGESTED] * 7)
        self.assertEqual(self.counted_packets("refusals.packets", 0), 5)
        [other] = self.delivered([datagram(1001, tos=ECN_CAPABLE)])
        self.assertEqual(other.tos, ECN_CAPABLE)

        # What was refused was not charged: three days on, there is room for three.
        self.send_packet_out(ethernet() / Command(op=Op.ROTATE, index=H2, token=3))
        self.expect_days(3, 0)
        self.assertEqual(len(self.delivered([datagram()] * 5)), 3)


class ATenantsFlowsShareItsWeight(CalendarTest):
    def runTest(self):
        self.hold_still({**AFQ, "classes": [{"match": {"src": "h1"}, "tenant": "a", "weight": 2}]})
        self.assertEqual(len(self.delivered(datagram(1000 + n) for n in range(40))), 30)


class BidsAndDaysWrap(CalendarTest):
    def runTest(self):
        self.hold_still(AFQ)
        for day in (30_000, 60_000, 2**16 - 4):
            self.send_packet_out(ethernet() / Command(op=Op.REOPEN, index=H2, token=day))
            self.expect_days(day, day)
            self.assertEqual(len(self.delivered([datagram()] * 20)), 15)
        self.send_packet_out(ethernet() / Command(op=Op.ROTATE, index=H2, token=2))
        self.expect_days(2, 2**16 - 4)
        self.assertEqual(len(self.delivered([datagram()] * 20)), 6)


class AHostCannotRotateACalendar(CalendarTest):
    def runTest(self):
        self.program({"scheduler": AFQ})
        forged = [ethernet() / Command(op=op, index=H2, token=5) for op in (Op.ROTATE, Op.REOPEN)]
        self.assertEqual(self.exchange(H1, *forged), {})
        self.assertEqual((self.days(), self.drops()), ((0, 0), {"foreign_header": 2}))


class SlackIsPassedOnLessTheWait(CalendarTest):
    def runTest(self):
        self.program({"scheduler": {"kind": "edf"}})
        outputs = self.exchange_all(ethernet(dst="06:51:f0:00:00:00") / datagram(dst=H3_IP))
        [frame] = [*outputs.get(SPINE1, []), *outputs.get(SPINE2, [])]
        self.assertEqual(frame[:2], b"\x06\x51")
        self.assertIn(0xF000_0000 - int.from_bytes(frame[2:6]), range(2 * 10**9))

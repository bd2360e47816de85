"""Sundial's protocol. A time-out here is over at once or never, so no test depends on its pace."""

import time

from ptf.testutils import send_packet
from scapy.layers.l2 import Ether

from p4fabric.clocks.reading import Mode, decode_reading, root_id, ticks_between
from p4fabric.commands import Op, Target, encode_command
from p4fabric.entries import Range, default_entry, entry
from p4fabric.layers.command import Command
from p4fabric.layers.sundial import Sundial
from p4fabric_lab.testing.fabric import H1, H2, SPINE1, SPINE2, SWITCH, TOPOLOGY, FabricTest
from p4fabric_lab.testing.p4runtime import PATIENCE_S
from p4fabric_lab.testing.packets import ethernet

SPINE1_ROOT, OWN_ROOT = root_id(2, era=7), root_id(0, era=9)
NOON = 0xABCD_0000_0000
# In ticks. The bases are more than a test can take, and FAR is more than any bound.
BASE, BACKUP_BASE, HOP_ERROR, DRIFT, FAR = 10**8, 2 * 10**8, 5, 18, 10**9
AT_ONCE, NEVER = 1, 2**30


class SundialTest(FabricTest):
    def begin(self, **role):
        """leaf1 follows spine1, has spine2 as its backup, and is the parent of h1."""
        self.program()
        self.insert(
            entry("drift.steps", {"age": Range(0, 2**20 - 1)}, "at_most", priority=1, ticks=DRIFT),
            entry("sundial.known", {"mode": Mode.PRIMARY}),
        )
        self.call(self.client.set_multicast_group(1, [H1]))
        self.modify(default_entry("sundial.mode", "on"))
        self.assign(**role)
        for port in (SPINE1, SPINE2):
            self.send_packet_out(encode_command(Op.DELAY_TICK, Target.NONE, port))
            request = self.next_message(port, Op.DELAY_REQUEST)
            self.send(port, Op.DELAY_REPLY, ticks=request.ticks)

    def assign(self, **changes):
        role = {
            "generation": 1,
            "first_mode": Mode.PRIMARY,
            "parent": SPINE1,
            "backup_parent": SPINE2,
            "base": BASE,
            "backup_base": BACKUP_BASE,
            "hop_error": HOP_ERROR,
            "own_root": OWN_ROOT,
            "timeout": NEVER,
            "election_timeout": 0,
            "interval": AT_ONCE,
        }
        self.modify(default_entry("sundial.plan", "assign", **role | changes))

    def send(self, port, op=Op.SYNC, **fields):
        message = Sundial(**{"ticks": NOON, "base": 10, "root": SPINE1_ROOT} | fields)
        send_packet(self, port, bytes(ethernet() / Command(op=op) / message).ljust(60, b"\0"))

    def next_message(self, port, op=Op.SYNC):
        frame = self.dataplane.poll(port_number=port, timeout=PATIENCE_S).packet
        self.assertIsNotNone(frame, f"no message left by port {port}")
        self.assertEqual((len(frame), Ether(frame)[Command].op), (60, op))
        again = Ether(frame)
        del again[Sundial].check
        self.assertEqual(bytes(again), frame)
        return Ether(frame)[Sundial]

    def fall_into_step(self):
        for _ in range(2):
            self.send(SPINE1)
            message = self.next_message(H1)
        return message

    def clock_tick(self, op=Op.CLOCK_TICK):
        self.send_packet_out(encode_command(op, Target.NONE, 0))

    def reading(self, mode=None):
        """A new state takes a second pass, which a query may overtake."""
        deadline_s = time.monotonic() + PATIENCE_S
        while True:
            answer = self.ask(Command(op=Op.READ, target=Target.CLOCK))
            reading = decode_reading(bytes(answer.payload), SWITCH, TOPOLOGY)
            if mode in (None, reading.mode):
                return reading
            self.assertLess(time.monotonic(), deadline_s, f"it stays {reading}")

    def assertSoonAfterNoon(self, ticks):
        self.assertTrue(0 < ticks_between(NOON, ticks) < BASE)


class TheParentsTimeIsTakenAndPassedOnWithABound(SundialTest):
    def runTest(self):
        self.begin()
        self.assertIsNone(self.reading().bound)
        message = self.fall_into_step()
        self.assertEqual((message.hops, message.base, message.root), (1, 15, SPINE1_ROOT))
        self.assertSoonAfterNoon(message.ticks)
        reading = self.reading()
        self.assertEqual((reading.root, reading.bound), ("spine1", BASE + DRIFT))
        self.assertSoonAfterNoon(reading.time)
        self.assertEqual(self.exchange(H2), {})


class ADelayRequestIsAnsweredWithTheTimeThatItWaited(SundialTest):
    def runTest(self):
        self.begin()
        self.send(H2, Op.DELAY_REQUEST)
        waited = self.next_message(H2, Op.DELAY_REPLY).ticks - NOON
        self.assertTrue(0 <= waited < BASE)


class OnlyWholeMessagesFromTheParentAreHeard(SundialTest):
    def runTest(self):
        self.begin()
        self.fall_into_step()
        for port in (SPINE2, H2):
            self.send(port, hops=1)
        self.send(SPINE1, hops=2, check=0)
        for op in (Op.CLOCK_COMMIT, Op.CLOCK_TICK):
            self.send(H2, op)
        self.assertEqual(self.exchange(H2), {})
        self.send(SPINE1, hops=3)
        self.assertEqual(self.next_message(H1).hops, 4)
        self.assertEqual(self.drops(), {"malformed": 1, "foreign_header": 2})


class ASilentParentIsLeftForTheBackupAndTheControllerIsTold(SundialTest):
    def runTest(self):
        self.begin()
        self.fall_into_step()
        self.assign(timeout=AT_ONCE)
        self.send(SPINE2, hops=4)
        self.assertEqual(self.next_message(H1).hops, 5)
        self.assertEqual(self.reading(Mode.BACKUP).bound, BACKUP_BASE + DRIFT)
        self.clock_tick(Op.CLOCK_CHECK)
        self.assertEqual(Ether(self.next_packet_in().payload)[Command].op, Op.CLOCK_CHECK)
        self.assign(generation=2)
        self.send(SPINE1)
        self.next_message(H1)
        self.assertEqual(self.reading(Mode.PRIMARY).bound, BASE + DRIFT)


class TheBackupRootElectsItselfAtTheSecondTimeOut(SundialTest):
    def runTest(self):
        self.begin()
        self.fall_into_step()
        self.assign(timeout=AT_ONCE, election_timeout=AT_ONCE)
        self.clock_tick()
        self.reading(Mode.BACKUP)
        self.clock_tick()
        message = self.next_message(H1)
        self.assertEqual((message.hops, message.base, message.root), (0, HOP_ERROR, OWN_ROOT))
        self.assertSoonAfterNoon(message.ticks)
        reading = self.reading(Mode.ROOT)
        self.assertEqual((reading.root, reading.bound), (SWITCH, 0))


class AClockThatBothParentsContradictEvictsItself(SundialTest):
    def runTest(self):
        self.begin()
        self.fall_into_step()
        self.send(SPINE1, ticks=NOON + FAR)
        self.assertIsNone(self.reading(Mode.BACKUP).bound)
        self.send(SPINE2, ticks=NOON + FAR)
        reading = self.reading(Mode.EVICTED)
        self.assertIsNone(reading.bound)
        self.assertSoonAfterNoon(reading.time)
        self.assertEqual(self.exchange(H2), {})


class AParentThatTheBackupContradictsIsLeft(SundialTest):
    def runTest(self):
        self.begin()
        self.fall_into_step()
        self.send(SPINE1, ticks=NOON - FAR)
        self.reading(Mode.BACKUP)
        self.send(SPINE2)
        self.assertSoonAfterNoon(self.next_message(H1).ticks)
        self.assertEqual(self.reading(Mode.BACKUP).bound, BACKUP_BASE + DRIFT)

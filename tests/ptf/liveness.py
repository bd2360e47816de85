"""Heartbeats, routes that avoid a silent link, and the probes of link discovery."""

import time

from scapy.layers.l2 import Ether

from p4fabric.apps.liveness import MISSES_ALLOWED
from p4fabric.commands import Op, Target, encode_command
from p4fabric.entries import entry
from p4fabric.layers.command import HEARTBEAT, Command
from p4fabric_lab.testing.fabric import H1, SPINE1, SPINE2, FabricTest
from p4fabric_lab.testing.p4runtime import PATIENCE_S
from p4fabric_lab.testing.packets import H3_IP, ethernet, udp
from p4fabric_lab.ticker import TICKER_PORT

FLOWS = [bytes(ethernet() / udp(sport, dst=H3_IP)) for sport in range(2000, 2024)]


class ATickLeavesAsAHeartbeatOnEachLinkToASwitch(FabricTest):
    def runTest(self):
        self.start()
        self.tick()
        sent = {
            port: [Ether(frame)[Command].op for frame in frames]
            for port, frames in self.exchange(H1).items()
        }
        self.assertEqual(sent, {SPINE1: [HEARTBEAT], SPINE2: [HEARTBEAT]})


class TheTickerPortMayTickButNeitherReadNorClear(FabricTest):
    def runTest(self):
        self.program()
        tick = encode_command(Op.TICK, Target.NONE, SPINE1)
        self.assertEqual(self.exchange(SPINE2, tick), {})
        (heartbeat,) = self.exchange(TICKER_PORT, tick)[SPINE1]
        self.assertEqual(Ether(heartbeat)[Command].op, HEARTBEAT)
        others = [encode_command(op, Target.FLOWSET, 0) for op in (0, 1, Op.READ, Op.CLEAR, 6)]
        self.assertEqual(self.exchange(TICKER_PORT, *others), {})
        self.assertTrue(self.channel.packets.empty())


class ASilentLinkIsReportedAndAvoidedUntilItSpeaks(FabricTest):
    def runTest(self):
        self.start()
        for _ in range(MISSES_ALLOWED):
            self.period(SPINE2)
        self.assertTrue(self.channel.digests.empty())
        self.period(SPINE2)
        self.expect_report(SPINE1, silent=1)
        self.expect_paths({SPINE2})
        self.period(SPINE1, SPINE2)
        self.expect_report(SPINE1, silent=0)
        self.expect_paths({SPINE1, SPINE2})

    def period(self, *speakers):
        for port in speakers:
            self.exchange(port, ethernet() / Command(op=HEARTBEAT))
        self.tick()
        self.exchange(H1)

    def expect_report(self, port, silent):
        (report,) = self.next_digest().data
        members = [int.from_bytes(member.bitstring) for member in report.struct.members]
        self.assertEqual(members[:2], [port, silent])

    def expect_paths(self, ports):
        deadline_s = time.monotonic() + PATIENCE_S
        while (used := set(self.exchange(H1, *FLOWS))) != ports:
            self.assertLess(time.monotonic(), deadline_s, f"flows still take {used}")


class OnlyAHeartbeatWithTheListedMarkIsShownToTheController(FabricTest):
    def runTest(self):
        self.program()
        self.exchange(SPINE1, ethernet() / Command(op=HEARTBEAT, token=0xD15C_0001))
        self.insert(entry("liveness.probes", {"mark": 0xD15C}, "show_controller"))
        probes = [ethernet() / Command(op=HEARTBEAT, index=7, token=t) for t in (2, 0xD15C_0003)]
        self.assertEqual(self.exchange(SPINE2, *probes), {})
        shown = Ether(self.next_packet_in().payload)[Command]
        # The port that it came by takes the place of the time.
        self.assertEqual((shown.token, shown.index, shown.clock), (0xD15C_0003, 7, SPINE2))

"""Blink, from TCP's segments to the port that they leave by, and to findings."""

import struct
import time
import zlib
from ipaddress import IPv4Address

from scapy.layers.inet import TCP, UDP
from scapy.layers.l2 import Ether

from p4fabric_lab.testing.fabric import H1, SPINE1, SPINE2, FabricTest
from p4fabric_lab.testing.p4runtime import PATIENCE_S
from p4fabric_lab.testing.packets import H1_IP, H3_IP, ethernet, ip

# With so long a time-out, the whole of a test falls within one window.
SETTINGS = {"blink": {"timeout": "60s", "least_flows": 4}}
ROUTED_PROBE = "02:fa:b2:00:00:01"
FIRST, SECOND, THIRD = 2**32 - 150, 2**32 - 50, 50  # segments of 100 bytes, across the wrap


def cell_of(flow):
    addresses = int(IPv4Address(H1_IP)), int(IPv4Address(H3_IP))
    crc = zlib.crc32(struct.pack(">3I2HI", 0, *addresses, flow, 80, 6))
    return crc * 0x9E3779B1 % 2**32 >> 26


# Source ports, of which no two contend for a cell.
FLOWS = list({cell_of(flow): flow for flow in range(40000, 40100)}.values())[:28]


class BlinkTest(FabricTest):
    def begin(self):
        """Returns seven flows that are routed through each spine, and have sent two segments."""
        self.start(SETTINGS)
        taken = self.send(FLOWS, FIRST)
        flows = [[f for f in taken if taken[f] == port][:7] for port in (SPINE1, SPINE2)]
        self.send({*taken} - {*flows[0], *flows[1]}, SECOND, flags="FA")
        self.send([*flows[0], *flows[1]], SECOND)
        self.assertEqual([len(each) for each in flows], [7, 7])
        return flows

    def send(self, flows, sequence, flags="A", payload=100):
        """The port that each flow's segment left by."""
        return self.deliver(
            [
                TCP(sport=flow, dport=80, seq=sequence, flags=flags) / bytes(payload)
                for flow in flows
            ]
        )

    def deliver(self, segments):
        taken = {}
        for first in range(0, len(segments), 8):  # or BMv2 would miss some
            frames = [ethernet() / ip(dst=H3_IP) / each for each in segments[first : first + 8]]
            for port, outputs in self.exchange(H1, *frames).items():
                frames = [Ether(frame) for frame in outputs]
                taken |= {each.sport: port for each in frames if each.dst != ROUTED_PROBE}
        self.assertEqual(len(taken), len(segments))
        return taken

    def assert_through(self, port, taken):
        self.assertEqual({*taken.values()}, {port})

    def awaited(self, table, count):
        async def read():
            return self.controller.tables()[table].to_pylist()

        deadline_s = time.monotonic() + PATIENCE_S
        while len(self.call(read())) < count and time.monotonic() < deadline_s:
            time.sleep(0.01)
        return self.call(read())

    def events(self, count):
        return [(row["event"], row["next_hop"]) for row in self.awaited("reroutes", count)]


class ASecondWaveMovesAllOfThePrefixOffThatNextHop(BlinkTest):
    def runTest(self):
        stuck, _ = self.begin()
        self.assert_through(SPINE1, self.send(stuck, FIRST))
        self.assert_through(SPINE2, self.send(stuck, FIRST))
        self.assert_through(SPINE2, self.send(stuck, THIRD))
        self.assert_through(SPINE2, self.deliver([UDP(sport=n, dport=9) for n in range(16)]))
        self.assertEqual(self.events(2), [("reroute", "spine1"), ("backup_works", "spine2")])
        (finding,) = self.awaited("findings", 1)
        self.assertEqual((finding["kind"], finding["place"]), ("reroute", "leaf1->spine1"))
        self.assertIn("7 of 7 watched TCP flows from leaf1 to h3", finding["detail"])


class AMinorityOfStalledFlowsMovesNothing(BlinkTest):
    def runTest(self):
        flows, _ = self.begin()
        for _ in range(4):
            self.assert_through(SPINE1, self.send(flows[:3], FIRST))
        self.send(flows[3:4], FIRST)
        self.assert_through(SPINE2, self.send(flows[:1], FIRST))


class FlowsThatGoOnAfterEachRetransmissionMoveNothing(BlinkTest):
    def runTest(self):
        flows, _ = self.begin()
        for sequence in (SECOND, THIRD, THIRD, 150, 150, 250):
            self.assert_through(SPINE1, self.send(flows, sequence))


class RepeatedAcksAndSynsAreNotRetransmissions(BlinkTest):
    def runTest(self):
        flows, _ = self.begin()
        for flags in "AAASSS":
            self.assert_through(SPINE1, self.send(flows, THIRD, flags, payload=0))


class FlowsThatHaveClosedNoLongerCount(BlinkTest):
    def runTest(self):
        """The three that are left are a majority, but fewer than `least_flows`."""
        flows, _ = self.begin()
        self.send(flows, FIRST)
        self.send(flows[3:], THIRD, "R", payload=0)
        self.assert_through(SPINE1, self.send(flows[:3], FIRST))


class WhenTheBackupFailsTooTrafficGoesAsRouted(BlinkTest):
    def runTest(self):
        stuck, others = self.begin()
        self.send([*stuck, *others], FIRST)
        self.assert_through(SPINE2, self.send(stuck, FIRST))
        self.assert_through(SPINE1, self.send(stuck, FIRST))
        self.assert_through(SPINE2, self.send(others, FIRST))
        expected = [("reroute", "spine1"), ("backup_failed", "spine2")]
        self.assertEqual(self.events(2), expected)
        kinds = [row["kind"] for row in self.awaited("findings", 2)]
        self.assertEqual(kinds, ["reroute", "no_backup"])

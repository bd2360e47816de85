"""Presto. leaf1 is leaf 0 and leaf2 is leaf 1; tree 0 is spine1's, and tree 1 is spine2's."""

import time

from scapy.layers.inet import TCP
from scapy.layers.l2 import Ether

from p4fabric.acl import AclRule
from p4fabric.apps.liveness import MISSES_ALLOWED
from p4fabric.commands import Op, Target, encode_command
from p4fabric.layers.command import HEARTBEAT, Command
from p4fabric_lab.testing.fabric import H1, H2, SPINE1, SPINE2, FabricTest
from p4fabric_lab.testing.p4runtime import PATIENCE_S
from p4fabric_lab.testing.packets import H2_IP, H2_MAC, H3_IP, aged, at_h2, ethernet, ip, udp

PRESTO = {"load_balancer": {"kind": "presto", "flowcell": "3KB"}}
PORTS = SPINE1, SPINE2  # by tree


def label(tree, leaf=1, diverted=0):
    return f"16:fa:{diverted:02x}:{tree:02x}:00:{leaf:02x}"


def tag(flowcell):
    return (b"\x16" + flowcell.to_bytes(4) + b"\0").hex(":")


def segment(number=0, flags="A", **fields):
    """1,000 bytes, with its IP header."""
    return ip(**{"dst": H3_IP, **fields}) / TCP(seq=number, flags=flags) / bytes(960)


class PrestoTest(FabricTest):
    def send(self, segments):
        """Each one's port and frame, in the order sent."""
        outputs = self.exchange(H1, *(ethernet() / each for each in segments))
        found = [(port, Ether(frame)) for port, frames in outputs.items() for frame in frames]
        return sorted((each for each in found if TCP in each[1]), key=lambda each: each[1].seq)

    def ways(self):
        return {(port, frame.dst) for port, frame in self.send(map(segment, range(9)))}

    def fall_silent(self, port):
        for _ in range(MISSES_ALLOWED + 1):
            self.send_packet_out(encode_command(Op.TICK, Target.NONE, port))
        self.ask(Command())
        self.exchange(H1)


class FlowcellsTakeTheTreesInTurnAndOnlyTheirMacsAndTtlChange(PrestoTest):
    def runTest(self):
        self.program(PRESTO)
        segments = [segment(number) for number in range(12)]
        sent = self.send(segments)
        first_tree = PORTS.index(sent[0][0])
        for number, ((port, frame), original) in enumerate(zip(sent, segments, strict=True)):
            tree = (first_tree + number // 3) % 2
            expected = Ether(dst=label(tree), src=tag(number // 3)) / aged(original)
            self.assertEqual((port, bytes(frame)), (PORTS[tree], bytes(expected)))


class ASynOpensAFlowcell(PrestoTest):
    def runTest(self):
        self.program(PRESTO)
        sent = self.send([segment(0), segment(1, "S"), segment(2), segment(3), segment(4)])
        self.assertEqual([frame.src for _, frame in sent], [tag(n) for n in (0, 1, 1, 1, 2)])


class AFlowThatIsNotTcpKeepsToOneTree(PrestoTest):
    def runTest(self):
        self.program(PRESTO)
        self.assertEqual(len(self.exchange(H1, *[ethernet() / udp(dst=H3_IP) / bytes(900)] * 9)), 1)
        flows = [ethernet() / udp(sport, dst=H3_IP) for sport in range(2000, 2024)]
        self.assertEqual(set(self.exchange(H1, *flows)), set(PORTS))


class TheLastSwitchGivesTheHostItsMacAndTheFlowcellsNumber(PrestoTest):
    def runTest(self):
        self.program(PRESTO)
        arriving = segment(src=H3_IP, dst=H2_IP)
        outputs = self.exchange(SPINE1, Ether(dst=label(0, leaf=0), src=tag(77)) / arriving)
        self.assertEqual(outputs, {H2: [bytes(Ether(dst=H2_MAC, src=tag(77)) / aged(arriving))]})


class AHostsOwnLabelAndTagCountForNothing(PrestoTest):
    def runTest(self):
        self.program(PRESTO)
        forged, local = Ether(dst=label(0), src=tag(77)), segment(dst=H2_IP)
        self.assertEqual(self.exchange(H1, forged / local), {H2: [at_h2(local)]})
        [[frame]] = self.exchange(H1, forged / segment()).values()
        self.assertEqual(Ether(frame).src, tag(0))


class ALabelSteersAPacketInTransitButNotPastTheAcl(PrestoTest):
    def runTest(self):
        self.program(PRESTO, acl=[AclRule(deny=True, proto=17)])
        for tree, port in enumerate(PORTS):
            header = Ether(dst=label(tree), src=tag(5))
            outputs = self.exchange(SPINE1, header / segment(), header / udp(dst=H3_IP))
            self.assertEqual(outputs, {port: [bytes(header / aged(segment()))]})


class ASilentLinkFailsOverWithoutTheControllerButOnlyOnce(PrestoTest):
    def runTest(self):
        self.program(PRESTO)
        self.fall_silent(SPINE1)
        self.assertEqual(self.ways(), {(SPINE2, label(1)), (SPINE2, label(1, diverted=1))})
        [[frame]] = self.exchange(SPINE2, ethernet(dst=label(0, diverted=1)) / segment()).values()
        self.assertEqual(Ether(frame).dst, label(0xFF, diverted=1))
        self.exchange(SPINE1, ethernet() / Command(op=HEARTBEAT))
        self.assertEqual(self.ways(), {(SPINE1, label(0)), (SPINE2, label(1))})


class TheControllerThenTakesTheBrokenTreesTurnsAway(PrestoTest):
    def runTest(self):
        self.start(PRESTO)
        self.fall_silent(SPINE1)
        deadline_s = time.monotonic() + PATIENCE_S
        while (ways := self.ways()) != {(SPINE2, label(1))}:
            self.assertLess(time.monotonic(), deadline_s, f"flowcells still take {ways}")

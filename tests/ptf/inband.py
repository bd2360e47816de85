"""INT-MD 2.1 and Telemetry Report 2.0. The switch is node 1, and plays source, transit and sink."""

import struct
import time

from scapy.layers.inet import ICMP, IP, TCP, UDP, IPOption_NOP
from scapy.layers.l2 import Ether

from p4fabric.acl import AclRule
from p4fabric.layers.command import Command
from p4fabric.layers.hpcc import Hpcc
from p4fabric.layers.inband import IntMd, Report, ReportGroup
from p4fabric_lab.testing.fabric import H1, H2, SPINE1, SPINE2, FabricTest
from p4fabric_lab.testing.packets import H1_IP, H2_IP, H3_IP, aged, at_h2, ethernet, ip, udp

NODE, SPINE1_NODE, LEAF2_NODE = 1, 3, 2
NODE_AND_PORTS, NODE_AND_QUEUE = 0xC000, 0x9000
ONES = 0xFFFFFFFF
# So that nothing is news again while a test runs.
STEADY = {"period": "100000s", "latency_step": "1000s"}


def tcp(payload=b"payload", **fields):
    return ip(**fields) / TCP(sport=40000, dport=80, seq=7, flags="A") / payload


def wrapped(datagram, sport=1234, **fields):
    """As it is between switches."""
    outer = IP(bytes(datagram))
    inner, md = bytes(outer.payload), IntMd(proto=outer.proto, **fields)
    outer.remove_payload()
    outer.proto = 17
    del outer.len, outer.chksum
    return outer / UDP(sport=sport) / md / inner


def from_h3(datagram=None, **fields):
    """By way of leaf2 and spine1."""
    stack = [SPINE1_NODE, 20, LEAF2_NODE, 10]
    fields = {"instructions": NODE_AND_QUEUE, "hop_words": 2, "stack": stack, **fields}
    return ethernet() / wrapped(datagram or tcp(src=H3_IP), **fields)


class IntTest(FabricTest):
    def begin(self, settings=None, **more):
        self.start({"int": {**STEADY, **(settings or {})}}, **more)

    def forwarded(self, port, frame):
        """The port that it leaves by, and the datagram."""
        ((out, [left]),) = self.exchange(port, frame).items()
        return out, Ether(left)[IP]

    def reports(self):
        """The frames of those that have been made since the last call."""
        # A copy may still wait for the CPU port, where a command's reply would overtake it.
        time.sleep(0.1)
        self.send_packet_out(ethernet() / Command(token=0xFFFFFFFF))
        frames = []
        while True:
            frame = Ether(self.next_packet_in().payload)
            if ReportGroup in frame:
                frames.append(frame)
            elif frame[Command].token == 0xFFFFFFFF:
                return sorted(frames, key=lambda frame: frame.hardware_id)


class TheSourceLaysOutItsHeadersAsTheSpecificationDoes(IntTest):
    """INT 2.1, "Example with new UDP header and INT-MD inserted before TCP", one hop earlier."""

    def runTest(self):
        self.begin({"instructions": ["node", "queue"], "max_hops": 8})
        sent = tcp(dst=H3_IP)
        _, left = self.forwarded(H1, ethernet() / sent)
        golden = bytes.fromhex(
            "9c10 ee5d 003b 0000"  # UDP: the XOR of the host's ports, INT's port, 59 bytes
            "18 05 00 06"  # type 1, next protocol type 2; 5 words; TCP
            "20 00 02 07"  # version 2, no flags; 2 words a hop; 7 hops remain
            f"9000 0fab 0000 {left[IntMd].domain_flags:04x}"  # node id and queue; our domain
            f"00000001 0000000{left[IntMd].stack[1]}"  # a later frame may wait behind it
        )
        expected = aged(ip(dst=H3_IP, proto=17) / golden / bytes(sent)[20:])
        self.assertEqual(bytes(left), bytes(expected))


class TransitPushesItsHopOnTop(IntTest):
    def runTest(self):
        self.begin()
        sent = tcp(dst=H3_IP)
        asked = {"instructions": NODE_AND_PORTS, "hop_words": 2}
        before = wrapped(sent, stack=[9, 0x10002], remaining_hops=7, **asked)
        port, left = self.forwarded(SPINE1, ethernet() / before)
        stack = [NODE, SPINE1 << 16 | port, 9, 0x10002]
        self.assertEqual(
            bytes(left), bytes(aged(wrapped(sent, stack=stack, remaining_hops=6, **asked)))
        )


class EveryInstructionIsAnsweredInOrderOrWithOnes(IntTest):
    def runTest(self):
        self.begin()
        frame = ethernet() / wrapped(tcp(dst=H3_IP), instructions=0xFF81, hop_words=13)
        port, left = self.forwarded(SPINE1, frame)
        stack = struct.pack("!13I", *left[IntMd].stack)
        node, ports, latency, queue, arrival, departure, *rest = struct.unpack("!4I2Q5I", stack)
        self.assertEqual((node, ports, queue >> 1), (NODE, SPINE1 << 16 | port, 0))
        self.assertEqual(latency, departure - arrival)
        self.assertGreater(arrival, 0)
        self.assertEqual(rest, [ONES] * 5)


class AHopThatMayNotAddSaysWhy(IntTest):
    def runTest(self):
        self.begin({"mtu": "1000B"})
        fits, too_long = (tcp(bytes(size), dst=H3_IP) for size in (920, 921))  # and 20 + 24 + 20
        for datagram, fields, flags in (
            (fits, {"remaining_hops": 0}, "E"),
            (too_long, {}, "M"),
            (tcp(dst=H3_IP), {"stack": [0] * 60}, "M"),  # all that the next switch parses
            (fits, {"hop_words": 1}, ""),  # too few for its instructions
        ):
            _, left = self.forwarded(SPINE1, ethernet() / wrapped(datagram, **fields))
            self.assertEqual(bytes(left), bytes(aged(wrapped(datagram, flags=flags, **fields))))
        _, left = self.forwarded(SPINE1, ethernet() / wrapped(fits))
        self.assertEqual((left.len, left[IntMd].flags), (1000, 0))


class TheSourceAddsWhatFitsTheMtu(IntTest):
    def runTest(self):
        self.begin({"mtu": "1000B"})
        _, left = self.forwarded(H1, ethernet() / tcp(bytes(936), dst=H3_IP))
        md = left[IntMd]
        self.assertEqual((left.len, md.flags, md.stack, md.remaining_hops), (1000, "M", [], 15))
        too_long = tcp(bytes(937), dst=H3_IP)
        self.assertEqual(bytes(self.forwarded(H1, ethernet() / too_long)[1]), bytes(aged(too_long)))
        gaps = [gap for gap in self.rows("gaps") if gap["place"] == "leaf1"]
        self.assertEqual([(gap["reason"], gap["packets"]) for gap in gaps], [("too_long", 1)])


class TheSinkGivesTheHostItsOwnPacket(IntTest):
    def runTest(self):
        self.begin()
        datagrams = [tcp(bytes(1460), src=H3_IP), udp(src=H3_IP), udp(dport=61021, src=H3_IP)]
        outputs = self.exchange(SPINE1, *map(from_h3, datagrams), from_h3(flags="D"))
        self.assertEqual(outputs, {H2: [at_h2(each) for each in datagrams]})


class OnlyWholeWatchedTcpAndUdpCarryInt(IntTest):
    def runTest(self):
        self.begin({"watch": [{"src": "h1"}], "ignore": [{"dst_port": 53}]})
        self.assertIn(IntMd, self.forwarded(H1, ethernet() / udp(dst=H3_IP))[1])
        for datagram in (
            udp(src=H2_IP, dst=H3_IP),
            udp(dport=53, dst=H3_IP),
            udp(dst=H3_IP, flags="MF"),
            udp(dst=H3_IP, options=[IPOption_NOP()] * 4),
            ip(dst=H3_IP) / ICMP(),
        ):
            _, left = self.forwarded(H1, ethernet() / datagram)
            self.assertEqual(bytes(left), bytes(aged(datagram)))


class AFlowKeepsItsPathAndMeetsTheAclAsWithoutInt(IntTest):
    def runTest(self):
        self.begin(acl=[AclRule(deny=True, proto=6, dst_port=80)])
        flows = [udp(sport=port, dst=H3_IP) for port in range(40000, 40012)]
        plain = [self.forwarded(SPINE1, ethernet() / flow)[0] for flow in flows]
        with_int = [self.forwarded(SPINE1, ethernet() / wrapped(flow))[0] for flow in flows]
        self.assertEqual((with_int, set(plain)), (plain, {SPINE1, SPINE2}))
        self.assertEqual(self.exchange(SPINE1, from_h3()), {})


class HpccStampsGoBehindTheStack(IntTest):
    def runTest(self):
        self.begin(hpcc_stamps=True)
        data = ip(dst=H3_IP) / UDP(sport=40000) / Hpcc() / bytes(100)
        _, left = self.forwarded(H1, ethernet() / data)
        lengths = left.len, left[UDP].len, left[IntMd].payload.len
        self.assertEqual((left[Hpcc].hops, lengths), (1, (178, 158, 118)))
        self.assertEqual(len(left), 178)


class AHostCannotSendIntHeaders(IntTest):
    def runTest(self):
        self.begin()
        self.assertEqual(self.exchange(H1, from_h3()), {})
        self.assertEqual((self.drops(), self.reports()), ({"foreign_header": 1}, []))


class AStackThatIsCutShortOrTooLongIsMalformed(IntTest):
    def runTest(self):
        self.begin()
        frames = [from_h3(length=40), from_h3(length=2), from_h3(stack=[0] * 61)]
        self.assertEqual(self.exchange(SPINE1, *frames), {})
        self.assertEqual((self.drops(), self.reports()), ({"malformed": 3}, []))


class NothingIsAddedUnlessAsked(IntTest):
    def runTest(self):
        self.start()
        for datagram in (tcp(dst=H3_IP), udp(dport=61021, dst=H3_IP)):
            _, left = self.forwarded(H1, ethernet() / datagram)
            self.assertEqual(bytes(left), bytes(aged(datagram)))
        self.assertEqual(self.reports(), [])


class TheSinkLaysOutItsReportsAsTheSpecificationDoes(IntTest):
    def runTest(self):
        self.begin()
        frame = from_h3()
        self.exchange(SPINE1, frame)
        path, hop = self.reports()
        arrival = f"{path[Report].ingress_time:016x}"
        golden_path = bytes.fromhex(
            "20000001 00000001"  # version 2, hardware id 0, number 1; node 1
            "14 16 03 20"  # INT about IPv4; 22 words, 3 of them metadata; a tracked flow
            f"4800 0000 0000 0000 0003 0002 {arrival}"  # the ports and the ingress time
        )
        golden_hop = bytes.fromhex(
            "20800001 00000001"  # hardware id 2
            "14 0e 05 20"
            f"7800 0000 0000 0000 0003 0002 {hop[Report].latency:08x}"
            f"0000000{hop[Report].queue_depth} {arrival}"
        )
        outer = IP(src="198.18.0.1", dst="198.19.255.254", id=0, flags="DF")
        outer /= UDP(sport=61020, dport=61020, chksum=0)
        as_it_came, as_it_left = bytes(frame[IP]), bytes(aged(tcp(src=H3_IP)))
        self.assertEqual(path.original[14:], bytes(outer / golden_path / as_it_came[:68]))
        self.assertEqual(hop.original[14:], bytes(outer / golden_hop / as_it_left[:28]))


class AFlowIsReportedAgainOnlyWhenItChanges(IntTest):
    def runTest(self):
        self.begin()
        ours = {"domain": 0xFAB, "domain_flags": 1}
        for port, frame, reports in (
            (SPINE1, from_h3(**ours), 2),
            (SPINE1, from_h3(**ours), 0),
            (SPINE2, from_h3(**ours), 2),
            (SPINE1, from_h3(domain=0xFAB, domain_flags=2), 2),
            (SPINE1, from_h3(udp(src=H3_IP), **ours), 2),
        ):
            self.exchange(port, *[frame] * 10)
            self.assertEqual(len(self.reports()), reports)


class AHopSignsOnlyForOurDomainAndByItsWay(IntTest):
    def runTest(self):
        self.begin()

        def signed(**fields):
            frame = ethernet() / wrapped(tcp(dst=H3_IP), **fields)
            return self.forwarded(SPINE1, frame)[1][IntMd].domain_flags

        self.assertEqual(signed(domain=7, domain_flags=5), 5)
        first, again, other = (signed(domain=0xFAB, domain_flags=each) for each in (5, 5, 6))
        self.assertEqual(first, again)
        self.assertNotIn(first, (5, other))


class ADropIsReportedWithItsReasonAndItsWay(IntTest):
    def runTest(self):
        self.begin(acl=[AclRule(deny=True, dst_port=23)])
        self.exchange(SPINE1, *[from_h3(tcp(src=H3_IP, ttl=1))] * 5)
        self.exchange(H1, ethernet() / udp(dport=23))
        expired, denied = (frame[Report] for frame in self.reports())
        self.assertEqual((expired.flags, expired.bits, expired.drop_reason), ("DF", 0x4801, 5))
        self.assertEqual((denied.drop_reason, denied.egress_port), (4, 0xFFFF))
        told = [
            (r["src_ip"], r["upstream"], r["reason"], r["path"]) for r in self.rows("int_drops")
        ]
        self.assertCountEqual(
            told,
            [
                (H3_IP, "spine1", "ttl_expired", "leaf2->spine1->leaf1"),
                (H1_IP, "h1", "acl", "leaf1"),
            ],
        )


class ReportsOverBudgetAreWithheldAndCounted(IntTest):
    def runTest(self):
        self.begin({"budget": 3})
        self.exchange(H1, *(ethernet() / udp(sport=port) for port in range(40000, 40010)))
        self.assertEqual(len(self.reports()), 6)
        gaps = [(g["table_name"], g["packets"]) for g in self.rows("gaps") if g["place"] == "leaf1"]
        self.assertCountEqual(gaps, [("int_paths", 7), ("int_hops", 7)])

"""A program that is not the fabric's, tests/programs/services.p4, through the general helpers."""

import struct
from pathlib import Path

from finsy.proto import p4r
from ptf.testutils import send_packet, verify_no_other_packets, verify_packet

from p4fabric.entries import Prefix, entry
from p4fabric_lab.testing.p4runtime import P4RuntimeTest

COMPILED = Path(__file__).parents[1] / "programs" / "compiled"
PREFIX, COUNT, MULTICAST, DIGEST, PUNT = 2, 9, 12, 15, 16
OUT_PORT = 2


def probe(op, a=0, result=0):
    return struct.pack("!BHHH", op, a, 0, result).ljust(60, b"\0")


class ServicesTest(P4RuntimeTest):
    def setUp(self):
        super().setUp()
        self.load(COMPILED / "services.txtpb", COMPILED / "services.json")


class AnEntryIsInsertedModifiedAndDeleted(ServicesTest):
    def runTest(self):
        for change, value, result in (
            (self.insert, 7, 7),
            (self.modify, 8, 8),
            (self.delete, 8, 0xFF),
        ):
            change(entry("by_prefix", {"a": Prefix(0x1200, 8)}, "answer", value=value))
            send_packet(self, 1, probe(PREFIX, 0x1234))
            verify_packet(self, probe(PREFIX, 0x1234, result), OUT_PORT)


class PacketsPassToAndFromTheClientWithTheirMetadata(ServicesTest):
    def runTest(self):
        self.send_packet_out(probe(COUNT, 3), 5, 0x7F)
        verify_packet(self, probe(COUNT, 3, 0x7F), 5)
        self.assertEqual(self.counted_packets("counts", 3), 1)
        send_packet(self, 6, probe(PUNT, 0x55))
        packet = self.next_packet_in()
        metadata = [int.from_bytes(each.value) for each in packet.metadata]
        self.assertEqual((packet.payload, metadata), (probe(PUNT, 0x55), [6, 0x55]))


class ADigestReachesTheClient(ServicesTest):
    def runTest(self):
        self.call(self.client.enable_digest("sample_t"))
        send_packet(self, 4, probe(DIGEST, 0xBEEF))
        verify_packet(self, probe(DIGEST, 0xBEEF), OUT_PORT)
        (sample,) = self.next_digest().data
        members = [int.from_bytes(member.bitstring) for member in sample.struct.members]
        self.assertEqual(members, [0xBEEF, 4])


class AMulticastGroupSendsACopyForEachReplica(ServicesTest):
    def runTest(self):
        update = p4r.Update(type=p4r.Update.INSERT)
        group = update.entity.packet_replication_engine_entry.multicast_group_entry
        group.multicast_group_id = 9
        for port in (0, 3, 7):
            group.replicas.add(egress_port=port, instance=10 + port)
        self.call(self.channel.write([update]))
        send_packet(self, 1, probe(MULTICAST, 9))
        for port in (0, 3, 7):
            verify_packet(self, probe(MULTICAST, 9, 10 + port), port)
        verify_no_other_packets(self)

"""INT-MD 2.1 after a UDP header of its own, and Telemetry Report 2.0."""

from typing import Any, ClassVar

from scapy.fields import (
    AnyField,
    BitField,
    ByteField,
    ConditionalField,
    FieldLenField,
    FieldListField,
    FlagsField,
    IntField,
    LongField,
    ShortField,
    XIntField,
    XShortField,
)
from scapy.layers.inet import IP, TCP, UDP
from scapy.packet import Packet, bind_layers, bind_top_down

from p4fabric.inband.reports import INT_PORT, REPORT_PORT

_MD_WORDS = 3


class IntMd(Packet):
    """The shim, the INT-MD header and the words of the stack, whose newest hop comes first."""

    name = "INT-MD"
    fields_desc: ClassVar[list[AnyField]] = [
        BitField("type", 1, 4),
        BitField("next_protocol_type", 2, 2),
        BitField("reserved0", 0, 2),
        FieldLenField("length", None, count_of="stack", fmt="B", adjust=lambda _, n: n + _MD_WORDS),
        ByteField("reserved1", 0),
        ByteField("proto", 6),
        BitField("version", 2, 4),
        FlagsField("flags", 0, 3, "MED"),
        BitField("reserved2", 0, 12),
        BitField("hop_words", 4, 5),
        ByteField("remaining_hops", 8),
        XShortField("instructions", 0xF000),
        XShortField("domain", 0),
        XShortField("domain_instructions", 0),
        XShortField("domain_flags", 0),
        FieldListField("stack", [], XIntField("", 0), count_from=lambda md: md.length - _MD_WORDS),
    ]
    volatile_fields = ("stack", "domain_flags")


class ReportGroup(Packet):
    name = "Telemetry report group"
    fields_desc: ClassVar[list[AnyField]] = [
        BitField("version", 2, 4),
        BitField("hardware_id", 0, 6),
        BitField("sequence", 0, 22),
        IntField("node", 0),
    ]


def _if_bit(bit: int, *fields: Any) -> list[AnyField]:
    return [ConditionalField(f, lambda report: bool(report.bits & 0x8000 >> bit)) for f in fields]


class Report(Packet):
    """One of type INT. The start of the packet that it is about follows."""

    name = "Telemetry report"
    fields_desc: ClassVar[list[AnyField]] = [
        BitField("type", 1, 4),
        BitField("inner_type", 4, 4),
        ByteField("length", None),
        ByteField("metadata_length", None),
        FlagsField("flags", 0, 4, "IFQD"),
        BitField("reserved", 0, 4),
        XShortField("bits", 0),
        XShortField("domain", 0),
        XShortField("domain_bits", 0),
        XShortField("domain_status", 0),
        *_if_bit(1, ShortField("ingress_port", 0), ShortField("egress_port", 0)),
        *_if_bit(2, IntField("latency", 0)),
        *_if_bit(3, ByteField("queue_id", 0), BitField("queue_depth", 0, 24)),
        *_if_bit(4, LongField("ingress_time", 0)),
        *_if_bit(5, LongField("egress_time", 0)),
        *_if_bit(6, IntField("ingress_interface", 0), IntField("egress_interface", 0)),
        *_if_bit(7, IntField("utilisation", 0)),
        *_if_bit(8, ByteField("buffer_id", 0), BitField("buffer_depth", 0, 24)),
        *_if_bit(15, ByteField("drop_queue_id", 0), ByteField("drop_reason", 0)),
        *_if_bit(15, ShortField("drop_padding", 0)),
    ]
    volatile_fields = ("latency", "queue_depth", "ingress_time", "egress_time")

    def post_build(self, pkt: bytes, pay: bytes) -> bytes:
        header, inner = bytearray(pkt), pay + bytes(-len(pay) % 4)
        if self.length is None:
            header[1] = min((len(header) + len(inner)) // 4 - 1, 0xFF)
        if self.metadata_length is None:
            header[2] = len(header) // 4 - 3
        return bytes(header) + inner


for _layer, _binding in (
    (IntMd, {"dport": INT_PORT, "chksum": 0}),
    (ReportGroup, {"dport": REPORT_PORT}),
):
    bind_top_down(UDP, _layer, **_binding)
    # First, or a source port that happens to be another protocol's would decide.
    UDP.payload_guess = [(_binding, _layer), *UDP.payload_guess]
bind_layers(IntMd, TCP, proto=6)
bind_layers(IntMd, UDP, proto=17)
bind_layers(ReportGroup, Report)
bind_layers(Report, IP, inner_type=4)

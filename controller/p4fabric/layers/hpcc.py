"""HPCC's telemetry, which follows UDP in a datagram that has no checksum."""

from typing import ClassVar

from scapy.fields import AnyField, BitField, BitFieldLenField, PacketListField, XBitField
from scapy.layers.inet import UDP
from scapy.packet import Packet, bind_top_down


class HpccStamp(Packet):
    name = "HPCC stamp"
    fields_desc: ClassVar[list[AnyField]] = [
        BitField("speed", 0, 4),  # an index into the topology's link rates, slowest first
        BitField("timestamp", 0, 24),
        BitField("tx_bytes", 0, 20),  # in units of 128
        BitField("queue", 0, 16),
    ]
    volatile_fields = ("timestamp", "queue")

    def extract_padding(self, rest: bytes) -> tuple[bytes, bytes]:
        return b"", rest


class Hpcc(Packet):
    """The newest stamp comes first."""

    name = "HPCC"
    fields_desc: ClassVar[list[AnyField]] = [
        BitFieldLenField("hops", None, 4, count_of="stamps"),
        XBitField("path", 0, 12),  # the XOR of the ids of the switches on the way
        PacketListField("stamps", [], HpccStamp, count_from=lambda header: header.hops),
    ]


_BINDING = {"dport": 4792, "chksum": 0}
bind_top_down(UDP, Hpcc, **_BINDING)
# First, or a source port that happens to be another protocol's would decide.
UDP.payload_guess = [(_BINDING, Hpcc), *UDP.payload_guess]

"""Sundial's messages, which follow a command."""

import struct
import zlib
from typing import ClassVar

from scapy.fields import AnyField, BitField, IntField, ShortField, XIntField
from scapy.packet import Packet, bind_layers

from p4fabric.commands import Op
from p4fabric.layers.command import Command

_CHECKED_BYTES = 16


class Sundial(Packet):
    """A `check` of None is worked out."""

    name = "Sundial"
    fields_desc: ClassVar[list[AnyField]] = [
        BitField("ticks", 0, 48),  # `time` in the P4
        ShortField("hops", 0),
        IntField("base", 0),
        XIntField("root", 0),
        XIntField("check", None),
    ]
    volatile_fields = ("ticks", "check")

    def post_build(self, pkt: bytes, pay: bytes) -> bytes:
        if self.check is None and self.underlayer is not None:
            check = zlib.crc32(struct.pack("!I", self.underlayer.op) + pkt[:_CHECKED_BYTES])
            pkt = pkt[:_CHECKED_BYTES] + struct.pack("!I", check)
        return pkt + pay


for _op in (Op.DELAY_REQUEST, Op.DELAY_REPLY, Op.SYNC):
    bind_layers(Command, Sundial, op=_op)

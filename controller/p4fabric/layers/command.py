"""The controller's packets, their replies, and heartbeats."""

from typing import ClassVar

from scapy.fields import AnyField, ByteEnumField, IntField, ShortField
from scapy.layers.l2 import Ether
from scapy.packet import Packet, bind_layers

from p4fabric.commands import Op, Target

HEARTBEAT = 5  # an `op` that only switches send


class Command(Packet):
    """In a reply, what was read follows as the payload."""

    name = "p4fabric command"
    fields_desc: ClassVar[list[AnyField]] = [
        ByteEnumField("op", Op.READ, {**{op.value: op.name for op in Op}, HEARTBEAT: "HEARTBEAT"}),
        ByteEnumField("target", Target.NONE, {target.value: target.name for target in Target}),
        ShortField("index", 0),
        IntField("token", 0),
        IntField("clock", 0),  # `time` in the P4, a name that every Scapy packet has taken
    ]
    volatile_fields = ("clock",)


bind_layers(Ether, Command, type=0x88B6)

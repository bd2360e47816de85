"""The tag that LossRadar puts between Ethernet and IPv4, on links between switches."""

from typing import ClassVar

from scapy.fields import AnyField, BitField, ByteField, IntField
from scapy.layers.inet import IP
from scapy.layers.l2 import Ether
from scapy.packet import Packet, bind_layers


class LossTag(Packet):
    name = "LossRadar tag"
    fields_desc: ClassVar[list[AnyField]] = [
        IntField("clock", 0),  # bits 39 to 8 of the upstream switch's
        ByteField("proto", 0),
        BitField("ttl", 3, 2),  # on arrival upstream, where 3 stands for any more
        BitField("bank", 0, 1),
        BitField("syn", 0, 1),
        BitField("serial", 0, 20),
    ]
    volatile_fields = ("clock",)


bind_layers(Ether, LossTag, type=0x88B5)
bind_layers(LossTag, IP)

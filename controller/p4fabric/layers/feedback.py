"""RCP's and XCP's header, which follows UDP in a datagram that has no checksum."""

from typing import ClassVar

from scapy.fields import AnyField, IntField
from scapy.layers.inet import UDP
from scapy.packet import Packet, bind_top_down


class Feedback(Packet):
    name = "Rate feedback"
    fields_desc: ClassVar[list[AnyField]] = [
        IntField("allowed_kbps", 0xFFFFFFFF),
        IntField("interval_ns", 0),  # in which the allowance is to be reached
        IntField("rate_kbps", 0),
        IntField("span_ns", 0),  # the packet's length over that rate
        IntField("rtt_ns", 0),
    ]
    volatile_fields = ("allowed_kbps", "interval_ns")


_BINDING = {"dport": 4793, "chksum": 0}
bind_top_down(UDP, Feedback, **_BINDING)
UDP.payload_guess = [(_BINDING, Feedback), *UDP.payload_guess]

"""What a congestion control algorithm sees, and what it decides.

An algorithm is two entry points, and a record of state for each flow:

    start(sender, state, parameters)
    on_ack(sender, state, parameters, feedback)

Both set `sender.window_bytes` and `sender.rate_bps`. It is compiled apart from the event loop.
"""

from dataclasses import dataclass
from typing import Any

from p4fabric_engine.native.kernels import EntryPoint
from p4fabric_engine.native.records import Record


class Sender(Record):
    window_bytes: float  # of payload that may be unacknowledged
    rate_bps: float  # on the wire
    line_rate_bps: float
    next_byte: int  # snd_nxt
    acked_bytes: int  # snd_una


class Feedback(Record):
    """What an acknowledgement echoes of the packet that caused it."""

    path_id: int
    hop_count: int
    stamps: int  # the address of the first, which is the last hop's


@dataclass(frozen=True)
class CongestionControl:
    start: EntryPoint[Any, int]
    on_ack: EntryPoint[Any, int]
    state: type[Record]
    parameters: Record

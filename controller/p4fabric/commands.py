"""The packets with which the controller talks to the program: `command_h` in p4src/headers.p4."""

import struct
from enum import IntEnum
from typing import NamedTuple

_ETHERNET = bytes(12) + (0x88B6).to_bytes(2)
_HEADER = struct.Struct("!BBHII")
_MIN_FRAME_BYTES = 60

# A switch gives times as 32 bits of its clock, without the low 8.
COARSE_TICKS = 2**8


class Op(IntEnum):
    READ = 2
    CLEAR = 3
    TICK = 4
    SYNC = 16
    DELAY_REQUEST = 17
    DELAY_REPLY = 18
    CLOCK_TICK = 19
    CLOCK_CHECK = 20
    DELAY_TICK = 21
    CLOCK_COMMIT = 22
    READ_REST = 6
    ROTATE = 24
    MARKER = 25
    REOPEN = 26
    DAY_TICK = 27


class Target(IntEnum):
    NONE = 0
    LOSS_COUNTS = 1
    UPSTREAM_METER = 2
    DOWNSTREAM_METER = 3
    EGRESS_METER = 4
    FLOWSET = 5
    FLOW_FILTER = 6
    CLOCK = 16
    CALENDAR = 24


class Reply(NamedTuple):
    asked_index: int
    token: int
    coarse_time: int
    data: bytes


def encode_command(op: Op, target: Target, index: int, token: int = 0) -> bytes:
    return (_ETHERNET + _HEADER.pack(op, target, index, token, 0)).ljust(_MIN_FRAME_BYTES, b"\0")


def decode_reply(frame: bytes) -> Reply | None:
    data_start = len(_ETHERNET) + _HEADER.size
    # A probe that has crossed a link may have its queue's number at the end of the source MAC.
    if len(frame) < data_start or frame[:11] + b"\0" + frame[12:14] != _ETHERNET:
        return None
    *_, index, token, coarse_time = _HEADER.unpack_from(frame, len(_ETHERNET))
    return Reply(index, token, coarse_time, frame[data_start:])

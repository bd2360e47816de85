"""A switch's answer to a query of its clock, as in p4src/sundial/types.p4."""

import struct
from enum import IntEnum
from typing import NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from p4fabric.topology import Topology

TIME_TICKS = 2**48  # after which fabric time wraps
NO_BOUND = 2**32 - 1

Number = TypeVar("Number", int, NDArray[np.int64])

_ANSWER = struct.Struct("!6x12xIBBx6sIII")
ANSWER_BYTES = _ANSWER.size


class Mode(IntEnum):
    PRIMARY = 0
    BACKUP = 1
    ROOT = 2
    EVICTED = 3


class Reading(NamedTuple):
    """Times are in ticks. A bound is None where the switch could give none."""

    time: int
    bound: int | None
    peak: int | None  # since the query before
    serial: int
    mode: Mode
    generation: int
    root: str | None


def root_id(number: int, era: int) -> int:
    """What names a root in messages. A new era tells followers that its time may have stepped."""
    return number + 1 << 16 | era & 0xFFFF


def root_number(identity: Number) -> Number:
    """Its place among the topology's switches, or -1."""
    return (identity >> 16) - 1


def decode_reading(data: bytes, switch: str, topology: Topology) -> Reading:
    """Raises ValueError for a mode that there is not."""
    root, generation, mode, time, bound, peak, serial = _ANSWER.unpack_from(data)
    number = root_number(root)
    followed = topology.switches[number] if 0 <= number < len(topology.switches) else None
    followed = switch if mode == Mode.ROOT else followed
    bound, peak = (None if each == NO_BOUND or not followed else each for each in (bound, peak))
    return Reading(int.from_bytes(time), bound, peak, serial, Mode(mode), generation, followed)


def ticks_between(earlier: Number, later: Number) -> Number:
    ticks: Number = (later - earlier + TIME_TICKS // 2) % TIME_TICKS - TIME_TICKS // 2
    return ticks

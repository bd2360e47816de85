"""What is recorded of a connection: a few streams of numbers at each of its two ends.

End 2n is the source of flow n, and end 2n + 1 its destination. Each numbers the packets that it
sends from 0, and the low 16 bits of that are their IP id.
"""

from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from p4fabric_engine.hosts.frames import IP_OFFSET
from p4fabric_engine.hosts.records import Flow
from p4fabric_engine.native.kernels import kernel
from p4fabric_engine.native.machine import read16
from p4fabric_engine.packet import Packet, first_byte

Integers = NDArray[np.int64]

SENT, TIMED_OUT, ACTION_BITS = 1, 2, 2
DIGEST_MASK = 0xFFFFFFFF
_FNV_PRIME = 0x01000193


class Stream(IntEnum):
    # For each packet that arrives: twice the IP ids that were skipped, and 1 if it has ECN's mark.
    ARRIVALS = 0
    # For each turn that sends or times out: the ACKs since the last, above those two bits.
    ACTIONS = 1
    # Only for an algorithm that reads them: the picoseconds from one of those events to the next,
    CLOCK = 2
    # and the size and the words of what switches wrote in each packet. At a source of TCP, always,
    # the window in each ACK, which the edge may have lowered.
    TELEMETRY = 3
    # For each sample of the times of sending: the packets that it stands for, the nanoseconds
    # between them, and how much later the first left than the sample before would have it.
    SAMPLE_PACKETS = 4
    SAMPLE_GAP = 5
    SAMPLE_LAG = 6


STREAMS = len(Stream)


@dataclass(frozen=True)
class Runs:
    """One stream of every end, in turn. `counts` has how many runs of equal values each has."""

    counts: Integers
    values: Integers
    repeats: Integers

    @cached_property
    def _firsts(self) -> Integers:
        return np.cumsum(self.counts) - self.counts

    @cached_property
    def lengths(self) -> Integers:
        totals = np.concatenate([[0], np.cumsum(self.repeats)])
        lengths: Integers = totals[self._firsts + self.counts] - totals[self._firsts]
        return lengths

    def of(self, ends: Integers) -> Integers:
        """Their values, one end after another."""
        runs = np.repeat(self._firsts[ends], self.counts[ends]) + places(self.counts[ends])
        return np.repeat(self.values[runs], self.repeats[runs])


@dataclass(frozen=True)
class Recording:
    """`digests` are of all that each end sent, and of its window and rate as it did."""

    streams: dict[Stream, Runs]
    digests: Integers
    has_clock: bool


def places(lengths: Integers) -> Integers:
    """Each element's place in its group, for groups of these lengths laid end to end."""
    return np.arange(lengths.sum()) - np.repeat(np.cumsum(lengths) - lengths, lengths)


def sums_within(values: Integers, lengths: Integers) -> Integers:
    """Running sums that start afresh in each group."""
    sums = np.concatenate([[0], np.cumsum(values)])
    within: Integers = sums[1:] - np.repeat(sums[np.cumsum(lengths) - lengths], lengths)
    return within


def sending_times(recording: Recording, ends: Integers) -> tuple[Integers, Integers]:
    """How many packets each end sent, and when, in nanoseconds from its flow's start."""
    samples = recording.streams[Stream.SAMPLE_PACKETS].lengths[ends]
    packets, gap_ns, lag_ns = (
        recording.streams[stream].of(ends)
        for stream in (Stream.SAMPLE_PACKETS, Stream.SAMPLE_GAP, Stream.SAMPLE_LAG)
    )
    first_ns = sums_within(lag_ns + packets * gap_ns, samples) - packets * gap_ns
    times_ns = np.repeat(first_ns, packets) + places(packets) * np.repeat(gap_ns, packets)
    counts = np.bincount(np.repeat(np.arange(len(ends)), samples), packets, len(ends))
    return counts.astype(np.int64), times_ns


@kernel
def _mix(digest: int, value: int) -> int:
    return ((digest ^ value ^ value >> 32) * _FNV_PRIME + 1) & DIGEST_MASK


@kernel
def digest_after(digest: int, flow: Flow, packet: Packet) -> int:
    """It leaves out the Ethernet header, where a hint may tell the time."""
    for offset in range(IP_OFFSET, packet.held, 2):
        digest = _mix(digest, read16(first_byte(packet) + offset))
    if not packet.is_ack and flow.connection:
        digest = _mix(digest, int(min(flow.connection.sender.window_bytes, 1e18)))
        digest = _mix(digest, int(flow.connection.sender.rate_bps))
    return digest

"""Which segments go up to TCP: Algorithm 2 of He's dissertation (Wisconsin, 2017).

A gap within a flowcell is a loss, as its packets share a path, so TCP hears of it at once. A gap
between flowcells is waited on, for twice as long as such gaps have lately taken to fill.

The text leaves three things open. Only a flow's first held segment can time out, so that segments
go up in order. A gap that fills after its time-out still counts towards the mean, which otherwise
could never grow past it. And the wait goes on while packets are still filling the gap.
"""

from p4fabric_engine.native.kernels import kernel
from p4fabric_engine.native.pool import Pool, give_back
from p4fabric_engine.native.records import NULL, Record
from p4fabric_engine.network.agenda import NEVER_PS
from p4fabric_engine.network.link import Port, expect
from p4fabric_engine.reordering.segments import Segment, Stream

_ALPHA = _BETA = 2
_GAIN_SHIFT = 3  # as TCP smooths its round trip


class Receiver(Record):
    """What all of a host's flows share. With no `longest_wait_ps` it only counts."""

    onward: Port
    segments: Pool
    least_wait_ps: int
    longest_wait_ps: int
    packets: int
    reordered_packets: int  # that arrived after one of a later flowcell
    exposed_packets: int  # that TCP got after one of a later flowcell
    untracked_packets: int  # passed on as they came, for want of room
    timeouts: int


@kernel
def _timeout_ps(receiver: Receiver, stream: Stream, segment: Segment) -> int:
    wait_ps = max(_ALPHA * stream.mean_wait_ps, receiver.least_wait_ps)
    quiet_ps = max(segment.merged_ps, stream.advanced_ps) + wait_ps // (_ALPHA * _BETA)
    latest_ps = segment.created_ps + receiver.longest_wait_ps
    return min(max(segment.created_ps + wait_ps, quiet_ps), latest_ps)


@kernel
def _learn(stream: Stream, waited_ps: int) -> None:
    stream.mean_wait_ps += waited_ps - stream.mean_wait_ps >> _GAIN_SHIFT


@kernel
def _admit(receiver: Receiver, stream: Stream, segment: Segment, now_ps: int, due: bool) -> bool:
    """Whether the segment goes up now. `due` says that it has timed out."""
    if segment.flowcell < stream.last_flowcell:
        if stream.abandoned_ps and segment.end == stream.abandoned_at:
            _learn(stream, now_ps - stream.abandoned_ps)
            stream.abandoned_ps = 0
        return True
    if segment.flowcell == stream.last_flowcell:
        stream.expected = max(stream.expected, segment.end)
    elif segment.start == stream.expected:
        if segment.created_ps < now_ps:
            _learn(stream, now_ps - segment.created_ps)
        stream.expected = segment.end
    elif segment.start > stream.expected:
        if not due:
            return False
        receiver.timeouts += receiver.longest_wait_ps > 0
        stream.abandoned_ps, stream.abandoned_at = segment.created_ps, segment.start
        stream.expected = segment.end
    # What is left is a flowcell that begins with a retransmission.
    stream.last_flowcell, stream.advanced_ps = segment.flowcell, now_ps
    return True


@kernel
def _push_up(receiver: Receiver, stream: Stream, segment: Segment, now_ps: int) -> None:
    packet = segment.first
    while packet:
        following = packet.next
        receiver.exposed_packets += segment.flowcell < stream.last_flowcell
        expect(receiver.onward, packet, now_ps)
        packet = following
    give_back(receiver.segments, segment.address)


@kernel
def flush(receiver: Receiver, stream: Stream, now_ps: int) -> int:
    """Returns when it must be called again, if nothing arrives before."""
    kept, segment, again_ps = Segment(NULL), stream.segments, NEVER_PS
    while segment:
        following = segment.next
        timeout_ps = NEVER_PS if kept else _timeout_ps(receiver, stream, segment)
        if _admit(receiver, stream, segment, now_ps, timeout_ps <= now_ps):
            if kept:
                kept.next = following
            else:
                stream.segments = following
            _push_up(receiver, stream, segment, now_ps)
        else:
            kept, again_ps = segment, min(again_ps, timeout_ps)
        segment = following
    return again_ps

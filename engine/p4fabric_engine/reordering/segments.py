"""What is held of one flow: runs of packets, in order of sequence."""

from p4fabric_engine.native.kernels import kernel
from p4fabric_engine.native.pool import Pool, take
from p4fabric_engine.native.records import NULL, Record
from p4fabric_engine.packet import Packet


class Segment(Record):
    """Consecutive packets of one flowcell. Its numbers are unwrapped."""

    next: "Segment"
    first: Packet
    last: Packet
    flowcell: int
    start: int
    end: int
    created_ps: int
    merged_ps: int


class Stream(Record):
    """One direction of a TCP connection."""

    addresses: int
    ports: int
    seen_ps: int
    is_known: bool
    segments: Segment
    is_listed: bool  # among those that the timer will flush
    next_listed: "Stream"
    last_flowcell: int  # f.lastFlowcell
    expected: int  # f.expSeq
    advanced_ps: int  # when a packet of that flowcell was last pushed up
    newest_flowcell: int  # to have arrived
    abandoned_ps: int  # when the gap opened that was last given up on, until it is filled
    abandoned_at: int  # where that gap ends
    mean_wait_ps: int  # EWMA


@kernel
def merge(
    pool: Pool, stream: Stream, packet: Packet, flowcell: int, start: int, end: int, now_ps: int
) -> None:
    before, after = Segment(NULL), stream.segments
    while after and after.start <= start:
        before, after = after, after.next
    packet.next = NULL
    if before and before.flowcell == flowcell and before.end == start:
        segment = before
        segment.last.next = packet
    else:
        segment = Segment(take(pool))
        segment.next, segment.first, segment.created_ps = after, packet, now_ps
        segment.flowcell, segment.start = flowcell, start
        if before:
            before.next = segment
        else:
            stream.segments = segment
    segment.last, segment.end, segment.merged_ps = packet, end, now_ps

"""Which packets a sender must repeat, from what the receiver says that it holds (RFC 6675).

A packet is lost once `threshold` later ones have arrived: three for TCP, and one for IRN. A
repeat that is lost too is left to the time-out.

The rescue is only ever of a flow's last packet: any other that the RFC would choose has just been
repeated. What is held is trusted after a time-out, as these receivers never take it back.
"""

from typing import Annotated

from p4fabric_engine.hosts import packet_sets
from p4fabric_engine.hosts.packet_sets import PacketSet, PacketSets, contains
from p4fabric_engine.native.kernels import cold_kernel, kernel
from p4fabric_engine.native.layout import Inline
from p4fabric_engine.native.records import Array, Record

MAX_THRESHOLD = 3


class Scoreboard(Record):
    held: Annotated[PacketSet, Inline()]
    missing: int  # how many are lost and not yet repeated: those not held between the next two
    next_repeat: int
    lost_below: int
    rescue: int  # the last packet, if it is missing though above those; or else 0
    may_rescue: bool  # once in a recovery
    last_block_first: int
    last_block_end: int
    highest_held: Annotated[Array[int], Inline(MAX_THRESHOLD)]  # the highest first


@kernel
def _arrived(board: Scoreboard, packet: int) -> None:
    board.missing -= board.next_repeat <= packet < board.lost_below
    if packet and packet == board.rescue:
        board.rescue, board.missing = 0, board.missing - 1


@cold_kernel
def note_acked(sets: PacketSets, board: Scoreboard, first: int, end: int) -> None:
    for packet in range(first, end):
        if not packet_sets.discard(sets, board.held, packet):
            _arrived(board, packet)


@kernel
def _hold(sets: PacketSets, board: Scoreboard, packet: int) -> None:
    packet_sets.add(sets, board.held, packet)
    _arrived(board, packet)
    for rank in range(MAX_THRESHOLD):
        if packet > board.highest_held[rank]:
            packet, board.highest_held[rank] = board.highest_held[rank], packet


@cold_kernel
def note_held(sets: PacketSets, board: Scoreboard, acked: int, first: int, end: int) -> None:
    """A block is mostly the last one again, and a packet longer."""
    packet = board.last_block_end if first == board.last_block_first else first
    board.last_block_first, board.last_block_end = first, max(packet, end)
    packet = packet_sets.run_end(board.held, max(packet, acked + 1))
    while packet < end:
        _hold(sets, board, packet)
        packet = packet_sets.run_end(board.held, packet + 1)


@kernel
def note_gaps(board: Scoreboard, acked: int, threshold: int) -> None:
    for packet in range(max(acked, board.lost_below), board.highest_held[threshold - 1]):
        board.missing += not contains(board.held, packet)
        board.lost_below = packet + 1


@kernel
def note_nothing_new(board: Scoreboard, acked: int, last: int, has_advanced: bool) -> None:
    """In a recovery with all sent, no more ACKs may come: rules 3 and 4 of NextSeg."""
    if board.missing:
        return
    note_gaps(board, acked, 1)
    is_unheard = last >= board.lost_below and not contains(board.held, last)
    if board.may_rescue and has_advanced and is_unheard and not board.missing:
        board.rescue, board.missing, board.may_rescue = last, 1, False


@kernel
def note_timeout(board: Scoreboard, acked: int, sent: int) -> None:
    board.next_repeat, board.lost_below, board.rescue = acked, sent, 0
    board.missing = sent - acked - board.held.count


@cold_kernel
def take_missing(board: Scoreboard, acked: int) -> int:
    board.missing -= 1
    if board.rescue and not board.missing:
        packet, board.rescue = board.rescue, 0
        return packet
    packet = packet_sets.run_end(board.held, max(board.next_repeat, acked))
    board.next_repeat = packet + 1
    return packet

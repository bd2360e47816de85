"""Which packets a sender must repeat, from what the receiver says that it holds (RFC 6675).

A packet is lost once `threshold` later ones have arrived: three for TCP, and one for IRN. A
repeat that is lost too is left to the time-out.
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
    highest_held: Annotated[Array[int], Inline(MAX_THRESHOLD)]  # the highest first


@kernel
def _arrived(board: Scoreboard, packet: int) -> None:
    board.missing -= board.next_repeat <= packet < board.lost_below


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
    packet = max(first, acked + 1)
    while packet < end:
        if packet_sets.word_with(board.held, packet) == -1:
            packet |= 63
        elif not contains(board.held, packet):
            _hold(sets, board, packet)
        packet += 1


@kernel
def note_gaps(board: Scoreboard, acked: int, threshold: int) -> None:
    for packet in range(max(acked, board.lost_below), board.highest_held[threshold - 1]):
        board.missing += not contains(board.held, packet)
        board.lost_below = packet + 1


@kernel
def note_timeout(board: Scoreboard, acked: int, sent: int) -> None:
    board.next_repeat, board.lost_below = acked, sent
    board.missing = sent - acked - board.held.count


@cold_kernel
def take_missing(board: Scoreboard, acked: int) -> int:
    packet = max(board.next_repeat, acked)
    while contains(board.held, packet):
        packet += 1
    board.next_repeat = packet + 1
    board.missing -= 1
    return packet

"""Invertible Bloom lookup tables (Goodrich and Mitzenmacher, 2011), as both radars keep them.

A sketch is an array of 32-bit words by row, cell and word. An item has a cell's words: a key of
four, a value, and a tally whose low half is 1. A cell holds the XOR of its items' keys and the sums
of the rest. The hashes are those of p4src/lib/sketch.p4.

Compiled functions that hash share this file, as Numba's cache misses edits to a callee in another.
"""

import zlib
from collections.abc import Callable
from contextlib import suppress
from ipaddress import IPv4Address
from typing import ParamSpec, TypeVar, cast

import numpy as np
from numba import njit
from numpy.typing import ArrayLike, NDArray

P = ParamSpec("P")
R = TypeVar("R")
Words = NDArray[np.uint32]
Indexes = NDArray[np.int32]

SRC, DST, PORTS, LABEL, VALUE, TALLY = range(6)
KEY_WORDS = 4
CELL_WORDS = 6

_BATCH = 64
_ONES = 0xFFFFFFFF
_COUNT = 0xFFFF  # of a tally


def _crc_terms(words: int, word: int) -> NDArray[np.uint64]:
    """By position and byte, what a byte of that big-endian word does to a message's CRC-32."""
    messages = np.zeros((4, 256, words, 4), np.uint8)
    for position in range(4):
        messages[position, :, word, position] = np.arange(256)
    crcs = [zlib.crc32(message.tobytes()) for message in messages.reshape(4 * 256, -1)]
    return np.array(crcs, np.uint64).reshape(4, 256) ^ np.uint64(crcs[0])


# A CRC is affine, so it is a XOR of one term for each byte. The low halves are for the salt and the
# key, and the high halves for the salt and the key's words in reverse.
_TWO_CRC_TERMS = np.array(
    [_crc_terms(5, word) | _crc_terms(5, -word) << np.uint64(32) for word in range(5)]
).view(np.int64)
_ONE_CRC_TERMS = _crc_terms(1, 0).astype(np.uint32)
_CRC_OF_FIVE_ZEROS, _CRC_OF_ZERO = zlib.crc32(bytes(20)), zlib.crc32(bytes(4))


def compiled(function: Callable[P, R]) -> Callable[P, R]:
    native = njit(forceinline=True, nogil=True, error_model="numpy")(function)
    # Numba raises this for a user who can write neither beside this file nor in a home.
    with suppress(RuntimeError):
        native.enable_caching()
    return cast("Callable[P, R]", native)


@compiled
def _crc(word: int) -> int:
    crc = _CRC_OF_ZERO
    for position in range(4):
        crc ^= _ONE_CRC_TERMS[position, word >> 24 - 8 * position & 0xFF]
    return crc


@compiled
def _hash(items: Words, item: int, salt: int) -> tuple[int, int]:
    """16 bits for each of four rows, and 32 spare ones."""
    both = 0
    for position in range(4):
        shift = 24 - 8 * position
        both ^= _TWO_CRC_TERMS[0, position, salt >> shift & 0xFF]
        for word in range(KEY_WORDS):
            both ^= _TWO_CRC_TERMS[1 + word, position, items[item, word] >> shift & 0xFF]
    forward = both & _ONES ^ _CRC_OF_FIVE_ZEROS
    backward = both >> 32 & _ONES ^ _CRC_OF_FIVE_ZEROS
    rows01, rows23 = _crc(forward + backward), _crc(forward - backward)
    return rows01 | rows23 << 32, forward


@compiled
def _cell(hashes: int, row: int, width: int) -> int:
    """The index among all cells, row after row."""
    # Numba need not test a masked index for being negative.
    return row * width + (hashes >> 16 * row & width - 1) & _ONES


@compiled
def _pattern(spare: int) -> int:
    """The bits that a flow sets in a word of the flow filter: one in each byte."""
    pattern = 0
    for byte in range(4):
        pattern |= 1 << 8 * byte + (spare >> 3 * byte & 7)
    return pattern


@compiled
def locate(items: Words, rows: int, width: int, salt: int) -> tuple[Indexes, Words, Words]:
    """Of each flow: its cells, counted row after row; its filter pattern; and its 16-bit check."""
    cells = np.empty((len(items), rows), np.int32)
    patterns, checks = np.empty(len(items), np.uint32), np.empty(len(items), np.uint32)
    for item in range(len(items)):
        hashes, spare = _hash(items, item, salt)
        for row in range(rows):
            cells[item, row] = _cell(hashes, row, width)
        patterns[item], checks[item] = _pattern(spare), spare >> 16
    return cells, patterns, checks


@compiled
def _add(cells: Words, cell: int, items: Words, item: int, sign: int) -> None:
    cell, item = cell & _ONES, item & _ONES
    for word in range(KEY_WORDS):
        cells[cell, word] ^= items[item, word]
    cells[cell, VALUE] += sign * items[item, VALUE]
    cells[cell, TALLY] += sign * items[item, TALLY]


@compiled
def encode(items: Words, rows: int, width: int, salt: int) -> Words:
    """The sketch that a switch would make of these items."""
    cells = np.zeros((rows * width, CELL_WORDS), np.uint32)
    for item in range(len(items)):
        hashes, _ = _hash(items, item, salt)
        for row in range(rows):
            _add(cells, _cell(hashes, row, width), items, item, 1)
    return cells.reshape(rows, width, CELL_WORDS)


@compiled
def _is_genuine(cells: Words, cell: int, hashes: int, rows: int, width: int) -> bool:
    """Whether a key hashes to the cell that it was found in, and to no empty one."""
    is_own, is_held = False, True
    for row in range(rows):
        other = _cell(hashes, row, width)
        is_own |= other == cell
        is_held &= cells[other, TALLY] & _COUNT != 0
    return is_own & is_held


@compiled
def peel_into(sketch: Words, salt: int, room: Words) -> tuple[Words, NDArray[np.uint16]]:
    """As `peel`, into an array like the sketch. Also gives each item's check, as `locate` does."""
    rows, width, _ = sketch.shape
    cells = sketch.reshape(rows * width, CELL_WORDS)
    # Each item leaves a cell empty for good, and counts only fall, so neither array can overflow.
    items = room.reshape(cells.shape)
    checks = np.empty(len(cells), np.uint16)
    pure = np.empty(len(cells) + 1, np.uint32)
    found = queued = taken = 0
    for cell in range(len(cells)):
        pure[queued] = cell
        queued += cells[cell, TALLY] & _COUNT == 1
    # Cells are hashed a batch at a time, without a branch, so that their cache misses overlap.
    batch, hashes = np.empty(_BATCH, np.int64), np.empty(_BATCH, np.int64)
    spares = np.empty(_BATCH, np.int64)
    while taken < queued:
        size = 0
        while taken < queued and size < _BATCH:
            batch[size] = pure[taken]
            size += cells[pure[taken], TALLY] & _COUNT == 1
            taken += 1
        for slot in range(size):
            hashes[slot], spares[slot] = _hash(cells, batch[slot], salt)
        kept = 0
        for slot in range(size):
            batch[kept], hashes[kept], spares[kept] = batch[slot], hashes[slot], spares[slot]
            kept += _is_genuine(cells, batch[slot], hashes[slot], rows, width)
        for slot in range(kept):
            if not _is_genuine(cells, batch[slot], hashes[slot], rows, width):
                continue  # since an earlier one of the batch was taken out
            for word in range(CELL_WORDS):
                items[found, word] = cells[batch[slot], word]
            for row in range(rows):
                cell = _cell(hashes[slot], row, width)
                _add(cells, cell, items, found, -1)
                pure[queued] = cell
                queued += cells[cell, TALLY] & _COUNT == 1
            checks[found] = spares[slot] >> 16
            found += 1
    return items[:found], checks[:found]


def peel(sketch: Words, salt: int) -> Words:
    """Take out, and return, every item that can be found. All were if the sketch is then zero."""
    return peel_into(sketch, salt, np.empty_like(sketch))[0].copy()


@compiled
def _passes(flow_filter: Words, hashes: int, spare: int) -> bool:
    rows, width = flow_filter.shape
    pattern = _pattern(spare)
    for row in range(rows):
        if flow_filter[row, _cell(hashes, row, width) - row * width] & pattern != pattern:
            return False
    return True


@compiled
def _take_out(sketch: Words, flow_filter: Words, salt: int, item: Words, sign: int) -> bool:
    """Subtract a flow `sign` times, if the filter holds it."""
    rows, width, _ = sketch.shape
    hashes, spare = _hash(item, 0, salt)
    if not _passes(flow_filter, hashes, spare):
        return False
    for row in range(rows):
        _add(sketch[row], _cell(hashes, row, width) - row * width, item, 0, -sign)
    return True


@compiled
def peel_together(
    sketches: Words, filters: Words, salts: Words, starts: Indexes, neighbours: Indexes
) -> tuple[Words, Indexes]:
    """FlowDecode: take a flow that one switch gives up out of every switch on its path.

    The path is all that can be reached through filters that hold the flow, among the neighbours
    `neighbours[starts[switch] : starts[switch + 1]]`. If a switch never stored the flow, a cell
    later counts -1 with the flow's key, and it is put back. Only keys and counts are touched.

    Returns the keys, and rows of (switch, index among the keys, 1 if taken out or -1 if put back).
    """
    switches, rows, width, _ = sketches.shape
    # Damaged sketches could go on for ever. Memory that is never touched costs nothing.
    keys = np.empty((2 * switches * rows * width, KEY_WORDS), np.uint32)
    steps = np.empty((len(keys) + switches, 3), np.int32)
    asked_about = np.full(switches, -1)
    item = np.zeros((1, CELL_WORDS), np.uint32)
    item[0, TALLY] = 1
    found = taken = 0
    found_before = -1
    while found > found_before:
        found_before = found
        for switch, row, cell in np.ndindex(switches, rows, width):
            count = np.int16(sketches[switch, row, cell, TALLY])
            if abs(count) != 1 or taken >= len(keys):
                continue
            for word in range(KEY_WORDS):
                keys[found, word] = item[0, word] = sketches[switch, row, cell, word]
            salt = int(salts[switch])
            hashes, _ = _hash(item, 0, salt)
            if _cell(hashes, row, width) != row * width + cell:
                continue
            if not _take_out(sketches[switch], filters[switch], salt, item, int(count)):
                continue
            asked_about[switch] = found
            steps[taken, 0], steps[taken, 1], steps[taken, 2] = switch, found, count
            hop, taken = taken, taken + 1
            while count == 1 and hop < taken:
                here, hop = steps[hop, 0], hop + 1
                for link in range(starts[here], starts[here + 1]):
                    other = neighbours[link]
                    if asked_about[other] != found:
                        asked_about[other] = found
                        if _take_out(sketches[other], filters[other], salts[other], item, 1):
                            steps[taken, 0], steps[taken, 1], steps[taken, 2] = other, found, 1
                            taken += 1
            found += 1
    return keys[:found], steps[:taken]


def subtract(sketch: Words, other: Words) -> Words:
    """The sketch of the items that only the first holds."""
    difference = sketch ^ other
    difference[..., KEY_WORDS:] = sketch[..., KEY_WORDS:] - other[..., KEY_WORDS:]
    return difference


def flow_columns(items: Words, proto: ArrayLike) -> dict[str, object]:
    """The 5-tuples of items, as the tables have them."""

    def dotted(addresses: Words) -> NDArray[np.object_]:
        distinct, which = np.unique(addresses, return_inverse=True)
        return np.array([str(IPv4Address(int(address))) for address in distinct], object)[which]

    return {
        "src_ip": dotted(items[:, SRC]),
        "dst_ip": dotted(items[:, DST]),
        "proto": proto,
        "src_port": items[:, PORTS] >> 16,
        "dst_port": items[:, PORTS] & 0xFFFF,
    }

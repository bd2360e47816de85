"""One switch's flowset: what the switch does to it (Algorithm 6), and SingleDecode (Algorithm 7).

A flow is an item of `p4fabric.sketch` whose label is its protocol and whose value is its packets.
Two things differ from the paper. The filter keeps a word beside each cell, and a flow sets the same
four bits in its four words: 16 bits for four accesses. And each packet adds its flow's check, 16
more bits of hash, to the high half of the tally, so that packets counted to the wrong flow show.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from p4fabric.sketch import (
    CELL_WORDS,
    KEY_WORDS,
    TALLY,
    VALUE,
    Indexes,
    Words,
    compiled,
    locate,
    peel_into,
)

ROWS = 4
MAX_CELLS = 2**15  # in a row: half of FLOW_ROW_CELLS, for each of two banks
CHECK_SHIFT = 16


@dataclass(frozen=True)
class Flowset:
    """The counting table by row, cell and word, and the flow filter by row and cell."""

    table: Words
    filter: Words
    salt: int


@dataclass(frozen=True)
class Decoded:
    """Unless `exact`, flows may be missing, and any count may be wrong."""

    flows: Words
    exact: bool


def make_flows(
    src_ip: ArrayLike,
    dst_ip: ArrayLike,
    proto: ArrayLike,
    src_port: ArrayLike,
    dst_port: ArrayLike,
    packets: ArrayLike,
) -> Words:
    """Items from columns of integers, any of which may be one number for all."""
    ports = np.asarray(src_port, np.uint32) << 16 | np.asarray(dst_port, np.uint32)
    columns = np.broadcast_arrays(src_ip, dst_ip, ports, proto, packets, 1)
    return np.column_stack(columns).astype(np.uint32)


@compiled
def _record(
    table: Words, words: Words, flows: Words, cells: Indexes, patterns: Words, checks: Words
) -> None:
    for flow in range(len(flows)):
        is_new = False
        for cell in cells[flow]:
            is_new |= words[cell] & patterns[flow] != patterns[flow]
            words[cell] |= patterns[flow]
        for cell in cells[flow]:
            for word in range(KEY_WORDS):
                table[cell, word] ^= flows[flow, word] * is_new
            table[cell, VALUE] += flows[flow, VALUE]
            table[cell, TALLY] += (flows[flow, VALUE] * checks[flow] << CHECK_SHIFT) + is_new


def encode_flowset(flows: Words, cells: int, salt: int) -> Flowset:
    """What a switch holds after these flows, in this order, with `cells` in a row.

    A flow may come more than once. One that the filter takes for a known flow leaves no key.
    """
    if cells.bit_count() != 1 or not 0 < cells <= 2**16:
        raise ValueError(f"a row's {cells} cells are not a power of two up to 65,536")
    table = np.zeros((ROWS * cells, CELL_WORDS), np.uint32)
    words = np.zeros(ROWS * cells, np.uint32)
    _record(table, words, flows, *locate(flows, ROWS, cells, salt))
    return Flowset(table.reshape(ROWS, cells, CELL_WORDS), words.reshape(ROWS, cells), salt)


@compiled
def _remove_checks(flows: Words, checks: NDArray[np.uint16]) -> bool:
    """Whether all were right."""
    right = True
    for flow in range(len(flows)):
        expected = np.uint32(flows[flow, VALUE] * checks[flow] << CHECK_SHIFT) + 1
        right &= flows[flow, TALLY] == expected
        flows[flow, TALLY] = 1
    return right


def decode_flowset(table: Words, salt: int) -> Decoded:
    """Exact only if nothing is left over, and every flow's packets carry that flow's check.

    The packets of a flow that the filter hid are counted to other flows. That nearly always leaves
    a remainder; where the cells of the two coincide, it is the check that fails.
    """
    # One large block gets huge pages. Faulting in two smaller ones takes as long as the peeling.
    remainder, room = np.empty((2, *table.shape), np.uint32)
    remainder[:] = table
    flows, checks = peel_into(remainder, salt, room)
    exact = _remove_checks(flows, checks) and not remainder.max()
    # A few flows should not keep the whole block alive.
    return Decoded(flows.copy() if 2 * flows.size < table.size else flows, exact)


def total_packets(table: Words) -> int:
    """Of all flows, whether they decode or not."""
    return int(table[0, :, VALUE].sum(dtype=np.uint64))

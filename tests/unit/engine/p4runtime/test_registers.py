import struct

import pytest
from finsy.proto import p4r

from support.p4runtime import IDS, Op, raw, refusal


def cell(name, index=None, value=None):
    return p4r.RegisterEntry(
        register_id=IDS[name],
        index=None if index is None else {"index": index},
        data=None if value is None else {"bitstring": raw(value)},
    )


def cells(name, start, count, content=b"", url="p4fabric.dev/RegisterSlice", kind=0x81):
    value = struct.pack("<QQ", start, count) + content
    return p4r.ExternEntry(
        extern_type_id=kind, extern_id=IDS[name], entry={"type_url": url, "value": value}
    )


def seen_by_packets(client):
    return [client.ask(Op.REGISTER, index) for index in range(8)]


def test_the_program_and_the_client_see_each_others_writes(client):
    client.modify(cell("cells", 3, 0xABC))
    assert client.ask(Op.REGISTER, 3, 0x123) == 0xABC
    assert client.read(cell("cells", 3)) == [cell("cells", 3, 0x123)]


def test_signed_and_wide_cells_are_read_in_their_shortest_form(client):
    client.ask(Op.REGISTER, 0, -99 % 2**16)
    assert client.read(cell("signed_cells", 0)) == [cell("signed_cells", 0, b"\x9d")]
    assert client.read(cell("wide_cells", 1)) == [cell("wide_cells", 1, 0xFF9D << 84)]


def test_without_an_index_every_cell_is_written_and_read(client):
    client.modify(cell("cells", value=0x105))
    assert client.read(cell("cells")) == [cell("cells", index, 0x105) for index in range(8)]
    assert len(client.read(p4r.RegisterEntry())) == 8 + 2 + 4
    assert seen_by_packets(client) == [0x105] * 8


def test_slices_are_little_endian_cells_after_their_start_and_count(client):
    client.ask(Op.REGISTER, 6, 0x123)
    assert client.read(cells("cells", 5, 3)) == [
        cells("cells", 5, 3, struct.pack("<3H", 0, 0x123, 0))
    ]
    wide = (0x123 << 84).to_bytes(16, "little")
    assert client.read(cells("wide_cells", 1, 1)) == [cells("wide_cells", 1, 1, wide)]
    assert client.read(cells("cells", 8, 0)) == [cells("cells", 8, 0)]


def test_a_slice_is_set_by_cells_and_zeroed_by_none(client):
    client.modify(cells("cells", 1, 6, struct.pack("<6H", 1, 2, 3, 4, 5, 0xF006)))
    client.modify(cells("cells", 3, 2))
    assert seen_by_packets(client) == [0, 1, 2, 0, 0, 5, 6, 0]


BAD_WRITES = {
    "past the end": (cell("cells", 8, 1), "OUT_OF_RANGE"),
    "negative": (cell("cells", -1, 1), "INVALID_ARGUMENT"),
    "too wide": (cell("cells", 0, 0x1000), "INVALID_ARGUMENT"),
    "too wide with its sign": (cell("signed_cells", 0, b"\0\x80\0"), "INVALID_ARGUMENT"),
    "no data": (cell("cells", 0), "INVALID_ARGUMENT"),
    "not a register": (cell("counts", 0, 1), "INVALID_ARGUMENT"),
    "slice past the end": (cells("cells", 7, 2), "OUT_OF_RANGE"),
    "slice that wraps": (cells("cells", 2**64 - 1, 2), "OUT_OF_RANGE"),
    "slice with too few cells": (cells("cells", 0, 2, b"\1\0"), "INVALID_ARGUMENT"),
    "slice with too many cells": (cells("cells", 7, 1, b"\1\0\1\0"), "INVALID_ARGUMENT"),
    "slice of another type": (cells("cells", 0, 1, url="other"), "INVALID_ARGUMENT"),
    "another extern": (cells("cells", 0, 1, kind=0x82), "UNIMPLEMENTED"),
}


@pytest.mark.parametrize("case", BAD_WRITES)
def test_a_bad_write_is_refused_and_changes_nothing(client, case):
    message, code = BAD_WRITES[case]
    client.modify(cell("cells", value=7))
    assert refusal(client.modify, message) == code
    assert seen_by_packets(client) == [7] * 8

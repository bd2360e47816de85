"""Registers, a cell at a time as P4Runtime has it, and in slices through an `ExternEntry`."""

import struct
from collections.abc import Iterator

import numpy as np
from finsy.proto import p4r

from p4fabric_engine.p4runtime.errors import invalid, out_of_range, unimplemented
from p4fabric_engine.p4runtime.schema import Schema
from p4fabric_engine.p4runtime.store import (
    MODIFY,
    Change,
    require_modify,
    select_indexes,
)
from p4fabric_engine.switch.externs import RegisterArray
from p4fabric_engine.switch.loaded_program import LoadedProgram

SLICE_EXTERN_TYPE = 0x81
SLICE_TYPE_URL = "p4fabric.dev/RegisterSlice"
_START_AND_COUNT = struct.Struct("<QQ")


class Registers:
    def __init__(self, schema: Schema, loaded: LoadedProgram) -> None:
        self._registers, self._arrays = schema.registers, loaded.registers

    def write(self, change: Change, message: p4r.RegisterEntry) -> None:
        require_modify(change, "register")
        register = self._registers[message.register_id]
        array = self._arrays[register.name]
        indexes = select_indexes(message, array.size)
        value = register.cell.decode(message.data, register.name)
        array[indexes.start : indexes.stop] = value

    def read(self, query: p4r.RegisterEntry) -> Iterator[p4r.Entity]:
        for register_id, register in self._registers.select(query.register_id):
            array = self._arrays[register.name]
            for index in select_indexes(query, array.size):
                entity = p4r.Entity()
                entry = entity.register_entry
                entry.register_id, entry.index.index = register_id, index
                register.cell.encode(iter([array[index]]), entry.data)
                yield entity

    def changes(self) -> Iterator[p4r.Update]:
        """`RegisterSlices` has them, in far fewer messages."""
        return iter(())


class RegisterSlices:
    """The entry's value is the first index, the number of cells, and the cells as stored."""

    def __init__(self, schema: Schema, loaded: LoadedProgram) -> None:
        self._registers, self._arrays = schema.registers, loaded.registers

    def write(self, change: Change, message: p4r.ExternEntry) -> None:
        require_modify(change, "register slice")
        array, start, count, content = self._parse(message)
        if not content:
            array[start : start + count] = 0
        elif len(content) == (size := count * array.cells.shape[1]):
            array.store(start, content)
        else:
            raise invalid(f"{count} cells of this register take {size} bytes, not {len(content)}")

    def read(self, query: p4r.ExternEntry) -> Iterator[p4r.Entity]:
        # Slices are no part of a read of all externs, which P4Info would have to list.
        if query.extern_type_id or query.extern_id:
            _, start, count, content = self._parse(query)
            if content:
                raise invalid("a read of a register slice carries no cells")
            yield self._entity(query.extern_id, start, count)

    def changes(self) -> Iterator[p4r.Update]:
        for register_id in self._registers:
            if len(used := np.flatnonzero(self._array(register_id).cells.any(axis=1))):
                start, count = int(used[0]), int(used[-1] - used[0]) + 1
                yield p4r.Update(type=MODIFY, entity=self._entity(register_id, start, count))

    def _array(self, register_id: int) -> RegisterArray:
        return self._arrays[self._registers[register_id].name]

    def _parse(self, message: p4r.ExternEntry) -> tuple[RegisterArray, int, int, memoryview]:
        if message.extern_type_id != SLICE_EXTERN_TYPE:
            raise unimplemented(f"there is no extern of the type {message.extern_type_id:#x}")
        array, value = self._array(message.extern_id), message.entry.value
        if message.entry.type_url != SLICE_TYPE_URL or len(value) < _START_AND_COUNT.size:
            raise invalid(f"the entry must be a {SLICE_TYPE_URL}, with a start and a count")
        start, count = _START_AND_COUNT.unpack_from(value)
        if start + count > array.size:
            raise out_of_range(f"{count} cells from {start} pass the register's {array.size}")
        return array, start, count, memoryview(value)[_START_AND_COUNT.size :]

    def _entity(self, register_id: int, start: int, count: int) -> p4r.Entity:
        entity = p4r.Entity()
        extern = entity.extern_entry
        extern.extern_type_id, extern.extern_id = SLICE_EXTERN_TYPE, register_id
        extern.entry.type_url = SLICE_TYPE_URL
        cells = self._array(register_id).cells[start : start + count]
        extern.entry.value = b"".join((_START_AND_COUNT.pack(start, count), cells.data))
        return entity

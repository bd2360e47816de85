"""Indexed counters, and what they share with direct ones."""

from collections.abc import Iterator

import numpy as np
from finsy.proto import p4r

from p4fabric_engine.p4runtime.errors import invalid
from p4fabric_engine.p4runtime.schema import Schema
from p4fabric_engine.p4runtime.store import (
    MODIFY,
    Change,
    Objects,
    as_updates,
    require_modify,
    select_indexes,
)
from p4fabric_engine.switch.loaded_program import LoadedProgram


def decode_counts(data: p4r.CounterData) -> tuple[int, int]:
    """Packets and bytes."""
    if data.packet_count < 0 or data.byte_count < 0:
        raise invalid("a count cannot be negative")
    return data.packet_count, data.byte_count


class Counters:
    def __init__(self, schema: Schema, loaded: LoadedProgram) -> None:
        self._arrays = Objects(
            "counter",
            ((key, loaded.counters[name].values) for key, name in schema.counters.items()),
        )

    def write(self, change: Change, message: p4r.CounterEntry) -> None:
        require_modify(change, "counter")
        cells = self._arrays[message.counter_id]
        indexes = select_indexes(message, len(cells))
        if message.HasField("data"):
            cells[indexes.start : indexes.stop] = decode_counts(message.data)

    def read(self, query: p4r.CounterEntry) -> Iterator[p4r.Entity]:
        for counter_id, cells in self._arrays.select(query.counter_id):
            for index in select_indexes(query, len(cells)):
                yield self._entity(counter_id, index)

    def changes(self) -> Iterator[p4r.Update]:
        for counter_id, cells in self._arrays.items():
            used = np.flatnonzero(cells["packets"] | cells["bytes"]).tolist()
            yield from as_updates(MODIFY, (self._entity(counter_id, index) for index in used))

    def _entity(self, counter_id: int, index: int) -> p4r.Entity:
        entity = p4r.Entity()
        entry = entity.counter_entry
        entry.counter_id, entry.index.index = counter_id, index
        entry.data.packet_count, entry.data.byte_count = self._arrays[counter_id].item(index)
        return entity

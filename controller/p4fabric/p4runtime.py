"""The adapter between names and Python values, and P4Runtime's ids and messages."""

import struct
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache
from pathlib import Path
from typing import Literal

from finsy.proto import p4i, p4r, rpc_code
from google.protobuf import text_format

from p4fabric.connection import Channel, RequestRefusedError
from p4fabric.entries import Entry, Prefix, Ternary
from p4fabric.pipelines import V1MODEL

Change = Literal["INSERT", "MODIFY", "DELETE"]

# gRPC returns a failed write's errors, one for each update, in metadata of limited size.
_UPDATES_PER_WRITE = 256
_REGISTER_EXTERN = 0x81
_SLICE_URL = "p4fabric.dev/RegisterSlice"
_SLICE = struct.Struct("<QQ")


def _bytes(value: int) -> bytes:
    return value.to_bytes((value.bit_length() + 7) // 8 or 1)


def _find(name: str, preambles: Iterable[p4i.Preamble]) -> int:
    ids = [p.id for p in preambles if p.name == name or p.name.endswith(f".{name}")]
    if len(ids) != 1:
        raise LookupError(f"{name!r} names {len(ids)} of the program's objects, and not one")
    return ids[0]


class Pipeline:
    """A compiled program."""

    def __init__(self, p4info: Path, device_config: Path) -> None:
        self.config = p4r.ForwardingPipelineConfig(p4_device_config=device_config.read_bytes())
        self._info = text_format.Parse(p4info.read_text(), self.config.p4info)
        self._tables = {table.preamble.id: table for table in self._info.tables}
        self._actions = {action.preamble.id: action for action in self._info.actions}
        self.id_of = cache(self._id_of)
        self._signature = cache(self._look_up_signature)
        # Switches share most of their entries, and epochs repeat theirs.
        self.update = lru_cache(2**14)(self._update)

    def _id_of(self, kind: Literal["tables", "counters", "registers", "digests"], name: str) -> int:
        return _find(name, (item.preamble for item in getattr(self._info, kind)))

    def _look_up_signature(
        self, table_name: str, action_name: str
    ) -> tuple[dict[str, int], int, dict[str, int]]:
        """The ids of a table's fields, of one of its actions, and of that action's parameters."""
        table = self._tables[self.id_of("tables", table_name)]
        action_id = _find(action_name, (self._actions[r.id].preamble for r in table.action_refs))
        return (
            {field.name: field.id for field in table.match_fields},
            action_id,
            {param.name: param.id for param in self._actions[action_id].params},
        )

    def _update(self, change: Change, entry: Entry) -> p4r.Update:
        """The result is shared, and must not be changed."""
        field_ids, action_id, param_ids = self._signature(entry.table, entry.action)
        update = p4r.Update(type=p4r.Update.Type.Value(change))
        message = update.entity.table_entry
        message.table_id = self.id_of("tables", entry.table)
        message.priority = entry.priority
        message.is_default_action = entry.match is None
        for name, value in entry.match or ():
            # P4Runtime wants a field that matches anything left out.
            if isinstance(value, int):
                message.match.add(field_id=field_ids[name]).exact.value = _bytes(value)
            elif isinstance(value, Prefix) and value.length:
                lpm = message.match.add(field_id=field_ids[name]).lpm
                lpm.value, lpm.prefix_len = _bytes(value.value), value.length
            elif isinstance(value, Ternary) and value.mask:
                ternary = message.match.add(field_id=field_ids[name]).ternary
                ternary.value, ternary.mask = _bytes(value.value), _bytes(value.mask)
        if change != "DELETE":
            action = message.action.action
            action.action_id = action_id
            for name, param in entry.params:
                action.params.add(param_id=param_ids[name], value=_bytes(param))
        return update


@cache
def fabric_pipeline() -> Pipeline:
    return Pipeline(V1MODEL / "p4info.txtpb", V1MODEL / "fabric.json")


@dataclass(frozen=True)
class Digest:
    digest_id: int
    samples: list[tuple[int, ...]]


class Client:
    """One switch's channel, in the terms of one pipeline."""

    def __init__(self, channel: Channel, pipeline: Pipeline) -> None:
        self._channel = channel
        self.pipeline = pipeline

    async def push_pipeline(self) -> None:
        await self._channel.set_pipeline(self.pipeline.config)

    async def write(self, changes: Sequence[tuple[Change, Entry]]) -> None:
        updates = [self.pipeline.update(change, entry) for change, entry in changes]
        for start in range(0, len(updates), _UPDATES_PER_WRITE):
            try:
                await self._channel.write(updates[start : start + _UPDATES_PER_WRITE])
            except RequestRefusedError as refusal:
                for index, error in refusal.updates.items():
                    change, entry = changes[start + index]
                    refusal.add_note(f"{change} {entry}: {error.message}")
                raise

    async def remove_if_present(self, entries: Sequence[Entry]) -> None:
        for start in range(0, len(entries), _UPDATES_PER_WRITE):
            try:
                await self.write([("DELETE", e) for e in entries[start:][:_UPDATES_PER_WRITE]])
            except RequestRefusedError as refusal:
                codes = {error.canonical_code for error in refusal.updates.values()}
                if codes - {rpc_code.OK} != {rpc_code.NOT_FOUND}:
                    raise

    async def read_counter(self, name: str, indexes: Iterable[int]) -> Mapping[int, int]:
        """Packets, by index."""
        counter_id = self.pipeline.id_of("counters", name)
        wanted = [
            p4r.CounterEntry(counter_id=counter_id, index=p4r.Index(index=i)) for i in indexes
        ]
        found = await self._channel.read([p4r.Entity(counter_entry=cell) for cell in wanted])
        return {e.counter_entry.index.index: e.counter_entry.data.packet_count for e in found}

    async def read_registers(self, names: Sequence[str], start: int, count: int) -> list[bytes]:
        """The same slice of each register, as little-endian cells."""
        found = await self._channel.read([self._slice(name, start, count) for name in names])
        cells = {e.extern_entry.extern_id: e.extern_entry.entry.value for e in found}
        return [cells[self.pipeline.id_of("registers", name)][_SLICE.size :] for name in names]

    async def clear_registers(self, names: Sequence[str], start: int, count: int) -> None:
        slices = (self._slice(name, start, count) for name in names)
        await self._channel.write([p4r.Update(type=p4r.Update.MODIFY, entity=s) for s in slices])

    def _slice(self, name: str, start: int, count: int) -> p4r.Entity:
        entity = p4r.Entity()
        extern = entity.extern_entry
        extern.extern_type_id = _REGISTER_EXTERN
        extern.extern_id = self.pipeline.id_of("registers", name)
        extern.entry.type_url = _SLICE_URL
        extern.entry.value = _SLICE.pack(start, count)
        return entity

    async def enable_digest(self, name: str) -> None:
        """Have each sample sent at once; by default a switch waits for many."""
        update = p4r.Update(type=p4r.Update.INSERT)
        update.entity.digest_entry.digest_id = self.pipeline.id_of("digests", name)
        update.entity.digest_entry.config.max_list_size = 1
        await self._channel.write([update])

    async def send_packet(self, frame: bytes) -> None:
        await self._channel.send(p4r.StreamMessageRequest(packet=p4r.PacketOut(payload=frame)))

    async def receive(self) -> bytes | Digest:
        """The next packet or digest."""
        while True:
            message = await self._channel.receive()
            if message.HasField("packet"):
                return message.packet.payload
            if message.HasField("digest"):
                digest = message.digest
                ack = p4r.DigestListAck(digest_id=digest.digest_id, list_id=digest.list_id)
                await self._channel.send(p4r.StreamMessageRequest(digest_ack=ack))
                samples = [
                    tuple(int.from_bytes(member.bitstring) for member in data.struct.members)
                    for data in digest.data
                ]
                return Digest(digest.digest_id, samples)

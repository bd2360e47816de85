"""One switch's P4Runtime calls, in Python's values."""

import struct
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from finsy.proto import p4r, rpc_code

from p4fabric.connection import Channel, PipelineRefusedError, RequestRefusedError
from p4fabric.entries import Entry
from p4fabric.pipeline import Change, Pipeline
from p4fabric.reconcile import describe

# gRPC returns a failed write's errors, one for each update, in metadata of limited size.
_UPDATES_PER_WRITE = 1024
_REGISTER_EXTERN = 0x81
_SLICE_URL = "p4fabric.dev/RegisterSlice"
_SLICE = struct.Struct("<QQ")


@dataclass(frozen=True)
class PacketIn:
    """`metadata` has the fields of the program's `packet_in` header, if it has one."""

    frame: bytes
    metadata: Mapping[str, int]


@dataclass(frozen=True)
class Digest:
    digest_id: int
    samples: list[tuple[int, ...]]


def _exists_already(refusal: RequestRefusedError) -> bool:
    return [e.canonical_code for e in refusal.updates.values()] == [rpc_code.ALREADY_EXISTS]


def _ports(entity: p4r.Entity) -> list[tuple[int, int]]:
    """Of a multicast group or a clone session, each with its instance."""
    entry = entity.packet_replication_engine_entry
    replicas = (*entry.multicast_group_entry.replicas, *entry.clone_session_entry.replicas)
    return sorted((r.egress_port or int.from_bytes(r.port), r.instance) for r in replicas)


class Client:
    """One switch's channel, in the terms of one pipeline."""

    def __init__(self, channel: Channel, pipeline: Pipeline) -> None:
        self._channel = channel
        self.pipeline = pipeline

    async def push_pipeline(self) -> None:
        try:
            await self._channel.set_pipeline(self.pipeline.config)
        except RequestRefusedError as refusal:
            raise PipelineRefusedError(str(refusal)) from None

    async def runs_pipeline(self) -> bool:
        return await self._channel.runs(self.pipeline.config)

    async def write(self, changes: Sequence[tuple[Change, Entry]]) -> None:
        await self.write_updates([self.pipeline.update(*change) for change in changes])

    async def write_updates(self, updates: Sequence[p4r.Update]) -> None:
        """One that is refused does not hold up the rest. The first refusal is raised at the end."""
        first = None
        for start in range(0, len(updates), _UPDATES_PER_WRITE):
            try:
                await self._channel.write(updates[start : start + _UPDATES_PER_WRITE])
            except RequestRefusedError as refusal:
                first = first or refusal
                for index, update in enumerate(updates[start : start + _UPDATES_PER_WRITE]):
                    if error := refusal.updates.get(index):
                        first.add_note(f"{describe(self.pipeline, update)}: {error.message}")
        if first:
            raise first

    async def read_entries(self, queries: Iterable[p4r.Entity]) -> list[p4r.TableEntry]:
        found = (entity.table_entry for entity in await self._channel.read(list(queries)))
        return [entry for entry in found if entry.table_id in self.pipeline.tables]

    async def read_counter(
        self,
        name: str,
        indexes: Iterable[int],
        unit: Literal["packet_count", "byte_count"] = "packet_count",
    ) -> Mapping[int, int]:
        """By index."""
        counter_id = self.pipeline.id_of("counters", name)
        wanted = [
            p4r.CounterEntry(counter_id=counter_id, index=p4r.Index(index=i)) for i in indexes
        ]
        found = await self._channel.read([p4r.Entity(counter_entry=cell) for cell in wanted])
        return {e.counter_entry.index.index: getattr(e.counter_entry.data, unit) for e in found}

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
        try:
            await self._channel.write([update])
        except RequestRefusedError as refusal:
            if not _exists_already(refusal):
                raise

    async def set_multicast_group(self, group_id: int, ports: Iterable[int]) -> None:
        entity = p4r.Entity()
        group = entity.packet_replication_engine_entry.multicast_group_entry
        group.multicast_group_id = group_id
        group.replicas.extend(p4r.Replica(egress_port=port, instance=1) for port in ports)
        await self._put(entity)

    async def set_clone_session(self, session_id: int, ports: Iterable[int]) -> None:
        entity = p4r.Entity()
        session = entity.packet_replication_engine_entry.clone_session_entry
        session.session_id = session_id
        session.replicas.extend(p4r.Replica(egress_port=port, instance=1) for port in ports)
        await self._put(entity)

    async def _put(self, entity: p4r.Entity) -> None:
        """BMv2 keeps the replicas from before a new pipeline, hidden, until a group is deleted."""
        insert, delete = (
            p4r.Update(type=t, entity=entity) for t in (p4r.Update.INSERT, p4r.Update.DELETE)
        )
        try:
            await self._channel.write([insert])
        except RequestRefusedError as refusal:
            if not _exists_already(refusal):
                raise
            if list(map(_ports, await self._channel.read([entity]))) != [_ports(entity)]:
                await self._channel.write([p4r.Update(type=p4r.Update.MODIFY, entity=entity)])
        else:
            await self._channel.write([delete])
            await self._channel.write([insert])

    async def ping(self) -> None:
        await self._channel.read([])

    async def send_packet(self, frame: bytes, **metadata: int) -> None:
        packet = self.pipeline.packet_out(frame, metadata)
        await self._channel.send(p4r.StreamMessageRequest(packet=packet))

    async def receive(self) -> PacketIn | Digest:
        """The next packet or digest."""
        while True:
            message = await self._channel.receive()
            if message.HasField("packet"):
                return PacketIn(message.packet.payload, self.pipeline.metadata_of(message.packet))
            if message.HasField("digest"):
                digest = message.digest
                ack = p4r.DigestListAck(digest_id=digest.digest_id, list_id=digest.list_id)
                await self._channel.send(p4r.StreamMessageRequest(digest_ack=ack))
                samples = [
                    tuple(int.from_bytes(member.bitstring) for member in data.struct.members)
                    for data in digest.data
                ]
                return Digest(digest.digest_id, samples)

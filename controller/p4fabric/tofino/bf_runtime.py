"""BF Runtime over gRPC: bf_switchd's tables of fixed functions, and registers pipe by pipe.

Ids are asked for by name. The server cannot send its schema once P4Runtime has loaded a program,
as it looks for a file that the loading deletes.
"""

import asyncio
from collections.abc import Iterable, Mapping, Sequence
from enum import IntEnum
from typing import Any

import grpc

from p4fabric.connection import RequestRefusedError, SwitchUnreachableError
from p4fabric.grpc_channel import NO_ANSWER, OPTIONS, update_errors
from p4fabric.tofino.bundle import PROGRAM_NAME
from p4fabric.tofino.messages import MESSAGES

ALL_PIPES = 0xFFFF
_ALL_DIRECTIONS = _ALL_PARSERS = 0xFF
_CLIENT_ID = 0xFAB
_SERVICE = "/bfrt_proto.BfRuntime"
_ENTRIES_PER_CALL = 1024
_KINDS = {bytes: "stream", str: "str_val", bool: "bool_val"}

# A number is its bytes, as many as the field has.
Fields = Mapping[str, bytes | str | bool]
# By field. A register has a value for each pipe.
Values = dict[str, list[Any]]


class Change(IntEnum):
    INSERT = 1
    MODIFY = 2
    DELETE = 4


class BfRuntime:
    """A client that binds to no program, and so shuts nobody out. Calls take turns."""

    def __init__(self, address: str, device_id: int, timeout_s: float) -> None:
        self._address, self._device_id, self._timeout_s = address, device_id, timeout_s
        self._channel = grpc.aio.insecure_channel(address, OPTIONS)
        self._write: Any = self._channel.unary_unary(f"{_SERVICE}/Write")
        self._read: Any = self._channel.unary_stream(f"{_SERVICE}/Read")
        self._turn = asyncio.Lock()
        self._ids: dict[str, int] = {}

    async def close(self) -> None:
        await self._channel.close()

    async def write(
        self,
        change: Change,
        table: str,
        *rows: tuple[Fields, Fields],
        action: str = "",
        pipe: int = ALL_PIPES,
    ) -> None:
        """Each row is a key and its data. A key without fields is the default entry."""
        action_id = await self._id(table, action_name={"action": action}) if action else 0
        ids = {name: await self._field_id(table, name, action) for name in rows[0][1]}
        for start in range(0, len(rows), _ENTRIES_PER_CALL):
            keys, values = zip(*rows[start : start + _ENTRIES_PER_CALL], strict=True)
            request = self._request("WriteRequest", pipe)
            for entry, data in zip(await self._entries(table, keys), values, strict=True):
                for name, value in data.items():
                    entry.data.action_id = action_id
                    setattr(entry.data.fields.add(field_id=ids[name]), _KINDS[type(value)], value)
                request.updates.add(type=change, entity={"table_entry": entry})
            await self._call(table, request)

    async def read(
        self, table: str, keys: Sequence[Fields], fields: Iterable[str], *, pipe: int = ALL_PIPES
    ) -> list[Values]:
        names = {await self._field_id(table, name): name for name in fields}
        found: list[Values] = []
        for start in range(0, len(keys), _ENTRIES_PER_CALL):
            request = self._request("ReadRequest", pipe)
            for entry in await self._entries(table, keys[start : start + _ENTRIES_PER_CALL]):
                request.entities.add(table_entry=entry)
            entities = await self._call(table, request)
            found += (_values(entity.table_entry.data, names) for entity in entities)
        if len(found) != len(keys):
            raise RequestRefusedError(f"{self._address}: {table}: some entries were not found")
        return found

    async def synchronize(self, register: str) -> None:
        """Reads are answered from the server's copy, which this brings up to date."""
        request = self._request("WriteRequest", ALL_PIPES)
        operation = request.updates.add(type=Change.INSERT).entity.table_operation
        operation.table_id, operation.table_operations_type = await self._id(register), "Sync"
        await self._call(register, request)

    async def _entries(self, table: str, keys: Sequence[Fields]) -> list[Any]:
        table_id = await self._id(table)
        ids = {name: await self._id(table, key_field_name={"field": name}) for name in keys[0]}
        entries = [
            MESSAGES["TableEntry"](table_id=table_id, is_default_entry=not ids) for _ in keys
        ]
        for entry, key in zip(entries, keys, strict=True):
            for name, value in key.items():
                entry.key.fields.add(field_id=ids[name]).exact.value = value
        return entries

    async def _field_id(self, table: str, field: str, action: str = "") -> int:
        return await self._id(table, data_field_name={"action": action, "field": field})

    async def _id(self, table: str, **part: Mapping[str, str]) -> int:
        name = f"{table} {part}" if part else table
        if name not in self._ids:
            request = self._request("ReadRequest", ALL_PIPES)
            request.entities.add(object_id={"table_object": {"table_name": table, **part}})
            found = await self._call(name, request)
            if not found or not found[0].object_id.id:
                raise RequestRefusedError(f"{self._address} does not know {name}")
            self._ids[name] = found[0].object_id.id
        return self._ids[name]

    def _request(self, kind: str, pipe: int) -> Any:
        target = MESSAGES["TargetDevice"](
            device_id=self._device_id, pipe_id=pipe, direction=_ALL_DIRECTIONS, prsr_id=_ALL_PARSERS
        )
        return MESSAGES[kind](target=target, client_id=_CLIENT_ID, p4_name=PROGRAM_NAME)

    async def _call(self, subject: str, request: Any) -> list[Any]:
        encoded = request.SerializeToString()
        try:
            async with self._turn:
                if request.DESCRIPTOR.name == "WriteRequest":
                    await self._write(encoded, timeout=self._timeout_s)
                    return []
                answers = [each async for each in self._read(encoded, timeout=self._timeout_s)]
        except grpc.aio.AioRpcError as failure:
            message = f"{self._address}: {subject}: {failure.code().name}: {_causes(failure)}"
            if failure.code() in NO_ANSWER:
                raise SwitchUnreachableError(message) from None
            raise RequestRefusedError(message) from None
        responses = map(MESSAGES["ReadResponse"].FromString, answers)
        return [entity for response in responses for entity in response.entities]


def _values(data: Any, names: Mapping[int, str]) -> Values:
    values: Values = {name: [] for name in names.values()}
    for field in data.fields:
        if name := names.get(field.field_id):
            if field.HasField("stream"):
                values[name].append(int.from_bytes(field.stream))
            elif field.HasField("str_val"):
                values[name].append(field.str_val)
            else:
                values[name] += field.int_arr_val.val
    return values


def _causes(failure: grpc.aio.AioRpcError) -> str:
    """Its errors, one for each update, have the fields of P4Runtime's."""
    return next((each.message for each in update_errors(failure).values()), str(failure.details()))

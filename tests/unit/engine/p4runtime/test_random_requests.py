"""Nonsense with plausible ids: it is served or refused, and a refusal changes nothing."""

import asyncio
import random

import pytest
from finsy.proto import p4r
from google.protobuf.descriptor import FieldDescriptor

from p4fabric_engine.p4runtime.errors import RpcError
from support.p4runtime import CONFIG, Op, probe

_OBJECTS = {
    "table_id": CONFIG.p4info.tables,
    "action_id": CONFIG.p4info.actions,
    "action_profile_id": CONFIG.p4info.action_profiles,
    "counter_id": CONFIG.p4info.counters,
    "meter_id": CONFIG.p4info.meters,
    "register_id": CONFIG.p4info.registers,
    "extern_id": CONFIG.p4info.registers,
    "value_set_id": CONFIG.p4info.value_sets,
    "digest_id": CONFIG.p4info.digests,
}
_EVERYTHING = p4r.ReadRequest(
    device_id=1,
    entities=[{field.name: {}} for field in p4r.Entity.DESCRIPTOR.fields]
    + [{"table_entry": {"is_default_action": True}}],
)


def _scalar(field, generator):
    if field.name in _OBJECTS:
        return generator.choice(_OBJECTS[field.name]).preamble.id
    match field.type:
        case FieldDescriptor.TYPE_BYTES:
            return generator.choice([b"", b"\0", b"\1", b"\1", b"\2", b"\xff\xff", b"\xff" * 20])
        case FieldDescriptor.TYPE_STRING:
            return "x"
        case FieldDescriptor.TYPE_BOOL:
            return generator.random() < 0.3
        case FieldDescriptor.TYPE_INT32 | FieldDescriptor.TYPE_INT64:
            return generator.choice([0, 1, 1, 2, 3, -1, 2**31 - 1])
    return generator.choice([0, 1, 1, 1, 2, 0x81, 2**31 - 1])


def _fill(message, generator, depth=0):
    message.SetInParent()
    for field in message.DESCRIPTOR.fields:
        if generator.random() > (0.95 if field.name.endswith("_id") else 0.3) or depth > 4:
            continue
        if field.message_type and field.is_repeated:
            for _ in range(generator.randrange(3)):
                _fill(getattr(message, field.name).add(), generator, depth + 1)
        elif field.message_type:
            _fill(getattr(message, field.name), generator, depth + 1)
        elif not field.is_repeated:
            setattr(message, field.name, _scalar(field, generator))


@pytest.mark.parametrize("seed", range(2))
def test_a_random_update_is_served_or_refused_without_a_trace(client, in_virtual_time, seed):
    generator, service, served = random.Random(seed), client.service, []

    @in_virtual_time
    async def _():
        state = service.read(_EVERYTHING)
        for _ in range(1500):
            update = p4r.Update(type=generator.randint(1, 3))
            kind = generator.choice(p4r.Entity.DESCRIPTOR.fields).name
            _fill(getattr(update.entity, kind), generator)
            try:
                service.read(p4r.ReadRequest(device_id=1, entities=[update.entity]))
            except RpcError as error:
                assert len(error.updates) == 1  # noqa: PT017
            try:
                service.write(p4r.WriteRequest(updates=[update], **client.ids))
            except RpcError:
                assert service.read(_EVERYTHING) == state
            else:
                served.append(kind)
                for op in Op:
                    client.bench.send(probe(op, 1, 1))
                await asyncio.sleep(0.001)
                state = service.read(_EVERYTHING)

    assert len(set(served)) >= 6

"""A P4Runtime client of `programs/services.p4`, and that program's messages and packets."""

import enum
import struct

import pytest
from finsy.proto import U128, p4r
from google.protobuf import text_format
from grpc import StatusCode

from p4fabric_engine.p4runtime.errors import RpcError
from p4fabric_engine.p4runtime.service import P4RuntimeService
from support.bench import Bench
from support.programs import config_of, p4info_of

CONFIG = p4r.ForwardingPipelineConfig(p4_device_config=config_of("services"))
text_format.Parse(p4info_of("services"), CONFIG.p4info)
IDS = {
    each.preamble.alias: each.preamble.id
    for field, objects in CONFIG.p4info.ListFields()
    if field.is_repeated
    for each in objects
}
INSERT, MODIFY, DELETE = p4r.Update.INSERT, p4r.Update.MODIFY, p4r.Update.DELETE
Op = enum.IntEnum(
    "Op",
    "EXACT PREFIX TERNARY CONSTANT PREINITIALISED KEYLESS PROFILE SELECTOR COUNT METER REGISTER "
    "MULTICAST CLONE VALUE_SET DIGEST PUNT METERED AGEING",
)
OUT_PORT = 2
UNTOUCHED = 0x7777  # the result in a probe that nothing answered
PROBE = struct.Struct(">BHHH")

_ENTITY_FIELDS = {field.message_type: field.name for field in p4r.Entity.DESCRIPTOR.fields}


def raw(value):
    return value if isinstance(value, bytes) else value.to_bytes(-(-value.bit_length() // 8) or 1)


def exact(value, field=1):
    return {"field_id": field, "exact": {"value": raw(value)}}


def prefix(value, length, field=1):
    return {"field_id": field, "lpm": {"value": raw(value), "prefix_len": length}}


def ternary(value, mask, field=1):
    return {"field_id": field, "ternary": {"value": raw(value), "mask": raw(mask)}}


def between(low, high, field=2):
    return {"field_id": field, "range": {"low": raw(low), "high": raw(high)}}


def optional(value, field=3):
    return {"field_id": field, "optional": {"value": raw(value)}}


def call(name, *arguments):
    params = [{"param_id": i, "value": raw(value)} for i, value in enumerate(arguments, 1)]
    return p4r.Action(action_id=IDS[name], params=params)


def answer(value):
    return call("answer", value)


def entry(table, *match, action=None, **fields):
    if isinstance(action, p4r.Action):
        action = {"action": action}
    return p4r.TableEntry(table_id=IDS[table], match=match, action=action, **fields)


def default(table, action=None, **fields):
    return entry(table, action=action, is_default_action=True, **fields)


def entity(message):
    return p4r.Entity(**{_ENTITY_FIELDS[message.DESCRIPTOR]: message})


def probe(op, a=0, b=0, result=UNTOUCHED):
    return PROBE.pack(op, a, b, result)


def refusal(function, *arguments, **keywords):
    """The code of the error. Of a batch of one, it is the code of that one."""
    with pytest.raises(RpcError) as caught:
        function(*arguments, **keywords)
    if caught.value.code != StatusCode.UNKNOWN:
        return caught.value.code.name
    (outcome,) = caught.value.updates
    return next(code.name for code in StatusCode if code.value[0] == outcome.canonical_code)


class Client:
    """A stream to a service, and calls made under its election id."""

    def __init__(self, bench, service, election_id=None, role=""):
        self.bench, self.service, self.role = bench, service, role
        self.received = []
        self.stream = service.open_stream(self.received.append)
        self.arbitrate(election_id)

    @classmethod
    def of_new_switch(cls, config=CONFIG):
        bench = Bench()
        client = cls(bench, P4RuntimeService(bench.network, bench.switch), election_id=10)
        client.take()
        if config:
            client.set_pipeline(config=config)
        return client

    def another(self, election_id, role=""):
        return Client(self.bench, self.service, election_id, role)

    def arbitrate(self, election_id):
        self.election_id = None if election_id is None else U128.encode(election_id)
        role = {"name": self.role} if self.role else None
        self.send(arbitration={"device_id": 1, "election_id": self.election_id, "role": role})

    def send(self, **message):
        self.stream.send(p4r.StreamMessageRequest(**message))

    def take(self):
        """What the stream has brought since the last call."""
        messages = [getattr(each, each.WhichOneof("update")) for each in self.received]
        self.received.clear()
        return messages

    def set_pipeline(self, action="VERIFY_AND_COMMIT", config=CONFIG):
        request = p4r.SetForwardingPipelineConfigRequest(action=action, config=config, **self.ids)
        self.service.set_pipeline(request)

    @property
    def ids(self):
        return {"device_id": 1, "election_id": self.election_id, "role": self.role}

    def write(self, change, *messages):
        updates = [p4r.Update(type=change, entity=entity(message)) for message in messages]
        self.service.write(p4r.WriteRequest(updates=updates, **self.ids))

    def insert(self, *messages):
        self.write(INSERT, *messages)

    def modify(self, *messages):
        self.write(MODIFY, *messages)

    def delete(self, *messages):
        self.write(DELETE, *messages)

    def read(self, *queries):
        found = self.service.read(p4r.ReadRequest(device_id=1, entities=map(entity, queries)))
        return [getattr(each, each.WhichOneof("entity")) for each in found]

    def ask(self, op, a=0, b=0, port=1):
        """The result that the program writes into a probe."""
        ((out_port, data),) = self.bench.send(probe(op, a, b), port)
        assert out_port == OUT_PORT
        return PROBE.unpack(data)[3]

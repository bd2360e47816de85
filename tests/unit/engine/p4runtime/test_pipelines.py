import copy
import json

import pytest
from finsy.proto import p4i, p4r
from google.protobuf.wrappers_pb2 import BytesValue

from p4fabric_engine.p4runtime.errors import RpcError
from support.p4runtime import (
    CONFIG,
    IDS,
    Client,
    Op,
    answer,
    call,
    default,
    entry,
    exact,
    prefix,
    probe,
    refusal,
)

ROUTE = entry("by_prefix", prefix(0x100, 8), action=answer(1))
NO_ROUTE = 0xFF


def changed(change):
    config = copy.deepcopy(CONFIG)
    change(config.p4info)
    return config


def get(client, response_type="ALL"):
    request = p4r.GetForwardingPipelineConfigRequest(device_id=1, response_type=response_type)
    return client.service.get_pipeline(request)


def test_the_json_may_come_in_the_wrapper_that_the_p4_tutorials_use():
    # p4.tmp.P4DeviceConfig is {bool reassign = 1; bytes device_data = 3}.
    wrapper = b"\x08\x01\x1a" + BytesValue(value=CONFIG.p4_device_config).SerializeToString()[1:]
    config = p4r.ForwardingPipelineConfig(p4info=CONFIG.p4info, p4_device_config=wrapper)
    client = Client.of_new_switch(config)
    assert (client.ask(Op.PREFIX), get(client).config) == (NO_ROUTE, config)


def test_the_config_reads_back_whole_or_in_part():
    client = Client.of_new_switch(config=None)
    assert not get(client).HasField("config")
    client.set_pipeline()
    assert get(client).config == CONFIG
    config = copy.deepcopy(CONFIG)
    config.cookie.cookie = 0
    client.set_pipeline(config=config)
    assert get(client).config == config
    for response_type, fields in {
        "COOKIE_ONLY": {"cookie"},
        "P4INFO_AND_COOKIE": {"p4info", "cookie"},
        "DEVICE_CONFIG_AND_COOKIE": {"p4_device_config", "cookie"},
    }.items():
        assert {field.name for field, _ in get(client, response_type).config.ListFields()} == fields


def test_a_commit_clears_the_state_and_a_verify_does_not(client):
    client.insert(ROUTE)
    client.set_pipeline("VERIFY")
    assert client.ask(Op.PREFIX, 0x100) == 1
    client.set_pipeline("VERIFY_AND_COMMIT")
    assert client.ask(Op.PREFIX, 0x100) == NO_ROUTE


def test_switches_with_the_same_program_share_no_state(client):
    other = Client.of_new_switch()
    client.insert(ROUTE)
    assert (other.read(entry("by_prefix")), other.ask(Op.PREFIX, 0x100)) == ([], NO_ROUTE)


def test_writes_to_a_saved_config_take_effect_at_its_commit(client):
    client.insert(ROUTE)
    client.set_pipeline("VERIFY_AND_SAVE")
    new_route = entry("by_prefix", prefix(0x200, 8), action=answer(2))
    client.insert(new_route)
    assert refusal(client.insert, new_route) == "ALREADY_EXISTS"
    assert client.read(entry("by_prefix")) == [new_route]
    assert [client.ask(Op.PREFIX, a) for a in (0x100, 0x200)] == [1, NO_ROUTE]
    assert refusal(client.set_pipeline, "COMMIT") == "INVALID_ARGUMENT"
    client.set_pipeline("COMMIT", None)
    assert [client.ask(Op.PREFIX, a) for a in (0x100, 0x200)] == [NO_ROUTE, 2]
    assert refusal(client.set_pipeline, "COMMIT", None) == "NOT_FOUND"


def test_reconciling_keeps_every_kind_of_state(client):
    spread, rates = IDS["spread"], {"cir": 1, "cburst": 2, "pir": 3, "pburst": 4}
    group = {"multicast_group_id": 1, "replicas": [{"port": b"\3"}]}
    client.insert(
        ROUTE,
        entry("metered", exact(1), action=call("colour"), meter_config=rates),
        p4r.ActionProfileMember(action_profile_id=spread, member_id=1, action=answer(5)),
        p4r.ActionProfileGroup(
            action_profile_id=spread, group_id=1, members=[{"member_id": 1, "weight": 2}]
        ),
        entry("by_selector", exact(1), action={"action_profile_group_id": 1}),
        p4r.PacketReplicationEngineEntry(multicast_group_entry=group),
        p4r.DigestEntry(digest_id=IDS["sample_t"], config={"max_list_size": 1}),
    )
    client.modify(
        default("keyless", answer(3)),
        entry("preinitialised", exact(1), action=answer(4)),
        p4r.MeterEntry(meter_id=IDS["rates"], index={"index": 2}, config=rates),
        p4r.ValueSetEntry(value_set_id=IDS["singles"], members=[{"match": [exact(9)]}]),
    )
    client.delete(entry("preinitialised", exact(2)))
    for op in (Op.COUNT, Op.REGISTER, Op.EXACT):
        client.ask(op, 2, 0x123)
    everything = [p4r.Entity(**{field.name: {}}) for field in p4r.Entity.DESCRIPTOR.fields]
    everything += [
        p4r.Entity(table_entry={"is_default_action": True, "counter_data": {}}),
    ]
    request = p4r.ReadRequest(device_id=1, entities=everything)
    before, program = client.service.read(request), client.bench.switch.loaded
    client.set_pipeline("RECONCILE_AND_COMMIT")
    assert client.bench.switch.loaded is not program
    assert client.service.read(request) == before
    assert [client.ask(Op.SELECTOR, 1), client.ask(Op.REGISTER, 2)] == [5, 0x123]
    assert [port for port, _ in client.bench.send(probe(Op.MULTICAST, 1))] == [3]


def test_reconciling_is_refused_if_state_would_be_lost(client):
    without_routes = changed(lambda info: info.tables.pop(1))
    client.insert(ROUTE)
    assert (
        refusal(client.set_pipeline, "RECONCILE_AND_COMMIT", without_routes) == "INVALID_ARGUMENT"
    )
    assert client.ask(Op.PREFIX, 0x100) == 1
    client.delete(ROUTE)
    client.set_pipeline("RECONCILE_AND_COMMIT", without_routes)
    assert get(client).config == without_routes


MISMATCHES = {
    "In.other": lambda info: setattr(info.tables[0].preamble, "name", "In.other"),
    "key of In.by_exact": lambda info: setattr(info.tables[0].match_fields[0], "bitwidth", 64),
    "key of In.by_prefix": lambda info: setattr(
        info.tables[1].match_fields[0], "match_type", p4i.MatchField.RANGE
    ),
    "In.answer's parameters": lambda info: info.actions[1].params.add(id=2, bitwidth=8),
    "no action": lambda info: info.tables[0].action_refs.add(id=5),
    "no In.colour": lambda info: info.tables[0].action_refs.add(id=IDS["colour"]),
    "profile of In.by_exact": lambda info: setattr(
        info.tables[0], "implementation_id", IDS["spread"]
    ),
    "size of In.counts": lambda info: setattr(info.counters[0], "size", 5),
    "width of In.cells": lambda info: setattr(
        info.registers[0].type_spec.bitstring.bit, "bitwidth", 64
    ),
    "width of Parse.singles": lambda info: setattr(info.value_sets[0].match[0], "bitwidth", 8),
    "negative": lambda info: setattr(info.value_sets[0].match[0], "bitwidth", -16),
    "sample_t's fields": lambda info: info.type_info.structs["sample_t"].members.pop(),
    "same id or name": lambda info: info.tables.append(info.tables[0]),
}


@pytest.mark.parametrize("cause", MISMATCHES)
def test_a_p4info_that_does_not_match_is_refused_with_the_cause(client, cause):
    client.insert(ROUTE)
    with pytest.raises(RpcError, match=cause) as caught:
        client.set_pipeline(config=changed(MISMATCHES[cause]))
    assert caught.value.code.name == "INVALID_ARGUMENT"
    assert client.ask(Op.PREFIX, 0x100) == 1


def test_what_p4c_lists_but_leaves_out_of_the_program_fails_only_when_used(client):
    def add_objects(info):
        info.tables.add(preamble={"id": 5, "name": "In.unreachable"})
        info.digests.add(preamble={"id": 6, "name": "digest_0"}, type_spec={"tuple": {}})

    client.set_pipeline(config=changed(add_objects))
    assert refusal(client.insert, p4r.TableEntry(table_id=5)) == "INVALID_ARGUMENT"
    assert refusal(client.insert, p4r.DigestEntry(digest_id=6)) == "UNIMPLEMENTED"
    assert client.ask(Op.PREFIX) == NO_ROUTE


def with_unknown_primitive():
    program = json.loads(CONFIG.p4_device_config)
    for action in program["actions"]:
        action["primitives"].append({"op": "teleport", "parameters": []})
    return json.dumps(program).encode()


@pytest.mark.parametrize("action", ["VERIFY", "VERIFY_AND_SAVE", "VERIFY_AND_COMMIT"])
@pytest.mark.parametrize(
    ("cause", "device_config"),
    [("needs a P4Info", b""), ("not BMv2 JSON", b"{"), ("teleport", with_unknown_primitive())],
    ids=["empty", "truncated", "unsupported"],
)
def test_a_program_that_cannot_run_is_refused_with_the_cause(client, action, cause, device_config):
    client.insert(ROUTE)
    config = p4r.ForwardingPipelineConfig(p4info=CONFIG.p4info, p4_device_config=device_config)
    with pytest.raises(RpcError, match=cause) as caught:
        client.set_pipeline(action, config)
    assert caught.value.code.name == "INVALID_ARGUMENT"
    assert (client.read(ROUTE), client.ask(Op.PREFIX, 0x100)) == ([ROUTE], 1)


def test_requests_that_say_nothing_or_ask_for_rollback_are_refused(client):
    def write(**fields):
        client.service.write(p4r.WriteRequest(**client.ids, **fields))

    assert refusal(client.set_pipeline, "UNSPECIFIED") == "INVALID_ARGUMENT"
    assert refusal(write, updates=[{"type": "INSERT"}]) == "INVALID_ARGUMENT"
    assert refusal(client.write, "UNSPECIFIED", ROUTE) == "INVALID_ARGUMENT"
    assert refusal(write, atomicity="ROLLBACK_ON_ERROR") == "UNIMPLEMENTED"

import random

import pytest
from finsy.proto import p4r, rpc_code
from grpc import StatusCode

from p4fabric_engine.p4runtime.errors import RpcError
from support.p4runtime import (
    IDS,
    UNTOUCHED,
    Op,
    answer,
    between,
    call,
    default,
    entity,
    entry,
    exact,
    optional,
    prefix,
    refusal,
    ternary,
)

KEY = exact(1), exact(2, field=2)
ONE = answer(1)
TWICE = p4r.Action(action_id=IDS["add"], params=[{"param_id": 1, "value": b"\1"}] * 2)


def by_ternary(*match, action=ONE, priority=1, **fields):
    return entry("by_ternary", *match, action=action, priority=priority, **fields)


def test_an_entry_acts_from_its_insertion_to_its_deletion(client):
    assert client.ask(Op.EXACT, 1, 2) == 0xFF
    client.insert(entry("by_exact", *KEY, action=answer(7)))
    assert [client.ask(Op.EXACT, 1, b) for b in (2, 3)] == [7, 0xFF]
    client.modify(entry("by_exact", *KEY, action=call("add", 0x100, 0x23 << 56)))
    assert client.ask(Op.EXACT, 1, 2) == 0x123
    client.delete(entry("by_exact", *KEY))
    assert client.ask(Op.EXACT, 1, 2) == 0xFF


def test_the_longest_prefix_wins(client):
    client.insert(
        entry("by_prefix", prefix(0x1200, 8), action=answer(8)),
        entry("by_prefix", action=answer(0)),
        entry("by_prefix", prefix(0x1234, 16), action=answer(16)),
    )
    assert [client.ask(Op.PREFIX, a) for a in (0x1234, 0x1235, 0x1334)] == [16, 8, 0]


def test_random_ternary_range_and_optional_entries_match_as_a_linear_search_does(client):
    generator, rules = random.Random(1), {}
    for priority in generator.sample(range(1, 2**31), 120):
        mask, port = generator.randrange(16), generator.choice([None, 1, 3])
        value, (low, high) = generator.randrange(16) & mask, sorted(generator.sample(range(16), 2))
        match = [between(low, high)]
        match += [ternary(value, mask)] if mask else []
        match += [optional(port)] if port else []
        message = by_ternary(*match, action=answer(priority % 1000), priority=priority)
        client.insert(message)
        rules[priority] = message, value, mask, range(low, high + 1), port
    for priority in generator.sample(list(rules), 100):
        client.delete(rules.pop(priority)[0])
    for a, b, in_port in ((a, b, port) for a in range(16) for b in range(16) for port in (1, 3)):
        matching = [
            priority
            for priority, (_, value, mask, span, port) in rules.items()
            if a & mask == value and b in span and port in (None, in_port)
        ]
        expected = max(matching) % 1000 if matching else UNTOUCHED
        assert client.ask(Op.TERNARY, a, b, in_port) == expected


def test_entries_read_back_as_written(client):
    written = [
        entry("by_exact", *KEY, action=call("add", 0, 2**71), metadata=b"m", controller_metadata=9),
        entry("by_prefix", prefix(0x8000, 1), action=ONE),
        entry("by_prefix", action=ONE),
        by_ternary(ternary(0, 0x100), between(0, 5), optional(0)),
        by_ternary(priority=2**31 - 1),
    ]
    client.insert(*written)
    assert client.read(*map(entry, ["by_exact", "by_prefix", "by_ternary"])) == written


def test_padding_and_order_do_not_make_another_entry(client):
    client.insert(entry("by_exact", exact(b"\0\0\2", 2), exact(b"\0\1"), action=answer(b"\0\1")))
    assert client.read(entry("by_exact")) == [entry("by_exact", *KEY, action=ONE)]
    assert refusal(client.insert, entry("by_exact", *KEY, action=ONE)) == "ALREADY_EXISTS"


BAD_INSERTS = {
    "unknown table": p4r.TableEntry(table_id=5, action={"action": ONE}),
    "missing exact field": entry("by_exact", exact(1), action=ONE),
    "unknown field": entry("by_exact", *KEY, exact(1, field=3), action=ONE),
    "field twice": entry("by_exact", *KEY, exact(1), action=ONE),
    "wrong kind": entry("by_prefix", exact(1), action=ONE),
    "no kind": entry("by_prefix", {"field_id": 1}, action=ONE),
    "wide value": entry("by_exact", exact(1), exact(0x1000, field=2), action=ONE),
    "empty value": entry("by_exact", exact(b""), KEY[1], action=ONE),
    "empty prefix": entry("by_prefix", prefix(0, 0), action=ONE),
    "long prefix": entry("by_prefix", prefix(0, 17), action=ONE),
    "negative prefix": entry("by_prefix", prefix(0, -1), action=ONE),
    "bits after the prefix": entry("by_prefix", prefix(0x1201, 8), action=ONE),
    "empty mask": by_ternary(ternary(0, 0)),
    "bits outside the mask": by_ternary(ternary(3, 1)),
    "backward range": by_ternary(between(2, 1)),
    "whole range": by_ternary(between(0, 0xFFFF)),
    "no priority": by_ternary(priority=0),
    "negative priority": by_ternary(priority=-1),
    "needless priority": entry("by_exact", *KEY, action=ONE, priority=1),
    "no action": entry("by_exact", *KEY),
    "another table's action": entry("by_prefix", action=call("add", 1, 1)),
    "missing parameter": entry("by_exact", *KEY, action=call("add", 1)),
    "extra parameter": entry("by_exact", *KEY, action=call("answer", 1, 1)),
    "parameter twice": entry("by_exact", *KEY, action=TWICE),
    "wide parameter": entry("by_exact", *KEY, action=answer(0x10000)),
    "member in a direct table": entry("by_exact", *KEY, action={"action_profile_member_id": 1}),
    "keyless": entry("keyless", action=ONE),
    "default": default("by_exact", ONE),
    "const flag": entry("by_exact", *KEY, action=ONE, is_const=True),
    "no direct counter": entry("by_prefix", action=ONE, counter_data={"packet_count": 1}),
    "no direct meter": entry("by_prefix", action=ONE, meter_config={}),
    "no time-outs": entry("by_prefix", action=ONE, idle_timeout_ns=1),
    "negative time-out": entry("ageing", exact(1), action=ONE, idle_timeout_ns=-1),
    "time of the last hit": entry("ageing", exact(1), action=ONE, time_since_last_hit={}),
}


@pytest.mark.parametrize("case", BAD_INSERTS)
def test_a_malformed_entry_is_refused_and_changes_nothing(client, case):
    before = client.read(p4r.TableEntry())
    assert refusal(client.insert, BAD_INSERTS[case]) == "INVALID_ARGUMENT"
    assert client.read(p4r.TableEntry()) == before


def test_only_an_entry_that_exists_is_modified_or_deleted(client):
    client.insert(by_ternary(priority=1))
    assert refusal(client.modify, by_ternary(priority=2)) == "NOT_FOUND"
    assert refusal(client.delete, by_ternary(priority=2)) == "NOT_FOUND"


def test_a_delete_looks_only_at_the_key(client):
    client.insert(by_ternary())
    client.delete(by_ternary(action=p4r.Action(action_id=1), idle_timeout_ns=-1))
    assert client.ask(Op.TERNARY) == UNTOUCHED


def test_a_modify_without_an_action_keeps_it(client):
    client.insert(by_ternary(metadata=b"old"))
    client.modify(by_ternary(action=None, metadata=b"new"))
    assert client.read(entry("by_ternary")) == [by_ternary(metadata=b"new")]
    assert client.ask(Op.TERNARY) == 1


def test_a_table_holds_as_many_entries_as_its_size(client):
    entries = [entry("by_exact", exact(a), KEY[1], action=ONE) for a in range(5)]
    client.insert(*entries[:4])
    assert refusal(client.insert, entries[4]) == "RESOURCE_EXHAUSTED"
    client.delete(entries[0])
    client.insert(entries[4])
    assert client.ask(Op.EXACT, 4, 2) == 1


def test_a_batch_goes_on_after_an_error_and_reports_every_update(client):
    with pytest.raises(RpcError) as caught:
        client.insert(by_ternary(), by_ternary(), by_ternary(action=answer(2), priority=2))
    assert caught.value.code == StatusCode.UNKNOWN
    first, second, third = caught.value.updates
    assert first == third == p4r.Error(canonical_code=rpc_code.OK)
    assert second.canonical_code == rpc_code.ALREADY_EXISTS
    assert "by_ternary" in second.message
    assert client.ask(Op.TERNARY) == 2


def test_a_read_returns_what_its_valid_parts_found(client):
    client.insert(by_ternary())
    with pytest.raises(RpcError) as caught:
        client.read(p4r.TableEntry(table_id=5), entry("by_ternary"))
    codes = [each.canonical_code for each in caught.value.updates]
    assert codes == [rpc_code.INVALID_ARGUMENT, rpc_code.OK]
    assert caught.value.entities == [entity(by_ternary())]


def test_the_default_action_is_set_and_reset(client):
    client.modify(default("by_exact", call("only_default"), metadata=b"m"))
    assert client.ask(Op.EXACT) == 0xDEF
    client.modify(default("by_exact", metadata=b"m"))
    assert client.ask(Op.EXACT) == 0xFF
    assert client.read(default("by_exact")) == [default("by_exact", answer(0xFF))]


def test_a_keyless_table_follows_its_default_even_when_that_was_compiled_in(client):
    client.bench.switch.loaded.specialise()
    assert client.ask(Op.KEYLESS) == 0xDEF
    client.modify(default("keyless", answer(3)))
    assert client.ask(Op.KEYLESS) == 3


def test_the_default_entry_has_no_key_and_stays(client):
    assert refusal(client.modify, default("by_ternary", ONE, priority=1)) == "INVALID_ARGUMENT"
    assert refusal(client.delete, default("by_exact")) == "INVALID_ARGUMENT"


def test_constant_defaults_and_action_scopes_are_kept_to(client):
    assert refusal(client.modify, default("by_prefix", ONE)) == "PERMISSION_DENIED"
    assert refusal(client.modify, default("by_exact", call("only_entry"))) == "PERMISSION_DENIED"
    misplaced = entry("by_exact", *KEY, action=call("only_default"))
    assert refusal(client.insert, misplaced) == "PERMISSION_DENIED"
    assert [client.ask(Op.PREFIX), client.ask(Op.EXACT, 1, 2)] == [0xFF, 0xFF]


def test_constant_entries_are_read_with_falling_priorities_and_never_change(client):
    expected = [
        entry("constant", ternary(1, 0xFFFF), action=answer(10), priority=3, is_const=True),
        entry("constant", ternary(1, 1), action=answer(20), priority=2, is_const=True),
        entry("constant", action=answer(30), priority=1, is_const=True),
    ]
    assert client.read(entry("constant")) == expected
    for write in (client.insert, client.modify, client.delete):
        assert refusal(write, entry("constant", action=ONE, priority=1)) == "PERMISSION_DENIED"
    assert [client.ask(Op.CONSTANT, a) for a in (1, 3, 2)] == [10, 20, 30]


def test_initial_entries_change_like_any_other(client):
    client.modify(entry("preinitialised", exact(2), action=answer(21)))
    client.insert(entry("preinitialised", exact(3), action=answer(30)))
    assert [client.ask(Op.PREINITIALISED, a) for a in (1, 2, 3)] == [10, 21, 30]


def test_each_field_of_a_query_filters(client):
    first = by_ternary(ternary(1, 1), priority=1, metadata=b"x")
    second = by_ternary(ternary(1, 1), priority=2)
    third = by_ternary(priority=2, controller_metadata=7)
    plain = entry("by_exact", *KEY, action=call("only_entry"))
    client.insert(first, second, third, plain)
    assert client.read(entry("by_ternary", ternary(1, 1))) == [first, second]
    assert client.read(entry("by_ternary", ternary(1, 1), priority=2)) == [second]
    assert client.read(entry("by_ternary", priority=2)) == [second, third]
    assert client.read(entry("by_ternary", metadata=b"x")) == [first]
    assert client.read(entry("by_ternary", controller_metadata=7)) == [third]
    assert client.read(entry("by_ternary", ternary(0, 1))) == []
    assert client.read(entry("by_exact", action=call("only_entry"))) == [plain]
    assert client.read(entry("by_exact", action=call("answer"))) == []
    # With the program's three constant and two initial entries.
    assert len(client.read(p4r.TableEntry())) == 4 + 3 + 2

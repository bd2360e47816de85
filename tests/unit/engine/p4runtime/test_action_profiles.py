import gc
from collections import Counter

import pytest
from finsy.proto import p4r

from support.p4runtime import IDS, UNTOUCHED, Op, answer, call, default, entry, exact, refusal


def member(member_id, action=None, profile="spread"):
    return p4r.ActionProfileMember(
        action_profile_id=IDS[profile], member_id=member_id, action=action
    )


def group(group_id, *weights, profile="spread", **fields):
    members = [{"member_id": key, "weight": weight} for key, weight in weights]
    return p4r.ActionProfileGroup(
        action_profile_id=IDS[profile], group_id=group_id, members=members, **fields
    )


def selecting(a=1, **action):
    return entry("by_selector", exact(a), action=action or None)


def one_shot(*weights, a=1, **fields):
    actions = [{"action": answer(value), "weight": weight, **fields} for value, weight in weights]
    return selecting(a, action_profile_action_set={"action_profile_actions": actions})


def shares(client):
    """The selector's hash is `b` itself, so 12 values go evenly round a group of 1 to 4."""
    gc.collect()
    return Counter(client.ask(Op.SELECTOR, 1, b) for b in range(12))


def test_changing_a_member_changes_every_entry_that_points_at_it(client):
    client.insert(member(5, answer(50), "actions_only"))
    pointing = {"action_profile_member_id": 5}
    client.insert(*(entry("by_profile", exact(a), action=pointing) for a in (1, 2)))
    assert [client.ask(Op.PROFILE, a) for a in (1, 2, 3)] == [50, 50, UNTOUCHED]
    client.modify(member(5, call("add", 1, 2 << 56), "actions_only"))
    assert [client.ask(Op.PROFILE, a) for a in (1, 2)] == [3, 3]


def test_a_group_shares_packets_by_weight(client):
    client.insert(member(1, answer(10)), member(2, answer(20)), group(7, (1, 1), (2, 3)))
    client.insert(selecting(action_profile_group_id=7))
    assert shares(client) == {10: 3, 20: 9}
    client.modify(group(7, (1, 2), (2, 1)))
    assert shares(client) == {10: 8, 20: 4}
    client.modify(group(7))
    assert shares(client) == {UNTOUCHED: 12}


def test_members_groups_and_entries_read_back_as_written(client):
    written = [
        member(1, answer(10)),
        group(1, (1, 2), max_size=4),
        selecting(1, action_profile_member_id=1),
        selecting(2, action_profile_group_id=1),
    ]
    client.insert(*written)
    everything = p4r.ActionProfileMember(), p4r.ActionProfileGroup(), entry("by_selector")
    assert client.read(*everything) == written
    assert client.read(member(1), group(1)) == written[:2]


def test_what_is_in_use_cannot_be_deleted(client):
    client.insert(member(1, answer(10)), member(2, answer(20)), group(7, (1, 1)))
    client.insert(selecting(action_profile_group_id=7))
    assert refusal(client.delete, member(1)) == "FAILED_PRECONDITION"
    assert refusal(client.delete, group(7)) == "FAILED_PRECONDITION"
    client.modify(selecting(action_profile_member_id=2))
    client.modify(selecting())
    client.delete(group(7), member(1))
    assert refusal(client.delete, member(2)) == "FAILED_PRECONDITION"
    assert shares(client) == {20: 12}
    client.delete(selecting(), member(2))
    assert client.read(p4r.ActionProfileMember()) == []


def test_a_refused_entry_does_not_hold_on_to_its_member(client):
    client.insert(member(1, answer(10)), member(2, answer(20)))
    client.insert(selecting(action_profile_member_id=1))
    assert refusal(client.insert, selecting(action_profile_member_id=2)) == "ALREADY_EXISTS"
    client.delete(member(2))
    assert shares(client) == {10: 12}


BAD_INSERTS = {
    "member again": (member(1, answer(1)), "ALREADY_EXISTS"),
    "member 0": (member(0, answer(1)), "INVALID_ARGUMENT"),
    "member without action": (member(2), "INVALID_ARGUMENT"),
    "member with a foreign action": (member(2, call("colour")), "INVALID_ARGUMENT"),
    "unknown member": (group(1, (9, 1)), "NOT_FOUND"),
    "member twice": (group(1, (1, 1), (1, 1)), "INVALID_ARGUMENT"),
    "no weight": (group(1, (1, 0)), "INVALID_ARGUMENT"),
    "negative weight": (group(1, (1, -1)), "INVALID_ARGUMENT"),
    "over max_size": (group(1, (1, 3), max_size=2), "RESOURCE_EXHAUSTED"),
    "over max_group_size": (group(1, (1, 2**31 - 1)), "RESOURCE_EXHAUSTED"),
    "max_size over max_group_size": (group(1, max_size=9), "INVALID_ARGUMENT"),
    "group without selector": (group(1, profile="actions_only"), "INVALID_ARGUMENT"),
    "entry of unknown member": (selecting(action_profile_member_id=9), "NOT_FOUND"),
    "entry of unknown group": (selecting(action_profile_group_id=9), "NOT_FOUND"),
    "entry with its own action": (selecting(action=answer(1)), "INVALID_ARGUMENT"),
    "one shot beside members": (one_shot((1, 1)), "INVALID_ARGUMENT"),
}


@pytest.mark.parametrize("case", BAD_INSERTS)
def test_a_bad_insert_is_refused_and_changes_nothing(client, case):
    message, code = BAD_INSERTS[case]
    client.insert(member(1, answer(10)))
    assert refusal(client.insert, message) == code
    client.delete(member(1))
    assert client.read(p4r.ActionProfileMember(), p4r.ActionProfileGroup(), selecting()) == []


def test_a_profile_holds_as_many_members_as_its_size(client):
    client.insert(*(member(key, answer(1), "actions_only") for key in (1, 2, 3)))
    assert refusal(client.insert, member(4, answer(1), "actions_only")) == "RESOURCE_EXHAUSTED"


def test_a_groups_max_size_is_fixed(client):
    client.insert(group(1, max_size=4))
    assert refusal(client.modify, group(1, max_size=5)) == "INVALID_ARGUMENT"


def test_a_one_shot_set_shares_packets_by_weight_and_reads_back_unmerged(client):
    written = one_shot((10, 1), (20, 2), (10, 1), watch_port=b"\3")
    client.insert(written)
    assert shares(client) == {10: 6, 20: 6}
    assert client.read(entry("by_selector")) == [written]
    client.modify(one_shot((30, 1)))
    assert shares(client) == {30: 12}


def test_members_wait_until_the_last_one_shot_set_has_gone(client):
    client.insert(one_shot((10, 1)))
    assert refusal(client.insert, member(1, answer(1))) == "INVALID_ARGUMENT"
    client.delete(selecting())
    client.insert(member(1, answer(1)), selecting(action_profile_member_id=1))
    assert shares(client) == {1: 12}


def test_a_one_shot_set_keeps_to_the_size_of_a_group(client):
    assert refusal(client.insert, one_shot((10, 5), (20, 4))) == "INVALID_ARGUMENT"
    assert refusal(client.insert, one_shot((10, 0))) == "INVALID_ARGUMENT"


def test_the_default_of_a_table_with_a_profile_is_a_constant_no_action(client):
    assert refusal(client.modify, default("by_selector", answer(1))) == "PERMISSION_DENIED"
    expected = default("by_selector", call("NoAction"), is_const=True)
    assert client.read(default("by_selector")) == [expected]

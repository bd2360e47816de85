from finsy.proto import p4r

from support.p4runtime import IDS, Op, exact, refusal, ternary

NEITHER, SINGLES, PAIRS = range(3)


def value_set(name, *members):
    return p4r.ValueSetEntry(value_set_id=IDS[name], members=[{"match": m} for m in members])


def parsed_as(client, *pairs):
    return [client.ask(Op.VALUE_SET, a, b) for a, b in pairs]


def test_a_modify_replaces_the_members_that_the_parser_selects_on(client):
    client.modify(value_set("singles", [exact(1)], [exact(2)]))
    assert parsed_as(client, (1, 0), (2, 0), (3, 0)) == [SINGLES, SINGLES, NEITHER]
    client.modify(value_set("singles", [exact(3)]))
    assert parsed_as(client, (1, 0), (3, 0)) == [NEITHER, SINGLES]


def test_a_member_matches_on_all_its_fields(client):
    written = value_set("pairs", [exact(1), ternary(0x10, 0xF0, field=2)], [exact(2)])
    client.modify(written)
    found = parsed_as(client, (1, 0x1F), (1, 0x2F), (2, 0x2F), (3, 0x1F))
    assert found == [PAIRS, NEITHER, PAIRS, NEITHER]
    assert client.read(p4r.ValueSetEntry()) == [value_set("singles"), written]


def test_a_refused_set_leaves_the_former_members(client):
    client.modify(value_set("singles", [exact(9)]))
    too_many = value_set("singles", [exact(1)], [exact(2)], [exact(3)])
    assert refusal(client.modify, too_many) == "RESOURCE_EXHAUSTED"
    assert refusal(client.modify, value_set("singles", [exact(1)], [exact(1)])) == "ALREADY_EXISTS"
    assert refusal(client.modify, value_set("singles", [exact(1)], [])) == "INVALID_ARGUMENT"
    assert refusal(client.delete, value_set("singles")) == "INVALID_ARGUMENT"
    assert parsed_as(client, (9, 0), (1, 0)) == [SINGLES, NEITHER]

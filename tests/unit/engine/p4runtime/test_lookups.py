"""Lookups stay right as a table grows, shrinks, and shares its memory with other switches."""

import random

from support.p4runtime import Client, Op, answer, entry, prefix

MISS = 0xFF


def route(value, length, result=None):
    action = {} if result is None else {"action": answer(result)}
    return entry("by_prefix", prefix(value, length), **action)


def test_random_prefixes_that_come_and_go_match_as_a_linear_search_does(client):
    generator, routes = random.Random(2), {}
    for step in range(1500):
        length = generator.choice([4, 5, 7, 8])
        key = generator.randrange(1 << length) << 16 - length, length
        if key in routes or len(routes) == 60:
            key = key if key in routes else generator.choice(list(routes))
            client.delete(route(*key))
            del routes[key]
        else:
            client.insert(route(*key, step))
            routes[key] = step
        address = generator.choice([key, *routes])[0] | generator.randrange(1 << 9)
        matching = [
            (bits, r) for (value, bits), r in routes.items() if not (address ^ value) >> 16 - bits
        ]
        assert client.ask(Op.PREFIX, address) == max(matching, default=(0, MISS))[1]


def test_a_change_to_one_of_several_like_tables_leaves_the_others_alone():
    kept, modified, deleted, added = clients = [Client.of_new_switch() for _ in range(4)]
    for client in clients:
        client.insert(route(0x1200, 8, 1))
        client.bench.switch.loaded.specialise()
    modified.modify(route(0x1200, 8, 2))
    deleted.delete(route(0x1200, 8))
    added.insert(route(0x1234, 16, 3))
    assert [client.ask(Op.PREFIX, 0x1234) for client in clients] == [1, 2, MISS, 3]
    kept.modify(route(0x1200, 8, 4))
    assert [client.ask(Op.PREFIX, 0x1200) for client in clients] == [4, 2, MISS, 1]

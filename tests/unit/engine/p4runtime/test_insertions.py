"""Batches of insertions take a short way, which must end where the long one does."""

import pytest
from finsy.proto import rpc_code

from p4fabric_engine.p4runtime.errors import RpcError
from support.p4runtime import CONFIG, IDS, Op, answer, call, entry, exact, prefix, refusal


def by_exact(a, action, **fields):
    return entry("by_exact", exact(a), exact(0, field=2), action=action, **fields)


def test_a_batch_of_several_tables_and_lengths_of_call_is_read_back_as_written(client):
    batch = [
        by_exact(1, answer(1)),
        by_exact(2, answer(0x200)),
        by_exact(3, answer(3), metadata=answer(3).SerializeToString()),
        by_exact(4, call("add", 0x100, 0x23 << 56)),
        entry("by_prefix", prefix(0x1200, 8), action=answer(8)),
    ]
    for _ in range(2):  # the second time, each key is known
        client.insert(*batch)
        assert client.read(entry("by_exact"), entry("by_prefix")) == batch
        assert [client.ask(Op.EXACT, a) for a in range(1, 5)] == [1, 0x200, 3, 0x123]
        client.delete(*batch)


def test_a_known_key_does_not_excuse_a_bad_call(client):
    client.insert(by_exact(1, answer(0x101)))
    client.delete(by_exact(1, answer(0x101)))
    bad = answer(0x101)
    bad.params[0].param_id = 9
    assert refusal(client.insert, by_exact(1, bad)) == "INVALID_ARGUMENT"


def test_only_the_repeats_and_what_does_not_fit_are_refused(client):
    size = next(t.size for t in CONFIG.p4info.tables if t.preamble.id == IDS["by_exact"])
    client.insert(by_exact(0, answer(0)))
    with pytest.raises(RpcError) as caught:
        client.insert(*(by_exact(a, answer(1)) for a in (0, 1, *range(1, size + 1))))
    codes = [each.canonical_code for each in caught.value.updates]
    exists, full = rpc_code.ALREADY_EXISTS, rpc_code.RESOURCE_EXHAUSTED
    assert codes == [exists, 0, exists, *[0] * (size - 2), full]
    assert [client.ask(Op.EXACT, a) for a in (0, 1, size - 1, size)] == [0, 1, 1, 0xFF]

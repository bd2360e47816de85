import asyncio

from finsy.proto import p4r, rpc_code

from support.p4runtime import IDS, Op, refusal

MILLISECOND_NS = 10**6
DIGEST = IDS["sample_t"]


def config(**fields):
    return p4r.DigestEntry(digest_id=DIGEST, config=fields)


def learn(client, *values):
    for a in values:
        client.ask(Op.DIGEST, a)


def lists(client):
    """The `a` of each sample, in each list that has arrived."""
    return [
        [int.from_bytes(data.struct.members[0].bitstring) for data in message.data]
        for message in client.take()
        if isinstance(message, p4r.DigestList)
    ]


def test_a_digest_is_sent_as_a_struct_while_it_is_enabled(client):
    learn(client, 1)
    client.insert(config())
    client.ask(Op.DIGEST, 0x102, port=3)
    client.delete(config())
    learn(client, 3)
    (message,) = client.take()
    assert message.digest_id == DIGEST
    assert [member.bitstring for member in message.data[0].struct.members] == [b"\1\2", b"\3"]
    # A probe takes 100 us, and the message 1 us.
    assert message.timestamp == 101_000


def test_without_an_ack_timeout_every_duplicate_is_sent(client):
    client.insert(config(max_list_size=1))
    learn(client, 1, 1)
    assert lists(client) == [[1], [1]]


def test_a_duplicate_waits_for_the_ack_of_its_list(client):
    client.insert(config(ack_timeout_ns=1000 * MILLISECOND_NS))
    learn(client, 1, 2, 1, 2)
    first, _ = client.take()
    client.send(digest_ack={"digest_id": DIGEST, "list_id": first.list_id})
    learn(client, 1, 2)
    assert lists(client) == [[1]]


def test_a_duplicate_is_sent_again_after_the_ack_timeout(client):
    client.insert(config(ack_timeout_ns=MILLISECOND_NS))
    learn(client, *[1] * 25)
    assert [message.timestamp // MILLISECOND_NS for message in client.take()] == [0, 1, 2]


def test_a_list_is_sent_when_it_is_full_or_old(client, in_virtual_time):
    client.insert(config(max_list_size=3, max_timeout_ns=10 * MILLISECOND_NS))

    @in_virtual_time
    async def _():
        learn(client, 1, 2, 1, 3, 4, 5)
        assert lists(client) == [[1, 2, 3]]
        await asyncio.sleep(0.009)
        assert lists(client) == []
        await asyncio.sleep(0.1)
        assert lists(client) == [[4, 5]]


def test_a_new_pipeline_drops_what_was_waiting(client, in_virtual_time):
    client.insert(config(max_timeout_ns=MILLISECOND_NS))

    @in_virtual_time
    async def _():
        learn(client, 1)
        client.set_pipeline()
        await asyncio.sleep(0.1)
        assert lists(client) == []


def test_a_late_or_new_primary_is_told_what_it_has_not_heard(client):
    client.insert(config(ack_timeout_ns=1000 * MILLISECOND_NS))
    learn(client, 1)
    client.stream.close()
    learn(client, 2)
    successor = client.another(11)
    learn(client, 1, 2)
    assert lists(successor) == [[1], [2]]


def test_the_configuration_is_an_entity_like_any_other(client):
    assert refusal(client.modify, config()) == "NOT_FOUND"
    assert refusal(client.insert, config(max_list_size=-1)) == "INVALID_ARGUMENT"
    assert refusal(client.insert, p4r.DigestEntry(digest_id=5)) == "INVALID_ARGUMENT"
    client.insert(config())
    assert refusal(client.insert, config()) == "ALREADY_EXISTS"
    client.modify(config(max_list_size=7))
    assert client.read(p4r.DigestEntry()) == [config(max_list_size=7)]


def test_an_ack_for_an_unknown_digest_is_a_stream_error(client):
    client.send(digest_ack={"digest_id": 5, "list_id": 1})
    (error,) = client.take()
    assert error.canonical_code == rpc_code.INVALID_ARGUMENT
    assert error.digest_list_ack.digest_list_ack.digest_id == 5

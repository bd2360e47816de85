import asyncio

import pytest

from support.p4runtime import Op, answer, default, entry, exact, refusal

MILLISECOND_NS = 10**6


def ageing(timeout_ms=10, action=None, **fields):
    timeout_ns = timeout_ms * MILLISECOND_NS
    return entry("ageing", exact(1), action=action, idle_timeout_ns=timeout_ns, **fields)


def reported_at_ms(client):
    return [round(message.timestamp / MILLISECOND_NS) for message in client.take()]


def test_an_idle_entry_is_reported_after_every_timeout(client, in_virtual_time):
    @in_virtual_time
    async def _():
        client.insert(ageing(action=answer(1), metadata=b"m"))
        await asyncio.sleep(0.025)

    assert list(client.received[0].idle_timeout_notification.table_entry) == [ageing(metadata=b"m")]
    assert reported_at_ms(client) == [10, 20]


def test_a_hit_puts_the_report_off(client, in_virtual_time):
    @in_virtual_time
    async def _():
        client.insert(ageing(action=answer(1)))
        await asyncio.sleep(0.007)
        assert client.ask(Op.AGEING, 1) == 1
        await asyncio.sleep(0.012)

    assert reported_at_ms(client) == [17]


@pytest.mark.parametrize(
    "stop",
    [
        lambda client: client.delete(ageing()),
        lambda client: client.modify(ageing(0)),
        lambda client: client.set_pipeline(),
    ],
    ids=["delete", "no time-out", "new pipeline"],
)
def test_reports_stop_with_the_entry_or_its_timeout(client, in_virtual_time, stop):
    @in_virtual_time
    async def _():
        client.insert(ageing(action=answer(1)))
        await asyncio.sleep(0.015)
        stop(client)
        await asyncio.sleep(0.1)

    assert reported_at_ms(client) == [10]


def test_the_time_since_the_last_hit_runs_from_insertion_and_then_from_each_hit(client):
    """Each probe takes 100 us, and is looked up at their start."""
    query = entry("ageing", time_since_last_hit={})
    client.ask(Op.AGEING, 1)
    client.insert(ageing(0, answer(1)))
    for _ in range(3):
        client.ask(Op.AGEING, 2)
    assert client.read(query)[0].time_since_last_hit.elapsed_ns == 300_000
    client.ask(Op.AGEING, 1)
    assert client.read(query)[0].time_since_last_hit.elapsed_ns == 100_000
    assert not client.read(entry("ageing"))[0].HasField("time_since_last_hit")


def test_default_entries_and_other_tables_have_no_timeouts(client):
    timed = default("ageing", answer(1), idle_timeout_ns=1)
    assert refusal(client.modify, timed) == "INVALID_ARGUMENT"
    assert refusal(client.read, entry("by_exact", time_since_last_hit={})) == "INVALID_ARGUMENT"

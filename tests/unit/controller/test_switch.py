import asyncio
from contextlib import asynccontextmanager
from dataclasses import replace
from ipaddress import IPv4Address

import pytest
from finsy.proto import p4r

from p4fabric.commands import Op, Target
from p4fabric.connection import RequestRefusedError, SwitchUnreachableError
from p4fabric.entries import entry
from p4fabric.faults import black_hole_entry, updates_between
from p4fabric.pipeline import fabric_pipeline
from p4fabric.readout.registers import RegisterGroup
from p4fabric.switch import Switch
from unit.controller.fakes import ASIC, FakeSwitch

HEADERS_BYTES = 14 + 12


@asynccontextmanager
async def running():
    fake = FakeSwitch(replace(ASIC, reads_registers=False))
    switch = Switch("s1", fake.connection, fabric_pipeline())
    tasks = [asyncio.create_task(job) for job in (switch.listen(), switch.probe())]
    yield fake, switch
    for task in tasks:
        assert task.cancel(), "it crashed"


def thresholds(depths):
    return [entry("ecn.thresholds", {"port": p}, "mark_from", depth=d) for p, d in depths.items()]


def held(fake):
    return {
        int.from_bytes(e.match[0].exact.value): int.from_bytes(e.action.action.params[0].value)
        for e in fake.table("ecn.thresholds")
    }


def test_only_differences_are_written():
    async def scenario():
        async with running() as (fake, switch):
            await switch.install("ecn", thresholds({1: 10, 2: 20, 3: 30}))
            fake.updates.clear()
            await switch.install("ecn", thresholds({1: 10, 2: 25, 4: 40}))
            assert held(fake) == {1: 10, 2: 25, 4: 40}
            assert len(fake.updates) == 3

    asyncio.run(scenario())


@pytest.mark.parametrize("took_effect", [True, False])
def test_entries_come_right_after_a_write_whose_fate_is_unknown(took_effect):
    async def scenario():
        async with running() as (fake, switch):
            await switch.install("ecn", thresholds({1: 10, 2: 20}))
            fake.lose_next_answer, fake.down = took_effect, not took_effect
            with pytest.raises(SwitchUnreachableError):
                await switch.install("ecn", thresholds({2: 25, 3: 30}))
            fake.down = False
            await switch.reachable.wait()
            await switch.install("ecn", thresholds({1: 10, 2: 20, 4: 40}))
            assert held(fake) == {1: 10, 2: 20, 4: 40}

    asyncio.run(scenario())


def test_a_refused_write_names_its_entry_even_deep_in_a_batch():
    async def scenario():
        async with running() as (_, switch):
            await switch.install("one", thresholds({300: 7}))
            await switch.install("other", thresholds(dict.fromkeys(range(400), 9)))

    with pytest.raises(RequestRefusedError) as refusal:
        asyncio.run(scenario())
    (note,) = refusal.value.__notes__
    assert "('port', 300)" in note


def test_a_sweep_survives_lost_repeated_and_foreign_packets():
    async def scenario():
        async with running() as (fake, switch):
            lose = {3, 40}

            def answer(frame):
                index = int.from_bytes(frame[16:18])
                if index in lose:
                    return lose.remove(index)
                cells = (index << 32 | 1).to_bytes(8) + (index << 32 | 2).to_bytes(8)
                for reply in (b"", b"\xff" * 99, *[frame[:HEADERS_BYTES] + cells + bytes(9)] * 2):
                    fake.packet_in(reply)
                return None

            fake.on_packet = answer
            return await RegisterGroup(Target.FLOWSET, ("a", "b"), 2).read(switch, 2, 50)

    assert asyncio.run(scenario()).tolist() == [
        [[row, index] for index in range(2, 52)] for row in (1, 2)
    ]


def test_a_switch_that_answers_no_packets_is_unreachable():
    async def scenario():
        async with running() as (_, switch):
            await switch.command(Op.READ, Target.NONE, [0])

    with pytest.raises(SwitchUnreachableError):
        asyncio.run(scenario())


def test_a_name_must_be_unique():
    with pytest.raises(LookupError, match="could be any of"):
        fabric_pipeline().id_of("tables", "loss_radar.mode")


def test_a_black_hole_is_removed_by_the_key_that_made_it():
    hole = [black_hole_entry(IPv4Address("10.0.2.1"))]
    (made,), (removed,) = updates_between([], hole), updates_between(hole, [])
    assert (made.type, removed.type) == (p4r.Update.INSERT, p4r.Update.DELETE)
    assert made.entity.table_entry.match == removed.entity.table_entry.match
    assert made.entity.table_entry.match[0].exact.value == bytes([10, 0, 2, 1])

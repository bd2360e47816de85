"""Whatever goes wrong with the reading, no row of `losses` is wrong and no loss goes uncounted."""

import asyncio
import random

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from p4fabric.app import Fabric
from p4fabric.apps.loss_radar import batches
from p4fabric.apps.loss_radar.meters import Meters
from p4fabric.connection import SwitchUnreachableError
from p4fabric.loss.digest import Counts, decode_losses
from p4fabric.sketch import TALLY, encode, subtract
from p4fabric_lab.targets.sim.connection import SimulatedConnection
from support.radar_runs import PACKET, leaf_spine, read_in_band, rows, udp, with_loss_radar

SEEDS = st.integers(0, 2**32)


def packets(count, random):
    """One flow's, so that only their serial numbers, times and IP IDs differ."""
    serial = np.arange(count) + random.integers(2**20)
    words = (1, 2, 3, serial % 2**20, random.integers(2**32, size=count), serial % 2**16 << 16 | 1)
    return np.column_stack(np.broadcast_arrays(*words)).astype(np.uint32)


def named(upstream, downstream, cells):
    difference = subtract(*(encode(items, 3, cells, 0) for items in (upstream, downstream)))
    return [
        tuple(item) for item in decode_losses(difference, len(upstream) - len(downstream)).items
    ]


@settings(derandomize=True, deadline=None, max_examples=500)
@given(
    SEEDS, st.sampled_from([8, 16, 64]), st.integers(0, 300), st.integers(0, 3), st.integers(0, 3)
)
def test_overload_twins_and_duplicates_never_decode_to_a_wrong_packet(
    seed, cells, lost, twins, extra
):
    sent = packets(lost + 20, np.random.default_rng(seed))
    arrived = np.concatenate([sent[lost:], sent[lost:][:extra]])
    missing = np.concatenate([sent[:lost], sent[: min(twins, lost)]])
    found = named(np.concatenate([missing, sent[lost:]]), arrived, cells)
    assert set(found) <= set(map(tuple, missing))
    if not (extra or twins) and lost <= cells // 8:
        assert len(found) == lost


@pytest.mark.parametrize("cells", [1, 2])
def test_a_cells_count_that_wraps_round_to_one_is_not_a_packet(cells):
    lost = packets(cells * 2**16 + 1, np.random.default_rng(1))
    assert cells > 1 or encode(lost, 3, cells, 0)[0, 0, TALLY] & 0xFFFF == 1
    assert named(lost, lost[:0], cells) == []


def wrap_counts_early(monkeypatch, _):
    def shifted(counts):
        return Counts(*((count - 500) % 2**32 for count in counts))

    async def read(self, switch):
        return list(map(shifted, await read_counts(self, switch)))

    read_counts = Meters._read_counts
    monkeypatch.setattr(Meters, "_read_counts", read)
    monkeypatch.setattr(batches, "NOTHING", shifted(batches.NOTHING))
    construct = batches.Watch.__init__

    def start_shifted(self, *arguments):
        construct(self, *arguments)
        for bank in self.banks:
            bank.counts = batches.NOTHING if self.queue else batches.NOTHING._replace(passed=0)

    monkeypatch.setattr(batches.Watch, "__init__", start_shifted)


def after_programming(monkeypatch, name, replacement):
    start = Fabric.start_clock

    def start_and_replace(self):
        start(self)
        monkeypatch.setattr(SimulatedConnection, name, replacement)

    monkeypatch.setattr(Fabric, "start_clock", start_and_replace)


def lose_answers(monkeypatch, chance):
    async def unreliable(self, request):
        answer = await call(self, request)
        if chance.random() < 0.08:
            raise SwitchUnreachableError("the answer was lost")
        return answer

    call = SimulatedConnection._call
    after_programming(monkeypatch, "_call", unreliable)


def lose_and_repeat_packet_ins(monkeypatch, chance):
    def unreliable(self, message):
        for _ in range(chance.choices((0, 1, 2), (1, 17, 2))[0]):
            deliver(self, message)

    deliver = SimulatedConnection._deliver
    read_in_band(monkeypatch)
    monkeypatch.setattr(SimulatedConnection, "_deliver", unreliable)


def stall_for_epochs(monkeypatch, chance):
    async def slow(self, request):
        await asyncio.sleep(chance.expovariate(1 / 0.001))
        answer = await call(self, request)
        await asyncio.sleep(chance.expovariate(1 / 0.001))
        return answer

    call = SimulatedConnection._call
    after_programming(monkeypatch, "_call", slow)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    "trouble", [wrap_counts_early, lose_answers, lose_and_repeat_packet_ins, stall_for_epochs]
)
def test_every_row_is_true_and_every_other_loss_is_in_a_gap(trouble, seed, monkeypatch):
    chance = random.Random(seed)
    trouble(monkeypatch, chance)
    tables = with_loss_radar(
        {"epoch": "1ms", "cells": (16, 64, 256)[seed]},
        topology=leaf_spine(leaves=2, spines=1),
        duration="12ms",
        buffer="2MB",
        seed=seed,
        traffic=[
            udp("h1", "h3", "9Gbps"),
            udp("h2", "h3", "4Gbps", stop="5ms"),
            udp("h4", "h1", "1Gbps"),
        ],
        faults=[
            {"random_drop": {"link": ["leaf1", "spine1"], "rate": chance.uniform(0.005, 0.05)}},
            {"blackhole": {"switch": "leaf2", "dst": "h1", "at": "3ms", "until": "4ms"}},
        ],
    )
    found, true = (rows(tables[name], *PACKET) for name in ("losses", "true_losses"))
    assert found.total() > 0
    assert found <= true
    gaps = tables["gaps"].to_pylist()
    unseen = {gap["place"] for gap in gaps if gap["reason"] == "unreachable"}
    assert trouble in (lose_answers, lose_and_repeat_packet_ins) or not unseen
    for link, count in rows(tables["true_losses"], *PACKET[:2]).items():
        place = "->".join(link)
        counted = sum(gap["packets"] or 0 for gap in gaps if gap["place"] == place)
        counted += rows(tables["losses"], *PACKET[:2])[link]
        assert counted == count or (place in unseen and counted < count)

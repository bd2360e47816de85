"""`flow_counts` against what the hosts sent."""

import asyncio
import random
from collections import Counter

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from p4fabric.apps import flow_radar
from p4fabric.connection import SwitchUnreachableError
from p4fabric.flows.flowset import decode_flowset, encode_flowset
from p4fabric.salts import salt
from p4fabric_lab.targets.sim.connection import SimulatedConnection
from support.radar_runs import FLOW, leaf_spine, read_in_band, rows, simulate, udp

ONE_SPINE = leaf_spine(spines=1)


def run(radar=None, **scenario):
    return simulate(topology=ONE_SPINE, features={"flow_radar": radar or {}}, **scenario)


def counted(tables, switch):
    packets = Counter()
    for row in tables["flow_counts"].to_pylist():
        if row["switch"] == switch:
            packets[tuple(row[column] for column in FLOW)] += row["packets"]
    return packets


def by_flow(tables, column):
    return Counter({tuple(f[c] for c in FLOW): f[column] for f in tables["flows"].to_pylist()})


@pytest.mark.parametrize("in_band", [False, True])
def test_each_switch_counts_what_reached_it(in_band, monkeypatch):
    if in_band:
        read_in_band(monkeypatch)
    tables = run(
        {"epoch": "5ms"},
        duration="22ms",
        traffic=[udp("h1", "h3", "2Gbps"), udp("h2", "h4", "1Gbps", start="12ms")],
        faults=[{"random_drop": {"link": ["leaf1", "spine1"], "rate": 0.05}}],
    )
    assert counted(tables, "leaf1") == by_flow(tables, "sent_packets")
    assert counted(tables, "spine1") == by_flow(tables, "delivered_packets")
    assert counted(tables, "leaf2") == by_flow(tables, "delivered_packets")
    assert counted(tables, "leaf3") == {}
    assert set(rows(tables["flow_counts"], "epoch", "exact")) == {(n, True) for n in range(5)}


def test_packets_that_a_switch_then_drops_are_counted():
    tables = run(
        duration="2ms",
        acl=[{"deny": {"dst": "h3"}}],
        traffic=[udp("h1", "h3", "1Gbps"), udp("h1", "h4", "1Gbps")],
        faults=[{"blackhole": {"switch": "leaf1", "dst": "h4"}}],
    )
    assert counted(tables, "leaf1") == by_flow(tables, "sent_packets")
    assert counted(tables, "spine1") == {}


def incast():
    return [{"incast": {"senders": 5, "size": "3KB", "load": 0.05, "stop": "20ms"}}]


def test_thousands_of_flows_are_exact_by_default():
    tables = run(traffic=incast())
    assert len(tables["flows"]) > 2000
    assert set(rows(tables["flow_counts"], "exact")) == {(True,)}
    sent = by_flow(tables, "sent_packets")
    for leaf in (1, 2, 3):
        own = Counter({flow: n for flow, n in sent.items() if flow[0].startswith(f"10.0.{leaf}.")})
        assert own
        assert own <= counted(tables, f"leaf{leaf}")


def test_a_flowset_that_is_far_too_small_is_marked():
    tables = run({"cells": 64, "epoch": "100ms"}, traffic=incast())
    assert set(rows(tables["flow_counts"], "exact")) <= {(False,)}
    assert set(rows(tables["gaps"], "table_name", "reason")) == {("flow_counts", "undecoded")}


def burst(flows):
    return [{"flow": {"src": "h1", "dst": "h3", "size": f"{1 + n % 3}KB"}} for n in range(flows)]


@pytest.mark.parametrize("in_band", [False, True])
def test_neighbours_decode_together_what_none_can_alone(in_band, monkeypatch):
    expected = run(traffic=burst(115))["flow_counts"]
    if in_band:
        read_in_band(monkeypatch)
    alone = []

    def watch(*arguments):
        alone.append(decode_flowset(*arguments))
        return alone[-1]

    monkeypatch.setattr(flow_radar, "decode_flowset", watch)
    tables = run({"cells": 64}, traffic=burst(115))
    _warm_up, *banks = alone
    assert [decoded.exact for decoded in banks] == [False] * 3
    columns = ("switch", *FLOW, "packets", "exact")
    assert rows(tables["flow_counts"], *columns) == rows(expected, *columns)


def test_the_switches_registers_are_what_the_library_encodes(monkeypatch):
    seen = {}
    decode = flow_radar.FlowRadar._decode

    async def watch(self, fabric, switch, readout, table, base, expired):
        seen[switch.name] = table, await flow_radar.FILTER.read(switch, base, 256)
        return await decode(self, fabric, switch, readout, table, base, expired)

    monkeypatch.setattr(flow_radar.FlowRadar, "_decode", watch)
    run({"cells": 256}, traffic=burst(200))
    assert len(seen) == 3
    for switch, (table, words) in seen.items():
        flows = decode_flowset(table, salt("flow_radar", switch)).flows
        encoded = encode_flowset(flows, 256, salt("flow_radar", switch))
        assert len(flows) == 400
        assert np.array_equal(encoded.table, table)
        assert np.array_equal(encoded.filter, words[..., 0])


def spoil_the_control_channel(monkeypatch, seed, chance, delay_s):
    """From 1 to 20 ms, answers are lost, packets are lost or doubled, and the controller naps."""
    dice = random.Random(seed)
    call, send = SimulatedConnection._call, SimulatedConnection.send
    collect, running = flow_radar.FlowRadar.collect, []

    async def start(self, fabric):
        running.append(fabric)
        await collect(self, fabric)

    def strikes():
        return running and 10**6 < running[0].now_ns() < 20 * 10**6 and dice.random() < chance

    async def bad_call(self, request):
        if strikes():
            await asyncio.sleep(dice.random() * delay_s)
        answer = await call(self, request)
        if strikes():
            raise SwitchUnreachableError("the answer was lost")
        return answer

    async def bad_send(self, message):
        for _ in range(dice.choice([0, 2]) if strikes() else 1):
            await send(self, message)

    monkeypatch.setattr(flow_radar.FlowRadar, "collect", start)
    monkeypatch.setattr(SimulatedConnection, "_call", bad_call)
    monkeypatch.setattr(SimulatedConnection, "send", bad_send)


@settings(derandomize=True, deadline=None, max_examples=8, database=None)
@given(
    seed=st.integers(0, 1000),
    in_band=st.booleans(),
    chance=st.sampled_from([0.3, 0.05]),
    delay_s=st.sampled_from([0.007, 0]),
)
def test_a_slow_controller_and_lost_read_outs_change_no_total(seed, in_band, chance, delay_s):
    with pytest.MonkeyPatch.context() as monkeypatch:
        if in_band:
            read_in_band(monkeypatch)
        spoil_the_control_channel(monkeypatch, seed, chance, delay_s)
        traffic = [udp("h1", "h3", "100Mbps"), udp("h2", "h4", "50Mbps", start="7ms")]
        tables = run({"epoch": "2ms", "cells": 16}, duration="30ms", traffic=traffic)
    assert set(rows(tables["flow_counts"], "exact")) == {(True,)}
    assert max(rows(tables["flow_counts"], "epoch", "switch", *FLOW).values()) == 1
    for switch in ("leaf1", "spine1", "leaf2"):
        assert counted(tables, switch) == by_flow(tables, "sent_packets")
    assert len(tables["flow_losses"]) == 0
    assert not {"loop", "blackhole"} & set(tables["findings"]["kind"].to_pylist())


def test_a_bank_that_was_open_long_enough_for_a_count_to_wrap_is_not_exact():
    """Two ports of 10 Tb/s could bring 2**32 of the smallest frames in 144 ms."""
    tables = simulate(
        topology=leaf_spine("10Tbps", spines=1),
        features={"flow_radar": {"epoch": "150ms"}},
        duration="160ms",
        traffic=[udp("h1", "h3", "100Mbps")],
    )
    assert set(rows(tables["flow_counts"], "epoch", "exact")) == {(0, False), (1, True)}
    assert ("flow_counts", "wrapped") in rows(tables["gaps"], "table_name", "reason")


@pytest.mark.parametrize("returns", [True, False])
def test_a_switch_that_is_down_is_read_on_its_return_or_else_marked(returns):
    until = {"until": "25ms"} if returns else {}
    tables = run(
        duration="30ms",
        traffic=[udp("h1", "h3", "1Gbps", stop="4ms")],
        faults=[{"switch_down": {"switch": "spine1", "at": "5ms", **until}}],
    )
    gaps = rows(tables["gaps"], "table_name", "place", "reason")
    assert (("flow_counts", "spine1", "unreachable") in gaps) != returns
    assert counted(tables, "spine1") == (by_flow(tables, "sent_packets") if returns else {})
    assert counted(tables, "leaf2") == by_flow(tables, "sent_packets")

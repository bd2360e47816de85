import doctest
import math
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from p4fabric.flows.flowset import (
    MAX_CELLS,
    ROWS,
    decode_flowset,
    encode_flowset,
    make_flows,
    total_packets,
)
from p4fabric.flows.network import decode_network
from p4fabric.flows.sizing import cells_for, expected_flows, failure_chance, hidden_flows
from p4fabric.sketch import TALLY, VALUE, locate
from p4fabric_lab.flow_trials import fat_tree_trial, is_right, trial_flows
from unit.controller.fakes import GBPS, leaf_spine, workload

seeds = st.integers(0, 2**32 - 1)
key_kinds = st.sampled_from(["random", "sequential addresses", "sequential ports"])
seeded = settings(derandomize=True, deadline=None, max_examples=150, database=None)
CHAIN = {"a": ["b"], "b": ["a", "c"], "c": ["b"]}


def flows_of(count, seed=0, keys="random"):
    return trial_flows(count, keys, np.random.default_rng(seed))


def decode_chain(cells, seed=0, **flows):
    salts = np.random.default_rng(seed).integers(2**32, size=3).tolist()
    flowsets = {
        name: encode_flowset(own, cells, salt)
        for (name, own), salt in zip(flows.items(), salts, strict=False)
    }
    return decode_network(flowsets, CHAIN)


def hide(flowset, flow):
    """Add a flow as a switch does if its filter has the flow's bits already."""
    own = encode_flowset(flow, flowset.table.shape[1], flowset.salt)
    flowset.table[..., VALUE:] += own.table[..., VALUE:]
    flowset.table[..., TALLY] -= own.table[..., TALLY] & 1
    flowset.filter[:] |= own.filter


@pytest.mark.parametrize("keys", ["sequential addresses", "sequential ports", "sequential in both"])
def test_100_000_flows_decode_from_one_bank(keys):
    flows = flows_of(100_000, keys=keys)
    for salt in range(3):
        decoded = decode_flowset(encode_flowset(flows, MAX_CELLS, salt).table, salt)
        assert decoded.exact
        assert is_right(decoded, flows)


@seeded
@given(seed=seeds, keys=key_kinds, log_cells=st.integers(0, 7), load=st.floats(0, 3))
def test_at_any_load_a_flowset_is_right_or_not_exact(seed, keys, log_cells, load):
    flows = flows_of(math.ceil(load * ROWS * 2**log_cells), seed, keys)
    table = encode_flowset(flows, 2**log_cells, seed).table
    decoded = decode_flowset(table, seed)
    assert decoded.exact == is_right(decoded, flows)
    assert {*map(tuple, decoded.flows[:, :VALUE])} <= {*map(tuple, flows[:, :VALUE])}
    assert total_packets(table) == flows[:, VALUE].sum()


def test_a_flow_that_comes_again_adds_only_its_packets():
    flows = flows_of(100)
    decoded = decode_flowset(encode_flowset(np.concatenate([flows, flows[::-1]]), 64, 0).table, 0)
    flows[:, VALUE] *= 2
    assert decoded.exact
    assert is_right(decoded, flows)


def test_a_hidden_flow_with_the_very_cells_and_bits_of_another_is_still_noticed():
    flows = flows_of(500)
    patterns = locate(flows, ROWS, 1, 0)[1]
    order = np.argsort(patterns)
    pairs = [order[[n, n + 1]] for n in np.flatnonzero(np.diff(patterns[order]) == 0)]
    assert len(pairs) > 10
    for pair in pairs:
        decoded = decode_flowset(encode_flowset(flows[pair], 1, 0).table, 0)
        assert decoded.flows[:, VALUE].tolist() == [flows[pair, VALUE].sum()]  # it peels cleanly
        assert not decoded.exact


def test_counters_wrap_in_a_shared_cell_without_harm():
    flows = flows_of(230)
    flows[:, VALUE] = 2**32 - np.arange(1, 231)
    alone = decode_flowset(encode_flowset(flows[:100], 64, 0).table, 0)
    together = decode_chain(64, a=flows, b=flows, c=flows)["b"]
    assert alone.exact
    assert together.exact
    assert is_right(alone, flows[:100])
    assert is_right(together, flows)


@seeded
@given(seed=seeds, word=st.integers(0, 5), damage=st.sampled_from(["cleared", "flipped", "stale"]))
def test_a_damaged_read_out_is_never_exact_and_wrong(seed, word, damage):
    random = np.random.default_rng(seed)
    flows = flows_of(int(random.integers(1, 240)), seed)
    flowsets = {name: encode_flowset(flows, 64, salt) for salt, name in enumerate(CHAIN)}
    table, cell = flowsets["b"].table, random.integers(64)
    if damage == "flipped":
        table[random.integers(ROWS), cell, word] ^= 1 << int(random.integers(32))
    else:
        table[:, cell] = encode_flowset(flows[1::2], 64, 1).table[:, cell] * (damage == "stale")
    for decoded in (decode_flowset(table, 1), *decode_network(flowsets, CHAIN).values()):
        assert not decoded.exact or is_right(decoded, flows)


@seeded
@given(
    seed=seeds,
    keys=key_kinds,
    log_cells=st.integers(0, 6),
    load=st.floats(0, 2.5),
    changed=st.sampled_from([0, 0.05, 1]),
)
def test_at_any_load_a_network_is_right_or_not_exact(seed, keys, log_cells, load, changed):
    random = np.random.default_rng(seed)
    everything = flows_of(math.ceil(load * ROWS * 2**log_cells), seed, keys)
    flows = {name: everything[random.random(len(everything)) < 0.9] for name in CHAIN}
    for own in flows.values():
        own[random.random(len(own)) < changed, VALUE] += np.uint32(random.integers(1, 5))
    for name, decoded in decode_chain(2**log_cells, seed, **flows).items():
        assert not decoded.exact or is_right(decoded, flows[name])


@pytest.mark.parametrize("lossy", [0, 0.01, 0.2])
def test_a_fat_tree_decodes_26_8_percent_more_flows_than_it_was_sized_for(lossy):
    trial = fat_tree_trial(4, 126_800 // 32, MAX_CELLS // 32, lossy, np.random.default_rng(1))
    assert not any(decode_flowset(f.table, f.salt).exact for f in trial.flowsets.values())
    assert trial.right_switches(decode_network(trial.flowsets, trial.neighbours)) == 20


def test_counters_decode_though_none_equals_a_neighbours():
    flows = flows_of(3900)
    fewer = flows.copy()
    flows[:, VALUE] += np.random.default_rng(1).integers(1, 50, len(flows), np.uint32)
    decoded = decode_chain(1024, a=flows, b=fewer)
    assert decoded["a"].exact
    assert is_right(decoded["a"], flows)
    assert is_right(decoded["b"], fewer)


def test_with_more_flows_than_cells_the_flows_are_still_named():
    flows = flows_of(1100)
    random = np.random.default_rng(1)
    own = {name: flows.copy() for name in CHAIN}
    for each in own.values():
        each[:, VALUE] = random.integers(1, 1000, len(flows))
    decoded = decode_chain(256, **own)["b"]
    assert not decoded.exact
    assert {*map(tuple, decoded.flows[:, :VALUE])} == {*map(tuple, flows[:, :VALUE])}


@pytest.mark.parametrize("was_there", [True, False])
def test_a_neighbours_flow_that_passes_the_filter_counts_only_if_it_was_there(was_there):
    flows = flows_of(100)
    flowsets = {"a": encode_flowset(flows, 64, 1), "b": encode_flowset(flows[1:], 64, 2)}
    if was_there:
        hide(flowsets["b"], flows[:1])
        assert not decode_flowset(flowsets["b"].table, 2).exact
    else:
        flowsets["b"].filter[:] |= encode_flowset(flows[:1], 64, 2).filter
    decoded = decode_network(flowsets, CHAIN)["b"]
    assert decoded.exact
    assert is_right(decoded, flows if was_there else flows[1:])


def test_the_filter_hides_as_many_flows_as_sizing_expects():
    flows, trials = flows_of(20_000), 20
    tables = (encode_flowset(flows, 2048, salt).table for salt in range(trials))
    hidden = sum(len(flows) - int((table[0, :, TALLY] & 0xFFFF).sum()) for table in tables)
    assert hidden / trials == pytest.approx(hidden_flows(len(flows), 2048), rel=0.15)


@pytest.mark.parametrize(("flows", "cells"), [(100, 64), (180, 64), (750, 256), (3100, 1024)])
def test_flowsets_fail_no_more_often_than_sizing_says(flows, cells):
    tables = (encode_flowset(flows_of(flows, seed), cells, seed).table for seed in range(300))
    failed = sum(not decode_flowset(table, seed).exact for seed, table in enumerate(tables))
    assert failed / 300 <= failure_chance(flows, cells) + 0.01


def test_one_bank_is_the_size_for_100_000_flows_at_99_percent_and_none_is_larger():
    assert failure_chance(100_000, MAX_CELLS) < 0.01 < failure_chance(100_000, MAX_CELLS // 2)
    assert cells_for(100_000, 0.01) == cells_for(10**7) == MAX_CELLS


def test_expected_flows_count_acks_and_leave_out_those_of_other_epochs():
    udp = (0, 2, 0, 0, GBPS, 10**10)
    early, late = (0, 1, 0, 1000, 0, 0), (0, 1, 10**9, 1000, 0, 0)
    assert expected_flows(leaf_spine(2, 1), workload(udp, early, late, late), 10**7) == 1 + 2 * 2


@pytest.mark.parametrize(("spines", "expected"), [(1, 16_000), (4, 8000), (16, 4000)])
def test_a_flowset_has_room_for_twice_the_busiest_switch_s_share(spines, expected):
    """Each of 16 leaves sends 1,000 flows to the next, so sees 2,000. The spines share them all."""
    topology = leaf_spine(16, spines)
    step = len(topology.hosts) // 16
    flows = [(n * step, (n + 1) % 16 * step, 0, 0, GBPS, 1000) for n in range(16)] * 1000
    assert expected_flows(topology, workload(*flows), 10**7) == expected


def test_a_flowset_has_room_for_a_burst_at_one_leaf_in_a_long_run():
    topology = leaf_spine(16, 16)
    step = len(topology.hosts) // 16
    burst = [(0, step, 0, 0, GBPS, 1000)] * 5000
    rest = [
        (n % 16 * step, (n + 1) % 16 * step, n * 10**8, 0, GBPS, n * 10**8)
        for n in range(1, 50_000)
    ]
    assert expected_flows(topology, workload(*burst, *rest), 10**7) == 5000


def test_a_flowset_has_room_for_a_burst_across_a_spine_that_is_otherwise_idle():
    topology = leaf_spine(16, 1)
    step = len(topology.hosts) // 16
    burst = [(n * step, (n + 1) % 16 * step, 0, 0, GBPS, 1000) for n in range(16)] * 500
    local = [
        (n % 16 * step, n % 16 * step + 1, n * 10**8, 0, GBPS, n * 10**8) for n in range(1, 10**5)
    ]
    assert expected_flows(topology, workload(*burst, *local), 10**7) == 8000
    assert expected_flows(topology, workload(*local[:16] * 3000), 10**7) >= 3000


def test_a_width_that_no_switch_can_have_is_refused():
    with pytest.raises(ValueError, match="power of two"):
        encode_flowset(make_flows(1, 2, 6, 3, 4, 5), 100, 0)


def test_the_examples_in_the_manual_give_what_it_says():
    manual = Path(__file__).parents[3] / "docs" / "decoders.md"
    outcome = doctest.testfile(str(manual), module_relative=False)
    assert outcome.attempted > 0 == outcome.failed

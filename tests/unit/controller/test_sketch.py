import struct
import zlib

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from p4fabric.flowset import MAX_CELLS, cells_for, decode_flowset, expected_flows
from p4fabric.loss.digest import Counts, decode_losses
from p4fabric.sketch import LABEL, TALLY, VALUE, encode, flow_columns, peel, subtract
from unit.controller.fakes import GBPS, leaf_spine, workload

words = st.integers(0, 2**32 - 1)
seeded = settings(derandomize=True, deadline=None, max_examples=60, database=None)


def random_items(count, seed=0):
    items = np.random.default_rng(seed).integers(0, 2**32, (count, 6), np.uint32)
    items[:, TALLY] = items[:, TALLY] << 16 | 1
    return items


def as_set(items):
    return set(map(tuple, items.tolist()))


def lost_on_link(sent, lost):
    return Counts(sent, sent, sent - lost, sent - lost)


@seeded
@given(key=st.tuples(words, words, words, words), salt=words)
def test_a_key_falls_where_zlibs_crc_says(key, salt):
    def crc(*values):
        return zlib.crc32(struct.pack(f"!{len(values)}I", *(v % 2**32 for v in values)))

    forward, backward = crc(salt, *key), crc(salt, *reversed(key))
    halves = (crc(forward + backward), crc(forward - backward))
    expected = [half >> shift & 0xFFF for half in halves for shift in (0, 16)]
    sketch = encode(np.array([[*key, 5, 1]], np.uint32), 4, 2**12, salt)
    assert sketch[:, :, TALLY].argmax(axis=1).tolist() == expected


@pytest.mark.parametrize("varying", ["sources", "ports", "both"])
def test_100_000_flows_in_sequence_peel_from_four_rows_of_32768(varying):
    n = np.arange(100_000)
    src, ports = {"sources": (n, 80), "ports": (0, n), "both": (n % 256, n // 256 << 16)}[varying]
    columns = np.broadcast_arrays(0x0A000000 + src, 0x0B000001, ports, 6, n + 1, 1)
    flows = np.column_stack(columns).astype(np.uint32)
    for salt in range(3):
        decoded = decode_flowset(encode(flows, 4, 2**15, salt), salt)
        assert decoded.exact
        assert np.array_equal(decoded.flows[decoded.flows[:, VALUE].argsort()], flows)


def test_keys_that_share_a_cell_under_one_salt_seldom_do_under_another():
    keys = np.array([[0x0A000001, 0x0A000002, port, 6, 0, 1] for port in range(400)], np.uint32)

    def shared(salt):
        cells = np.array([encode(k[None], 1, 64, salt)[0, :, TALLY].argmax() for k in keys])
        return np.triu(cells[:, None] == cells, 1)

    first, second = shared(0x1234ABCD), shared(0x9E3779B9)
    assert (first & second).sum() / first.sum() < 3 / 64


@seeded
@given(count=st.integers(0, 600), seed=words)
def test_however_full_a_sketch_is_only_its_own_items_come_out(count, seed):
    items = random_items(count, seed)
    sketch = encode(items, 3, 64, 0)
    found = as_set(peel(sketch, 0))
    assert found <= as_set(items)
    assert sketch.any() == (found != as_set(items))


def test_a_cell_that_only_looks_pure_is_left_alone():
    two, stray = np.split(random_items(3), [2])
    sketch = np.zeros((3, 1024, 6), np.uint32)
    sketch[:, 7] = subtract(encode(two, 1, 1, 0), encode(stray, 1, 1, 0))[0, 0]
    assert sketch[0, 7, TALLY] & 0xFFFF == 1
    assert len(peel(sketch, 0)) == 0


def test_the_difference_of_two_digests_is_the_lost_packets():
    sent = random_items(200_000)  # so many that each cell's count has wrapped
    difference = subtract(encode(sent, 3, 2, 0), encode(sent[1:], 3, 2, 0))
    lost = decode_losses(difference, lost_on_link(200_000, 1))
    assert lost.complete
    assert as_set(lost.items) == as_set(sent[:1])


def test_packets_that_differ_only_in_their_serial_do_not_cancel():
    twins = np.tile(random_items(1), (500, 1))
    twins[:, LABEL] = 17 << 24 | np.arange(500)
    lost = decode_losses(encode(twins, 3, 512, 0), lost_on_link(500, 500))
    assert lost.complete
    assert sorted(lost.serial) == list(range(500))
    assert set(lost.proto) == {17}


def test_an_overfull_digest_is_not_complete():
    assert not decode_losses(encode(random_items(999), 3, 64, 0), lost_on_link(999, 999)).complete


def test_a_digest_that_contradicts_the_counts_names_nothing():
    lost = decode_losses(encode(random_items(5), 3, 64, 0), lost_on_link(100, 4))
    assert not lost.complete
    assert len(lost.items) == 0


@seeded
@given(seed=words)
def test_a_flow_that_the_filter_hid_makes_the_flowset_inexact(seed):
    flows = random_items(41, seed)
    flows[:, VALUE], flows[:, TALLY] = 10, 1
    sketch = encode(flows[1:], 4, 32, 0)
    sketch[:, :, VALUE] += encode(flows[:1], 4, 32, 0)[:, :, VALUE]
    decoded = decode_flowset(sketch, 0)
    assert not decoded.exact
    assert decoded.packets == 410


def test_counters_wrap_in_a_shared_cell_without_harm():
    flows = random_items(100)
    flows[:, VALUE] = 2**32 - 1
    decoded = decode_flowset(encode(flows, 4, 64, 0), 0)
    assert decoded.exact
    assert as_set(decoded.flows) == as_set(flows)


@pytest.mark.parametrize("flows", [1, 100, 1000, 5000])
def test_a_flowset_is_large_enough_that_its_filter_hardly_ever_errs(flows):
    bits = 32 * cells_for(flows)
    assert sum((known / bits) ** 4 for known in range(flows)) <= 1e-6


def test_a_flowset_never_outgrows_its_register():
    assert cells_for(10**7) == MAX_CELLS


def test_expected_flows_count_acks_and_leave_out_those_of_other_epochs():
    udp = (0, 2, 0, 0, GBPS, 10**10)
    early, late = (0, 1, 0, 1000, 0, 0), (0, 1, 10**9, 1000, 0, 0)
    assert expected_flows(leaf_spine(2, 1), workload(udp, early, late, late), 10**7) == 1 + 2 * 2


def test_addresses_and_ports_are_given_as_the_tables_have_them():
    item = np.array([[0x0A000102, 0xC0A80001, 4791 << 16 | 80, 17, 1, 1]], np.uint32)
    row = {name: column[0] for name, column in flow_columns(item, item[:, LABEL]).items()}
    assert list(row.values()) == ["10.0.1.2", "192.168.0.1", 17, 4791, 80]

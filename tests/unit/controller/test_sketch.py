import struct
import zlib

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from p4fabric.loss.digest import decode_losses
from p4fabric.sketch import LABEL, TALLY, compiled, encode, flow_columns, peel, subtract

words = st.integers(0, 2**32 - 1)
seeded = settings(derandomize=True, deadline=None, max_examples=60, database=None)


def random_items(count, seed=0):
    items = np.random.default_rng(seed).integers(0, 2**32, (count, 6), np.uint32)
    items[:, TALLY] = items[:, TALLY] << 16 | 1
    return items


def as_set(items):
    return set(map(tuple, items.tolist()))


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
    lost = decode_losses(difference, 1)
    assert as_set(lost.items) == as_set(sent[:1])


def test_packets_that_differ_only_in_their_serial_do_not_cancel():
    twins = np.tile(random_items(1), (500, 1))
    twins[:, LABEL] = 17 << 24 | np.arange(500)
    lost = decode_losses(encode(twins, 3, 512, 0), 500)
    assert sorted(lost.serial) == list(range(500))
    assert set(lost.proto) == {17}


def test_an_overfull_digest_names_only_some():
    assert 0 < len(decode_losses(encode(random_items(200), 3, 64, 0), 200)) < 200


def test_a_digest_that_contradicts_the_counts_names_nothing():
    lost = decode_losses(encode(random_items(5), 3, 64, 0), 4)
    assert len(lost.items) == 0


def test_addresses_and_ports_are_given_as_the_tables_have_them():
    item = np.array([[0x0A000102, 0xC0A80001, 4791 << 16 | 80, 17, 1, 1]], np.uint32)
    row = {name: column[0] for name, column in flow_columns(item, item[:, LABEL]).items()}
    assert list(row.values()) == ["10.0.1.2", "192.168.0.1", 17, 4791, 80]


def test_a_decoder_compiles_for_a_user_who_can_write_no_cache():
    scope = {}
    exec("def double(number): return 2 * number", scope)  # Numba has no folder for this either
    assert compiled(scope["double"])(21) == 42

"""The examples are those of the specification's two tables of encodings."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from p4fabric_engine.p4runtime.bytestrings import decode, decode_signed, encode, encode_signed
from support.p4runtime import refusal


@pytest.mark.parametrize(
    ("width", "value", "shortest", "padded"),
    [(8, 99, "63", "0063"), (16, 12388, "3064", "003064"), (12, 0, "00", "0000")],
)
def test_unsigned_values_are_taken_at_any_length_and_sent_shortest(width, value, shortest, padded):
    assert decode(bytes.fromhex(padded), width, "x") == value
    assert encode(value).hex() == shortest


@pytest.mark.parametrize(
    ("width", "value", "shortest", "padded"),
    [(8, 99, "63", "0063"), (8, -99, "9d", "ff9d"), (12, -739, "fd1d", "fffd1d")],
)
def test_signed_values_are_extended_by_their_sign(width, value, shortest, padded):
    assert decode_signed(bytes.fromhex(padded), width, "x") == value % 2**width
    assert encode_signed(value % 2**width, width).hex() == shortest


@pytest.mark.parametrize(
    ("function", "width", "text"),
    [
        (decode, 8, "0163"),
        (decode, 8, ""),
        (decode, 12, "1063"),
        (decode_signed, 8, "009d"),
        (decode_signed, 12, "8d1d"),
        (decode_signed, 16, ""),
    ],
)
def test_what_does_not_fit_is_refused(function, width, text):
    assert refusal(function, bytes.fromhex(text), width, "x") == "INVALID_ARGUMENT"


@settings(derandomize=True, database=None)
@given(st.integers(-(2**69), 2**69 - 1))
def test_no_shorter_string_holds_a_signed_value(value):
    data = encode_signed(value % 2**70, 70)
    assert int.from_bytes(data, signed=True) == value
    assert len(data) == 1 or int.from_bytes(data[1:], signed=True) != value

"""P4's arithmetic, hashes and parsing, against Python's integers and other implementations."""

import json
import zlib
from functools import cache, reduce
from operator import xor

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scapy.utils import checksum

from p4fabric_engine.program.model import ProgramError
from support.bench import Bench
from support.programs import config_of

TOP = 2**72
EDGES = [0, 1, 71, 72, 73, 255, 2**63, 2**64 - 1, 2**64, TOP // 2 - 1, TOP // 2, TOP - 1]
numbers = st.sampled_from(EDGES) | st.integers(0, TOP - 1)
item_lists = st.lists(st.integers(0, 0xFFFF), max_size=3)
quick = settings(derandomize=True, max_examples=60, deadline=None, database=None)


@cache
def bench():
    return Bench(config_of("language"))


def request(op, a=0, b=0, items=(), option=b"", count=None):
    count = len(items) if count is None else count
    head = bytes([op, count << 4 | len(option)]) + a.to_bytes(9) + b.to_bytes(9) + bytes(9)
    return head + b"".join(item.to_bytes(2) for item in items) + option


def reply(packet):
    [(_, data)] = bench().send(packet)
    return data


def result(*arguments, **keywords):
    return int.from_bytes(reply(request(*arguments, **keywords))[20:29])


def signed(value, bits=72):
    return value - (value >> bits - 1 << bits)


OPERATIONS = {
    "add": (1, lambda a, b: a + b),
    "subtract": (2, lambda a, b: a - b),
    "multiply": (3, lambda a, b: a * b),
    "saturating add": (4, lambda a, b: min(a + b, TOP - 1)),
    "saturating subtract": (5, lambda a, b: max(a - b, 0)),
    "shift left": (6, lambda a, b: a << b % 256),
    "shift right": (7, lambda a, b: a >> b % 256),
    "signed shift": (8, lambda a, b: signed(a) >> b % 256),
    "signed less": (9, lambda a, b: signed(a) < signed(b)),
    "less": (10, lambda a, b: a < b),
    "signed saturation": (
        11,
        lambda a, b: max(-TOP // 2, min(signed(a) + signed(b), TOP // 2 - 1)),
    ),
    "complement and negate": (12, lambda a, b: ~a & -b),
    "slice and concatenate": (13, lambda a, b: (a >> 3) % 2**38 << 34 | b % 2**34),
    "sign extension": (14, lambda a, b: signed(a % 32, 5)),
}


@pytest.mark.parametrize("name", OPERATIONS)
@quick
@given(a=numbers, b=numbers)
def test_arithmetic_wider_than_a_word_is_as_p4_defines_it(name, a, b):
    op, expected = OPERATIONS[name]
    assert result(op, a, b) == expected(a, b) % TOP


def crc16_arc(data):
    crc = 0
    for byte in data:
        crc ^= byte
        for _ in range(8):
            crc = crc >> 1 ^ 0xA001 * (crc & 1)
    return crc


def xor16(data):
    return reduce(xor, (int.from_bytes(data[i : i + 2].ljust(2, b"\0")) for i in range(0, 32, 2)))


@pytest.mark.parametrize(
    ("op", "reference"), [(20, zlib.crc32), (21, crc16_arc), (22, checksum), (23, xor16)]
)
@quick
@given(a=numbers, items=item_lists, option=st.binary(max_size=8))
def test_a_hash_covers_valid_headers_and_a_varbit_s_own_bytes(op, reference, a, items, option):
    hashed = a.to_bytes(9) + b"".join(item.to_bytes(2) for item in items[:1]) + option + bytes([op])
    assert result(op, a, items=items, option=option) == reference(hashed)


@pytest.mark.parametrize(("op", "reference"), [(24, int.from_bytes), (25, zlib.crc32)])
@quick
@given(items=item_lists)
def test_ragged_fields_are_packed_from_the_top_and_padded_at_the_end(op, reference, items):
    bits = f"{len(items):04b}"
    bits += f"{items[0] % 2**13:013b}" if items else ""
    bits += f"{items[1] >> 13:03b}" if len(items) > 1 else ""
    bits += f"{op:08b}"
    size = -(-len(bits) // 8)
    assert result(op, items=items) == reference(int(bits.ljust(8 * size, "0"), 2).to_bytes(size))


def test_a_hash_is_reduced_to_its_range():
    nine_digits, check_value = int.from_bytes(b"123456789"), 0xBB3D  # of CRC-16/ARC
    assert result(26, nine_digits, 97) == 1000 + check_value % 97
    assert result(26, nine_digits, 0) == 1000


def test_a_register_index_out_of_bounds_reads_zero_and_changes_nothing():
    for index in (0, 3, 4, 2**32 - 1):
        reply(request(30, index, TOP - 1 - index))
    assert [result(31, index) for index in (0, 1, 3, 4, 2**32 - 1)] == [TOP - 1, 0, TOP - 4, 0, 0]


def test_random_covers_its_whole_range_and_no_more():
    assert {result(32, 5, 8) for _ in range(100)} == {5, 6, 7, 8}


@pytest.mark.parametrize(
    ("op", "a", "after"),
    [
        (40, 0, [0xA007, 1, 2]),
        (41, 0, [3]),
        (42, 1, [1, 0x1FFF, 3]),
        (42, 200, [1, 2, 3]),
    ],
)
def test_stack_operations_leave_what_follows_the_stack_alone(op, a, after):
    packet = request(op, a, items=[1, 2, 3], option=b"opt") + b"payload"
    assert reply(packet) == request(op, a, items=after, option=b"opt", count=3) + b"payload"


@pytest.mark.parametrize(
    "packet",
    [
        request(43, items=[1], count=2) + b"x",
        request(44, items=[1, 2, 3, 4]),
        request(45, option=b"123456789"),
    ],
    ids=["PacketTooShort", "StackOutOfBounds", "HeaderTooShort"],
)
def test_a_parser_error_is_named_and_the_unparsed_bytes_pass(packet):
    assert reply(packet) == packet[:28] + b"\x01" + packet[29:]


@pytest.mark.parametrize("extracts_empty_header", [False, True])
def test_a_parser_that_loops_without_taking_bytes_gives_up(extracts_empty_header):
    program = json.loads(config_of("language"))
    program["header_types"].append({"name": "empty_h", "id": 99, "fields": []})
    program["headers"].append(
        {"name": "empty", "id": 99, "header_type": "empty_h", "metadata": False}
    )
    [state] = [each for each in program["parsers"][0]["parse_states"] if each["name"] == "item"]
    extract = {"op": "extract", "parameters": [{"type": "regular", "value": "empty"}]}
    state["parser_ops"] = [extract] * extracts_empty_header
    packet = request(1, 2, 3, items=[7])
    [(_, data)] = Bench(json.dumps(program).encode()).send(packet)
    assert data == packet[:28] + b"\x05" + packet[29:]


@pytest.mark.parametrize(
    ("old", "new", "named"),
    [
        ('"algo":"crc32"', '"algo":"sha3"', "hash algorithm sha3"),
        ('"op":"register_read"', '"op":"teleport"', "primitive teleport"),
        ('"extern_instances":[]', '"extern_instances":[{"name":"x","type":"Gizmo"}]', "Gizmo"),
        ('"name":"egress","id":1', '"name":"main_control","id":1', "other than v1model"),
    ],
)
def test_what_the_engine_lacks_is_refused_by_name_and_the_old_program_stays(old, new, named):
    config = config_of("language").decode()
    assert old in config
    with pytest.raises(ProgramError, match=named):
        bench().switch.load(config.replace(old, new).encode())
    assert result(1, 2, 3) == 5


@pytest.mark.parametrize("config", [b"", b"\xff", b"[]", json.dumps({"pipelines": 3}).encode()])
def test_what_is_not_a_program_is_refused(config):
    with pytest.raises(ProgramError, match="not BMv2 JSON"):
        Bench().switch.load(config)

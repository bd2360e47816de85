"""The memory that a compiled program shares with the switch around it."""

from enum import IntEnum
from typing import Annotated

from p4fabric_engine.native.layout import U8, U16, U32, Inline
from p4fabric_engine.native.pool import Pool
from p4fabric_engine.native.random import Generator
from p4fabric_engine.native.records import Array, Record
from p4fabric_engine.program.model import TableSpec, word_count

DROP_PORT = 511
WORD_BYTES = 8
# What each register has for an update that has not been made yet.
POSTPONED_BYTES = 64
# Set in `Phv.clone_session` beside the session's id, as 0 is an id too.
CLONE_REQUESTED = 1 << 15
# Fibonacci hashing (Knuth, 6.4): the top bits of the product pick a table's bucket.
KEY_HASH_MULTIPLIER = 0x9E3779B97F4A7C15


class Request(IntEnum):
    """The bits of `Phv.tm_requests`, as in p4src/v1model/traffic_manager.p4."""

    ROTATE = 1
    PAUSE = 2
    REFUSE = 4


class Counter(Record):
    packets: int
    bytes: int


class Bucket(Record):
    tokens: float
    burst: float
    tokens_per_ps: float


class Meter(Record):
    configured: bool
    updated_ps: int
    committed: Annotated[Bucket, Inline()]
    peak: Annotated[Bucket, Inline()]


class Choices(Record):
    """An action profile's member or group: the addresses of the calls to choose among."""

    count: int
    calls: Array[int]


class KeyMask(Record):
    """One of the masks that a table's entries use. The words of the mask follow it."""

    next: "KeyMask"
    top_rank: int  # no entry with this mask, or a later one, ranks higher


class Entry(Record):
    """A table entry. Words follow it: the key, each range's two ends, and the call.

    A call is an action's code and its arguments, or the address of `Choices` in a table with an
    action profile. A value of several words has its least significant first.
    """

    counter: Annotated[Counter, Inline()]
    meter: Meter
    last_hit_ps: int
    next: "Entry"
    mask: KeyMask
    rank: int


class Lookup(Record):
    """A table, searched one mask at a time (tuple space search: Srinivasan et al., 1999)."""

    masks: KeyMask
    buckets: Array[int]
    bucket_shift: int
    default: Entry


class Pipeline(Record):
    """A program loaded on one switch: its code, and the state that the code keeps."""

    ingress: int
    egress: int
    deparse: int
    parse: int
    inherit: int
    settle: int
    now_ps: int
    lookups: Array[Lookup]
    arrays: Array[int]  # the address of each register, counter and meter array
    postponed: Array[U8]
    port_depths: Array[U32]  # the program's registers for these, or null
    queue_depths: Array[U32]
    phvs: Pool
    digest: Array[U8]
    generator: Annotated[Generator, Inline()]
    failed_assertions: int


class Phv(Record):
    """The start of a packet's header vector, which the program's own values follow.

    Fields up to `parser_error` are those of v1model's `standard_metadata`.
    """

    ingress_global_timestamp: int
    egress_global_timestamp: int
    instance_type: U32
    packet_length: U32
    enq_timestamp: U32
    enq_qdepth: U32
    deq_timedelta: U32
    deq_qdepth: U32
    ingress_port: U16
    egress_spec: U16
    egress_port: U16
    mcast_grp: U16
    egress_rid: U16
    priority: U8
    checksum_error: U8
    parser_error: U32
    # What the program asked of the switch. Lists are field lists, by id.
    clone_session: U16
    clone_list: U16
    resubmit_list: U16
    recirculate_list: U16
    digest_list: U16
    truncates: bool
    truncated_length: U32
    # The program's `traffic_manager` metadata.
    tm_queue: U8
    tm_requests: U8
    tm_first_queue: U8
    tm_deflect_on_drop: U8
    tm_port: U16
    tm_paused: U32
    tm_rank: U32
    tm_rank_floor: U32
    tm_rank_cost: U32
    tm_flow: U32
    # The rest outlives the resetting of metadata.
    parsed_bytes: U32
    tracked_length: U32  # follows setValid and setInvalid, and is `packet_length` in egress
    pipeline: Pipeline
    touched: int  # a bit for each span of headers; one whose bit is clear holds only zeros


def call_offset(table: TableSpec) -> int:
    """Where an entry's call starts, in bytes from the entry."""
    ends = sum(2 * word_count(key.width) for key in table.keys if key.match == "range")
    return Entry.size() + WORD_BYTES * (word_count(table.key_bits) + ends)


def cell_bytes(bits: int) -> int:
    """The room for an integer: 1, 2, 4 or 8 bytes, or whole words."""
    return next((size for size in (1, 2, 4) if bits <= 8 * size), WORD_BYTES * word_count(bits))

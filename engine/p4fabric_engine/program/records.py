"""The memory that a compiled program shares with the switch around it."""

from enum import IntEnum
from typing import Annotated

from p4fabric_engine.native.layout import U8, U16, U32, Inline
from p4fabric_engine.native.pool import Pool
from p4fabric_engine.native.random import Generator
from p4fabric_engine.native.records import Array, Record
from p4fabric_engine.program.model import word_count

DROP_PORT = 511
WORD_BYTES = 8
# Set in `Phv.clone_session` beside the session's id, as 0 is an id too.
CLONE_REQUESTED = 1 << 15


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


class Usage(Record):
    """What packets write in a table's entry."""

    counter: Annotated[Counter, Inline()]
    meter: Meter
    last_hit_ps: int


class Lookup(Record):
    """A table, searched one mask at a time (tuple space search: Srinivasan et al., 1999).

    Each mask follows the top rank of its entries. The highest comes first, and 0 ends them.
    """

    masks: Array[int]
    slots: Array[U8]
    hash_shift: int
    default: Array[U8]  # a slot


class Pipeline(Record):
    """A program loaded on one switch: its code, and the state that the code keeps."""

    ingress: int
    egress: int
    inherit: int
    phvs: Pool  # shared by a thread's switches, so that the next is in the cache
    phvs_in_use: int
    now_ps: int
    lookups: Array[Lookup]
    arrays: Array[U8]
    parse: int
    deparse: int
    settle: int
    switch: int  # its `Datapath`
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


def cell_bytes(bits: int) -> int:
    """The room for an integer: 1, 2, 4 or 8 bytes, or whole words."""
    return next((size for size in (1, 2, 4) if bits <= 8 * size), WORD_BYTES * word_count(bits))

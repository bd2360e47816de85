"""What compiled programs call, being easier to read in Python and too rare to be worth inlining."""

from typing import Any

import numpy as np

from p4fabric_engine.native.kernels import EntryPoint, kernel
from p4fabric_engine.native.machine import move_bytes, zero_bytes
from p4fabric_engine.native.random import random_bits
from p4fabric_engine.native.records import NULL
from p4fabric_engine.packet import Packet, first_byte
from p4fabric_engine.program.records import Bucket, Meter, Pipeline
from p4fabric_engine.switch.records import Datapath
from p4fabric_engine.switch.traffic_manager import QUEUES_PER_PORT, PortQueues

GREEN, YELLOW, RED = 0, 1, 2


@EntryPoint
def copy_past_held(to: int, packet: Packet, offset: int, count: int) -> int:
    """Copy a packet's bytes, of which the last are not stored."""
    stored = max(0, packet.held - offset)
    move_bytes(to, first_byte(packet) + offset, stored)
    zero_bytes(to + stored, count - stored)
    return 0


@EntryPoint
def random_between(pipeline: Pipeline, low: int, high: int) -> int:
    bits = random_bits(pipeline.generator)
    count = np.uint64(high) - np.uint64(low) + np.uint64(1)  # 0 stands for 2 to the 64
    return int(np.uint64(low) + bits % count if count else bits)


@kernel
def _covers(bucket: Bucket, elapsed_ps: int, amount: int) -> bool:
    bucket.tokens = min(bucket.burst, bucket.tokens + elapsed_ps * bucket.tokens_per_ps)
    return bucket.tokens >= amount


@EntryPoint
def meter_colour(pipeline: Pipeline, meter: Meter, amount: int) -> int:
    """The colour-blind two-rate marker of RFC 2698."""
    if not meter.configured:
        return GREEN
    elapsed_ps = pipeline.now_ps - meter.updated_ps
    meter.updated_ps = pipeline.now_ps
    within_committed = _covers(meter.committed, elapsed_ps, amount)
    if not _covers(meter.peak, elapsed_ps, amount):
        return RED
    meter.peak.tokens -= amount
    if not within_committed:
        return YELLOW
    meter.committed.tokens -= amount
    return GREEN


@kernel
def _queues_of(pipeline: Pipeline, number: int) -> PortQueues:
    switch = Datapath(pipeline.switch)
    port = switch.port_by_number[number]
    return PortQueues(NULL) if port.address == switch.internal_port.address else port.queues


@EntryPoint
def port_depth(pipeline: Pipeline, number: int) -> int:
    port = _queues_of(pipeline, number)
    return port.depth if port else 0


@EntryPoint
def queue_depth(pipeline: Pipeline, index: int) -> int:
    port = _queues_of(pipeline, index // QUEUES_PER_PORT)
    return port.queues[index % QUEUES_PER_PORT].depth if port else 0


FUNCTIONS: tuple[EntryPoint[Any, int], ...] = (
    copy_past_held,
    random_between,
    meter_colour,
    port_depth,
    queue_depth,
)

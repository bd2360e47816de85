"""Slots of one size, which kernels take and give back. The last given is the next taken."""

import ctypes
import weakref

from p4fabric_engine.native.kernels import cold_kernel, kernel
from p4fabric_engine.native.layout import CACHE_LINE_BYTES
from p4fabric_engine.native.machine import aligned_alloc, zero_bytes
from p4fabric_engine.native.records import Record

_SLOTS_PER_CHUNK = 256


class Chain(Record):
    """The first word of a free slot, or of a chunk of slots."""

    next: "Chain"


class Pool(Record):
    free: Chain
    in_use: int
    slot_bytes: int
    room_before_bytes: int  # how far into a slot the address that stands for it is
    chunks: Chain
    starts_zeroed: bool


def new_pool(slot_bytes: int, *, room_before_bytes: int = 0, starts_zeroed: bool = False) -> Pool:
    room_before_bytes += -room_before_bytes % CACHE_LINE_BYTES
    # An odd number of cache lines spreads the slots over all of the cache's sets.
    lines = -(-(room_before_bytes + slot_bytes) // CACHE_LINE_BYTES) | 1
    owner = Pool.allocate(
        slot_bytes=lines * CACHE_LINE_BYTES,
        room_before_bytes=room_before_bytes,
        starts_zeroed=starts_zeroed,
    )
    pool = Pool(owner.address, owner)
    weakref.finalize(pool, _free_chunks, owner).atexit = False
    return pool


def _free_chunks(pool: Pool) -> None:
    free = ctypes.CDLL(None).free
    while chunk := pool.chunks:
        pool.chunks = chunk.next
        free(ctypes.c_void_p(chunk.address))


@cold_kernel
def _grow(pool: Pool) -> None:
    size = CACHE_LINE_BYTES + _SLOTS_PER_CHUNK * pool.slot_bytes
    chunk = Chain(aligned_alloc(CACHE_LINE_BYTES, size))
    if pool.starts_zeroed:
        zero_bytes(chunk.address, size)
    chunk.next = pool.chunks
    pool.chunks = chunk
    first = chunk.address + CACHE_LINE_BYTES + pool.room_before_bytes
    for index in range(_SLOTS_PER_CHUNK - 1, -1, -1):
        slot = Chain(first + index * pool.slot_bytes)
        slot.next = pool.free
        pool.free = slot


@kernel
def take(pool: Pool) -> int:
    """The address of a slot, with whatever it last held."""
    if not pool.free:
        _grow(pool)
    slot = pool.free
    pool.free = slot.next
    pool.in_use += 1
    return slot.address


@kernel
def give_back(pool: Pool, address: int) -> None:
    slot = Chain(address)
    slot.next = pool.free
    pool.free = slot
    pool.in_use -= 1

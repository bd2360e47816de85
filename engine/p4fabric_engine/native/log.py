"""Bytes that kernels append and Python takes away."""

import ctypes
import weakref

from p4fabric_engine.native.kernels import cold_kernel
from p4fabric_engine.native.machine import realloc
from p4fabric_engine.native.records import Record


class Log(Record):
    start: int
    used: int
    capacity: int


def new_log() -> Log:
    owner = Log.allocate()
    log = Log(owner.address, owner)
    free = ctypes.CDLL(None).free
    weakref.finalize(log, lambda: free(ctypes.c_void_p(owner.start))).atexit = False
    return log


def drain(log: Log) -> bytes:
    content = ctypes.string_at(log.start, log.used)
    log.used = 0
    return content


@cold_kernel
def append(log: Log, size: int) -> int:
    """The address of `size` new bytes, good until the next call."""
    if log.used + size > log.capacity:
        log.capacity = 2 * (log.used + size)
        log.start = realloc(log.start, log.capacity)
    log.used += size
    return log.start + log.used - size

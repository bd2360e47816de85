"""Which of a port's queues is served next, where strict priority by number will not do.

Queues are in levels, of which the first with a packet to send is served. The queues of a level
either share by deficit round robin (Shreedhar and Varghese, 1995), or are a ring: strict priority
upwards from `first_queue` and round again, so that one write rotates them all. Any queue may have
a shaper, which is a token bucket kept as the time at which the queue may next send.
"""

from typing import Annotated

from p4fabric_engine.native.kernels import cold_kernel, kernel
from p4fabric_engine.native.layout import Inline
from p4fabric_engine.native.machine import leading_zeros
from p4fabric_engine.native.records import Array, Record
from p4fabric_engine.network.agenda import NEVER_PS

QUEUES_PER_PORT = 32


class Level(Record):
    queues: int  # a bit for each
    is_ring: bool
    turn: int  # the queue that round robin is at


class Service(Record):
    quantum_bytes: int
    credit_bytes: int  # it may send while this is positive, and owes what it overdraws
    ps_per_byte: float  # of its shaper
    burst_ps: int
    eligible_ps: int


class PortScheduler(Record):
    first_queue: int
    shaped: int  # a bit for each queue that has a shaper
    shared: int  # and for each that is served by round robin
    levels: Annotated[Array[Level], Inline(QUEUES_PER_PORT)]  # every queue is in one
    services: Annotated[Array[Service], Inline(QUEUES_PER_PORT)]


@kernel
def _lowest(queues: int) -> int:
    return 63 - leading_zeros(queues & -queues)


@kernel
def _first_from(queues: int, start: int) -> int:
    return _lowest(queues >> start << start or queues)


@cold_kernel
def first_eligible_ps(scheduler: PortScheduler, ready: int) -> int:
    """When the shapers will let one of these queues send."""
    if ready & ~scheduler.shaped:
        return 0
    first_ps = NEVER_PS
    while ready:
        first_ps = min(first_ps, scheduler.services[_lowest(ready)].eligible_ps)
        ready &= ready - 1
    return first_ps


@cold_kernel
def eligible_queues(scheduler: PortScheduler, ready: int, now_ps: int) -> int:
    shaped = ready & scheduler.shaped
    while shaped:
        if scheduler.services[_lowest(shaped)].eligible_ps > now_ps:
            ready &= ~(1 << _lowest(shaped))
        shaped &= shaped - 1
    return ready


@kernel
def choose_queue(scheduler: PortScheduler, among: int) -> int:
    index = 0
    while not scheduler.levels[index].queues & among:
        index += 1
    level = scheduler.levels[index]
    if level.is_ring:
        return _first_from(level.queues & among, scheduler.first_queue)
    return _take_turn(scheduler, level, level.queues & among)


@cold_kernel
def _take_turn(scheduler: PortScheduler, level: Level, among: int) -> int:
    while not (among >> level.turn & 1 and scheduler.services[level.turn].credit_bytes > 0):
        level.turn = _first_from(among, level.turn + 1)
        service = scheduler.services[level.turn]
        service.credit_bytes = min(service.credit_bytes, 0) + service.quantum_bytes
    return level.turn


@cold_kernel
def charge(scheduler: PortScheduler, queue: int, length: int, now_ps: int) -> None:
    service = scheduler.services[queue]
    service.credit_bytes -= length
    since_ps = max(service.eligible_ps, now_ps - service.burst_ps)
    service.eligible_ps = since_ps + int(length * service.ps_per_byte + 0.5)

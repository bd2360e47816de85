"""The event loop for several threads, each with a shard of the nodes and a `World` of its own.

Within a window no node hears from another, so threads share nothing there. A link between shards
ends at a stand-in for its far port, and the far shard takes the packets over between windows.
"""

from typing import Annotated

from p4fabric_engine.native.kernels import EntryPoint, cold_kernel, kernel
from p4fabric_engine.native.layout import Inline, Ref
from p4fabric_engine.native.machine import c_function, fence
from p4fabric_engine.native.pool import Pool, give_back, take
from p4fabric_engine.native.records import Array, Record
from p4fabric_engine.network.agenda import HORIZON_PS, NEVER_PS, Agenda
from p4fabric_engine.network.event_loop import Nodes, first_events_ps, is_enough, run_window
from p4fabric_engine.network.link import Port, expect, take_arrival
from p4fabric_engine.network.world import World

_sched_yield = c_function("sched_yield", 0, returns_int=True)


class Inlet(Record):
    stand_in: Annotated[Port, Inline()]
    agenda: Annotated[Agenda, Inline()]
    port: Port


class Shard(Record):
    world: World
    nodes: Nodes
    inlet_count: int
    inlets: Array[Inlet]
    arrivals_ps: Array[int]  # of the first packet at each inlet
    meetings: int  # of the thread that has this shard first
    # What the others read of it, which holds still while they do.
    left_ps: int
    right_ps: int
    stop_ps: int
    switch_hops: int


class Crew(Record):
    count: int
    shards: Array[Ref[Shard]]
    is_abandoned: bool  # not all of its threads were started


@kernel
def _take_in(shard: Shard) -> None:
    world = shard.world
    for index in range(shard.inlet_count):
        while shard.arrivals_ps[index] < HORIZON_PS:
            inlet, arrival_ps = shard.inlets[index], shard.arrivals_ps[index]
            packet = take_arrival(inlet.stand_in)
            is_whole = packet.capacity > world.header_packets.slot_bytes
            packet.pool = world.whole_packets if is_whole else world.header_packets
            expect(inlet.port, packet, arrival_ps)


@cold_kernel
def _repay(one: Pool, other: Pool) -> None:
    """Or a shard that only sends would take new memory for ever."""
    while one.in_use < 0 < other.in_use:
        give_back(other, take(one))


@cold_kernel
def _level_pools(crew: Crew) -> None:
    for index in range(crew.count):
        for other in range(crew.count):
            world, lender = crew.shards[index].world, crew.shards[other].world
            _repay(world.header_packets, lender.header_packets)
            _repay(world.whole_packets, lender.whole_packets)


@cold_kernel
def _meet(crew: Crew, thread: int, threads: int) -> bool:
    """Wait for the other threads. False if they will not come."""
    fence()
    crew.shards[thread].meetings += 1
    for other in range(threads):
        while crew.shards[other].meetings < crew.shards[thread].meetings:
            if crew.is_abandoned:
                return False
            _sched_yield()
    fence()
    return True


@EntryPoint
def run_shards(crew: Crew, thread: int, threads: int, hops_so_far: int) -> int:
    """As `run_until`, for every `threads`-th shard. Each thread returns the same time."""
    windows = reached_ps = 0
    while True:
        for index in range(thread, crew.count, threads):
            shard = crew.shards[index]
            _take_in(shard)
            shard.left_ps, shard.right_ps = first_events_ps(shard.nodes)
            shard.stop_ps, shard.switch_hops = shard.world.stop_ps, shard.world.switch_hops
        if thread == 0:
            _level_pools(crew)
        if not _meet(crew, thread, threads):
            return reached_ps
        left_ps, right_ps, stop_ps, hops = NEVER_PS, NEVER_PS, NEVER_PS, 0
        for index in range(crew.count):
            shard = crew.shards[index]
            left_ps, right_ps = min(left_ps, shard.left_ps), min(right_ps, shard.right_ps)
            stop_ps, hops = min(stop_ps, shard.stop_ps), hops + shard.switch_hops
        if is_enough(hops - hops_so_far, windows):
            stop_ps = min(stop_ps, reached_ps)
        if min(left_ps, right_ps) >= stop_ps:
            return stop_ps
        for index in range(thread, crew.count, threads):
            shard = crew.shards[index]
            end_ps = run_window(shard.world, shard.nodes, left_ps, right_ps, stop_ps)
            reached_ps = max(reached_ps, end_ps)
        windows += 1
        if not _meet(crew, thread, threads):
            return reached_ps

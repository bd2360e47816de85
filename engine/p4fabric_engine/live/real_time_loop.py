"""The thread that keeps a network up with the clock. It never takes the GIL."""

from typing import Annotated

from p4fabric_engine.live import linux
from p4fabric_engine.live.linux import PollEntry, TimeSpec
from p4fabric_engine.live.packet_io import PacketSocket, next_frame, receive_frames, send_frames
from p4fabric_engine.native.kernels import EntryPoint, cold_kernel, kernel
from p4fabric_engine.native.layout import U8, Inline, Ref
from p4fabric_engine.native.machine import call
from p4fabric_engine.native.records import Array, Record
from p4fabric_engine.network.agenda import NEVER_PS
from p4fabric_engine.network.event_loop import Nodes, first_event_ps
from p4fabric_engine.network.link import PS_PER_S
from p4fabric_engine.network.world import World

# Going to sleep and waking takes about this long, so a shorter wait is spent spinning.
_LEAST_SLEEP_NS = 5_000
_LONGEST_SLEEP_NS = 10**9
# To be woken for each frame costs both sides more than the frame does. So while frames come
# faster than that, they are left to gather for this long, as a NIC moderates its interrupts.
_GATHERING_NS = 50_000
# What switches may have waiting for Python, as a CPU port's queue has a limit too.
_MAX_OUTPUT_BYTES = 1 << 24
# Python waits while the loop catches up, which one that is too slow for its traffic never does.
_MOST_HOPS_IN_STEPS = 200_000


class RealTime(Record):
    turnstile: Annotated[Array[U8], Inline(linux.MUTEX_BYTES)]
    mutex: Annotated[Array[U8], Inline(linux.MUTEX_BYTES)]
    world: World
    nodes: Nodes
    run_until: int
    socket_count: int
    sockets: Array[Ref[PacketSocket]]
    # These two are polled as one array. To poll each socket would take longer than a pass does.
    any_socket: Annotated[PollEntry, Inline()]  # an epoll of them all
    waking: Annotated[PollEntry, Inline()]  # `wake_loop`
    wake_loop: int
    wake_python: int
    origin_ns: int  # on the monotonic clock
    ps_per_ns: float  # of the network's time, in each real nanosecond
    reached_ps: int
    step_ps: int
    clock: Annotated[TimeSpec, Inline()]
    sleep: Annotated[TimeSpec, Inline()]
    wakings: Annotated[Array[int], Inline()]
    discarded_output_bytes: int
    stopping: bool
    is_flooded: bool


@kernel
def _clock_ns(loop: RealTime, clock: int) -> int:
    linux.clock_gettime(clock, loop.clock.address)
    return loop.clock.seconds * 10**9 + loop.clock.nanoseconds


@kernel
def _now_ps(loop: RealTime) -> int:
    return int((_clock_ns(loop, linux.CLOCK_MONOTONIC) - loop.origin_ns) * loop.ps_per_ns)


@kernel
def _lock(loop: RealTime) -> None:
    """Whoever waits holds the turnstile, so the busy side cannot take the mutex again first."""
    linux.pthread_mutex_lock(loop.turnstile.address)
    linux.pthread_mutex_lock(loop.mutex.address)
    linux.pthread_mutex_unlock(loop.turnstile.address)


@kernel
def _within_a_step(loop: RealTime, since_ps: int) -> int:
    """The present, unless there was a hold-up meanwhile: that is for the next pass."""
    return since_ps + min(_now_ps(loop) - since_ps, loop.step_ps)


@cold_kernel
def _catch_up(loop: RealTime) -> int:
    """Do all that is due. Returns how many real nanoseconds there are until there is more.

    After a hold-up it goes in steps, so that what it sends itself comes back in time. Otherwise
    that would come in one burst, and the hold-up would pass for congestion or for a dead link.
    """
    begun_ps, enough_hops = _now_ps(loop), loop.world.switch_hops + _MOST_HOPS_IN_STEPS
    loop.is_flooded = False
    _receive(loop, begun_ps, False)
    while begun_ps - loop.reached_ps > loop.step_ps and loop.world.switch_hops < enough_hops:
        _receive(loop, loop.reached_ps, True)
        _advance(loop, loop.reached_ps + loop.step_ps)
    _receive(loop, _within_a_step(loop, begun_ps), True)
    # A frame that came a moment ago can cross a switch in this same pass.
    next_ps = _advance(loop, _within_a_step(loop, begun_ps))
    return int(min((next_ps - _now_ps(loop)) / loop.ps_per_ns, _LONGEST_SLEEP_NS))


@cold_kernel
def _receive(loop: RealTime, now_ps: int, echoes: bool) -> None:
    wall_ns = _clock_ns(loop, linux.CLOCK_REALTIME)
    for index in range(loop.socket_count):
        socket = loop.sockets[index]
        if socket.is_echo == echoes:
            before = socket.received
            receive_frames(loop.world, socket, loop.reached_ps, now_ps, wall_ns, loop.ps_per_ns)
            if socket.received > before + 1:
                loop.is_flooded = True


@cold_kernel
def _advance(loop: RealTime, until_ps: int) -> int:
    """Returns the time of the next event."""
    world = loop.world
    waiting_bytes = world.outputs.used
    world.stop_ps = until_ps
    loop.reached_ps = max(loop.reached_ps, call(loop.run_until, world, loop.nodes))
    if waiting_bytes > _MAX_OUTPUT_BYTES:
        loop.discarded_output_bytes += world.outputs.used - waiting_bytes
        world.outputs.used = waiting_bytes
    elif world.outputs.used and not waiting_bytes:
        linux.eventfd_write(loop.wake_python, 1)
    next_ps, now_ps = first_event_ps(loop.nodes), _now_ps(loop)
    for index in range(loop.socket_count):
        next_ps = min(next_ps, send_frames(loop.sockets[index], until_ps, now_ps))
    return next_ps


@kernel
def _sleep(loop: RealTime, wait_ns: int) -> None:
    loop.sleep.nanoseconds = wait_ns - _LEAST_SLEEP_NS
    if loop.is_flooded:
        linux.ppoll(0, 0, loop.sleep.address, 0)
        return
    if linux.ppoll(loop.any_socket.address, 2, loop.sleep.address, 0) <= 0:
        return
    if loop.any_socket.happened and not _has_frames(loop):
        # An interface that went down reports it for ever, until the error is read.
        for index in range(loop.socket_count):
            linux.recv(loop.sockets[index].descriptor, 0, 0, linux.MSG_DONTWAIT)
    if loop.waking.happened:
        linux.eventfd_read(loop.wake_loop, loop.wakings.address)


@kernel
def _has_frames(loop: RealTime) -> bool:
    for index in range(loop.socket_count):
        if next_frame(loop.sockets[index]).status & linux.TP_STATUS_USER:
            return True
    return False


@EntryPoint
def keep_up(loop: RealTime) -> None:
    """Until it is told to stop, or the clock runs out."""
    while not loop.stopping and loop.reached_ps < NEVER_PS - 2 * PS_PER_S:
        _lock(loop)
        gathered_ns = _clock_ns(loop, linux.CLOCK_MONOTONIC) + _GATHERING_NS
        wait_ns = _catch_up(loop)
        if loop.is_flooded:  # they have been gathering during this pass, too
            wait_ns = min(wait_ns, gathered_ns - _clock_ns(loop, linux.CLOCK_MONOTONIC))
        linux.pthread_mutex_unlock(loop.mutex.address)
        if wait_ns > _LEAST_SLEEP_NS:
            _sleep(loop, wait_ns)


@EntryPoint
def pause(loop: RealTime) -> None:
    """Stop the network at the present moment."""
    _lock(loop)
    _catch_up(loop)


@EntryPoint
def resume(loop: RealTime) -> None:
    linux.pthread_mutex_unlock(loop.mutex.address)
    linux.eventfd_write(loop.wake_loop, 1)

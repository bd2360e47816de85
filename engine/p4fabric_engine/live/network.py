"""A network that runs on the real clock, in a thread of its own, between Linux interfaces."""

import asyncio
import ctypes
import math
import os
import select
import threading
import time
from collections.abc import AsyncIterator, Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, asynccontextmanager, contextmanager, suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from p4fabric_engine.hosts.host import Host
from p4fabric_engine.live import linux
from p4fabric_engine.live.interface import Interface
from p4fabric_engine.live.packet_io import PacketSocket
from p4fabric_engine.live.real_time_loop import RealTime, keep_up, pause, resume
from p4fabric_engine.native.layout import Ref
from p4fabric_engine.native.log import Log, drain, new_log
from p4fabric_engine.native.records import Array
from p4fabric_engine.network.agenda import NEVER_PS, REAL_TIME_COARSENESS
from p4fabric_engine.network.capture import FrameRecord
from p4fabric_engine.network.event_loop import run_until
from p4fabric_engine.network.link import PS_PER_NS, PS_PER_S, Port
from p4fabric_engine.network.network import Network
from p4fabric_engine.network.roster import agenda_of
from p4fabric_engine.reordering.buffer import ReorderBuffer
from p4fabric_engine.switch.switch import Switch

# With no link between two nodes, this is how far one may run ahead of the others.
_WINDOW_PS = PS_PER_S // 1000
_CAPTURE_FLUSH_S = 0.2
_INTERFACES_AT_ONCE = 128
_CATCH_UP_STEP_REAL_NS = 1_000_000


@dataclass(frozen=True)
class Line:
    """One direction of a link. By default it is faster than any interface."""

    rate_bps: float = 400e9
    delay_ps: int = 0


class RealTimeNetwork(Network):
    """Join its ports, and then enter `running()`.

    Its clock starts when it is made, and runs `slowdown` times slower than the real one. Every
    time and rate is by that clock.

    While it runs, change switches, ports and traffic only within `paused()`, and only from the
    asyncio loop's thread. The switches' callbacks come on that loop, with the network paused.
    """

    def __init__(
        self,
        switches: Sequence[Switch],
        hosts: Sequence[Host] = (),
        seed: int = 0,
        *,
        keep_lost_frames: bool = False,
        slowdown: float = 1,
        buffers: Sequence[ReorderBuffer] = (),
    ) -> None:
        super().__init__(switches, hosts, seed, _WINDOW_PS, buffers)
        self.interfaces: list[Interface] = []
        self._lost_frames, self._traced_frames = new_log(), new_log()
        if keep_lost_frames:
            self.world.lost_frames = self._lost_frames
        for node in self.nodes:
            agenda_of(node).coarseness = REAL_TIME_COARSENESS
        self._loop = RealTime.allocate(
            world=self.world,
            nodes=self._nodes,
            origin_ns=time.monotonic_ns(),
            ps_per_ns=PS_PER_NS / slowdown,
        )
        # For `capture`: what makes this network's times into times of day.
        self.wall_offset_ns = time.time_ns()
        self._is_running = self._is_paused = False

    @property
    def now_ps(self) -> int:
        if self._is_paused:
            return self._loop.reached_ps
        return int((time.monotonic_ns() - self._loop.origin_ns) * self._loop.ps_per_ns)

    @property
    def discarded_output_bytes(self) -> int:
        """Of packets and digests for the CPU that came faster than Python took them."""
        return self._loop.discarded_output_bytes

    def open(self, name: str, **settings: Any) -> Interface:
        """See `Interface` for the settings. It must be joined to something."""
        self.interfaces.append(Interface(name, **settings))
        return self.interfaces[-1]

    def join(self, port: Port, interface: Interface, outward: Line, inward: Line) -> None:
        """Link a port, of a switch, a host or another interface, to an interface.

        `port` sends on the outward line, and `interface.port` on the inward one: set their
        `loss_probability`, or capture them. A switch queues for the outward line's rate.
        """
        self._lead(port, interface.port, outward.rate_bps, outward.delay_ps)
        self._lead(interface.port, port, inward.rate_bps, inward.delay_ps)

    def trace(self, port: Port) -> None:
        """Keep a record of each frame that the port sends, lost or not."""
        self._tap_of(port).frames = self._traced_frames

    def take_traced_frames(self) -> NDArray[np.void]:
        """Those since the last call, as `FrameRecord`s. Each port's are in order."""
        return self._take_frames(self._traced_frames)

    def take_lost_frames(self) -> NDArray[np.void]:
        """What was dropped since the last call, for any `DropReason`, as `FrameRecord`s."""
        return self._take_frames(self._lost_frames)

    def _take_frames(self, log: Log) -> NDArray[np.void]:
        with self.paused():
            return np.frombuffer(drain(log), FrameRecord.layout().dtype)

    @contextmanager
    def paused(self, *, stop_clock: bool = False) -> Iterator[None]:
        """Afterwards the network catches up with its clock, unless that was stopped too."""
        if self._is_paused or not self._is_running:
            yield
            return
        start_ns = time.monotonic_ns()
        try:
            self._is_paused = True
            pause(self._loop)
            start_ns = time.monotonic_ns()
            yield
        finally:
            if stop_clock:
                self._loop.origin_ns += time.monotonic_ns() - start_ns
            self._is_paused = False
            resume(self._loop)

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        """It runs once: its interfaces are closed at the end, and their counts stay."""
        events = asyncio.get_running_loop()
        with ExitStack() as stack:
            stack.callback(self._on_all_interfaces, Interface.close)
            for name in ("wake_loop", "wake_python"):
                descriptor = os.eventfd(0, os.EFD_NONBLOCK | os.EFD_CLOEXEC)
                stack.callback(os.close, descriptor)
                setattr(self._loop, name, descriptor)
            self._prepare(stack.enter_context(select.epoll()))
            events.add_reader(self._loop.wake_python, self._deliver_all)
            stack.callback(events.remove_reader, self._loop.wake_python)
            stack.callback(self.flush_captures)
            thread = threading.Thread(target=self._keep_up, args=[events], daemon=True)
            self._is_running = True
            thread.start()
            stack.callback(self._stop, thread)
            stack.callback(asyncio.create_task(self._flush_regularly()).cancel)
            yield

    def _on_all_interfaces(self, job: Callable[[Interface], None]) -> None:
        """At once, so that their waits for the kernel's grace period overlap."""
        with ThreadPoolExecutor(_INTERFACES_AT_ONCE) as pool:
            list(pool.map(job, self.interfaces))

    def _prepare(self, sockets: "select.epoll") -> None:
        for interface in self.interfaces:
            if not interface.port.peer:
                raise ValueError(f"the interface {interface.name} is joined to nothing")
        loop, records = self._loop, [interface.record for interface in self.interfaces]
        self._sockets = loop.sockets = Array.allocate(Ref[PacketSocket], len(records))
        self._sockets.values[:] = [record.address for record in records]
        for record in records:
            sockets.register(record.descriptor, select.EPOLLIN)
        loop.any_socket.descriptor, loop.waking.descriptor = sockets.fileno(), loop.wake_loop
        loop.any_socket.events = loop.waking.events = select.POLLIN
        loop.socket_count, loop.run_until = len(records), run_until.address
        has_echoes = any(record.is_echo for record in records)
        loop.step_ps = (
            math.ceil(_CATCH_UP_STEP_REAL_NS * loop.ps_per_ns) if has_echoes else NEVER_PS
        )
        # Compile now, and not while frames wait.
        _ = keep_up.address, pause.address, resume.address
        self._on_all_interfaces(Interface.listen)

    def _keep_up(self, events: asyncio.AbstractEventLoop) -> None:
        # By default Linux lets a sleep overrun by 50 microseconds.
        ctypes.CDLL(None).prctl(linux.PR_SET_TIMERSLACK, ctypes.c_ulong(1))
        keep_up(self._loop)
        if not self._loop.stopping:
            events.call_soon_threadsafe(_end_of_time)

    def _stop(self, thread: threading.Thread) -> None:
        with self.paused():
            self._loop.stopping = True
        thread.join()
        self._is_running = False

    async def _flush_regularly(self) -> None:
        while self._captures:
            await asyncio.sleep(_CAPTURE_FLUSH_S)
            self.flush_captures()

    def _deliver_all(self) -> None:
        with self.paused():
            with suppress(BlockingIOError):
                os.eventfd_read(self._loop.wake_python)
            self._collect_messages(self.world)
            while self._messages:
                self._deliver(self._messages.pop())


def _end_of_time() -> None:
    raise SystemExit(f"The engine's clock ends after {NEVER_PS // (86_400 * PS_PER_S)} days.")

"""What an app is, and what it is given."""

import asyncio
import time
from collections.abc import (
    AsyncIterator,
    Awaitable,
    Callable,
    Coroutine,
    Iterable,
    Mapping,
    Sequence,
)
from contextlib import suppress
from typing import Any, TypeVar

import pyarrow as pa

from p4fabric.acl import AclRule
from p4fabric.clocks.fabric_time import FabricTime
from p4fabric.connection import SwitchUnreachableError
from p4fabric.decoding import Decoder
from p4fabric.probing.agents import Agents
from p4fabric.routing.detours import Detour, Detours
from p4fabric.routing.link_state import LinkState
from p4fabric.switch import Switch
from p4fabric.tables import Recorder
from p4fabric.topology import Port, Topology
from p4fabric.units import format_time, format_time_of_day

T = TypeVar("T")

_BEAT_S = 0.02
_STRAGGLERS_BEATS, _MAJORITYS_BEATS = 10, 100


async def all_but_stragglers(jobs: Iterable[Coroutine[Any, Any, object]]) -> None:
    """Run them side by side, and give up on those that are left once none has lately ended.

    Beats are counted, not timed, so that a hold-up of our own makes no straggler. While most are
    left, it is likelier that all are slow than that all hang, and they get longer.
    """
    pending = {asyncio.create_task(job) for job in jobs}
    half, idle_beats = len(pending) / 2, 0
    try:
        while pending:
            done, pending = await asyncio.wait(pending, timeout=_BEAT_S)
            idle_beats = 0 if [task.result() for task in done] else idle_beats + 1
            if idle_beats >= (_MAJORITYS_BEATS if len(pending) > half else _STRAGGLERS_BEATS):
                break
    finally:
        for task in pending:
            task.cancel()


async def first_of(*conditions: Coroutine[Any, Any, object]) -> bool:
    """Wait for any one of them. Returns whether the first has come about."""
    tasks = [asyncio.create_task(condition) for condition in conditions]
    try:
        done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
        for task in done:
            task.result()  # a crash must not pass for an end
        return tasks[0].done()
    finally:
        for task in tasks:
            task.cancel()


class Fabric:
    """The switches, the time, and the place for results."""

    def __init__(
        self, topology: Topology, switches: Mapping[str, Switch], recorder: Recorder
    ) -> None:
        self.topology = topology
        self.switches = switches
        self.links = LinkState()
        self.detours = Detours()
        self.acl: Sequence[AclRule] = ()  # what every switch was given
        self.time: FabricTime | None = None  # with Sundial
        self.agents: Agents | None = None  # from time 0, if the hosts can be asked to probe
        self.recorder = recorder
        self.decoder = Decoder()  # in real time, whoever makes the controller replaces it
        self.is_adopted = False  # by a daemon, which may run for months
        self.stopping = asyncio.Event()
        self._origin_s = 0.0

    def start_clock(self) -> None:
        self._origin_s = asyncio.get_running_loop().time()

    def now_ns(self) -> int:
        return round((asyncio.get_running_loop().time() - self._origin_s) * 1e9)

    def format_moment(self, time_ns: int) -> str:
        """From the start of a run. A daemon's start means nothing to readers: it tells the time."""
        if not self.is_adopted:
            return format_time(time_ns)
        return format_time_of_day(time.time_ns() - self.now_ns() + time_ns)

    async def on_each_switch(self, job: Callable[[Switch], Awaitable[object]]) -> None:
        """If one job fails, the others are cancelled."""
        tasks = [asyncio.ensure_future(job(switch)) for switch in self.switches.values()]
        try:
            await asyncio.gather(*tasks)
        finally:
            for task in tasks:
                task.cancel()

    async def pause_until(self, time_ns: int) -> bool:
        """False, and at once, if the controller is stopping."""
        with suppress(TimeoutError):
            async with asyncio.timeout_at(self._origin_s + time_ns / 1e9):
                await self.stopping.wait()
        return not self.stopping.is_set()

    async def wait_for(self, condition: Coroutine[Any, Any, object]) -> bool:
        """False if the controller began to stop before the condition came about."""
        return await first_of(condition, self.stopping.wait())

    async def obstacles_after(
        self, down: frozenset[Port]
    ) -> AsyncIterator[tuple[frozenset[Port], tuple[Detour, ...]]]:
        """The links that are down and the detours, whenever either has changed, for ever."""
        detours: tuple[Detour, ...] = ()
        while True:
            await first_of(self.links.differs_from(down), self.detours.differs_from(detours))
            down, detours = self.links.down, self.detours.in_force
            yield down, detours

    async def insist(self, switch: Switch, call: Callable[[], Awaitable[T]]) -> T:
        """Repeat a call whenever its switch is back. It fails only if the controller stops."""
        while True:
            try:
                return await call()
            except SwitchUnreachableError:
                if not await self.wait_for(switch.reachable.wait()):
                    raise

    def mark_gap(
        self, table: str, place: str, since_ns: int, reason: str, packets: int | None = None
    ) -> None:
        self.recorder.add(
            "gaps",
            time_ns=since_ns,
            until_ns=self.now_ns(),
            table_name=table,
            place=place,
            reason=reason,
            packets=packets,
        )


class App:
    """One feature's share of the controller. Override what the feature needs."""

    # The tables that it fills, beyond those that every run has.
    tables: Mapping[str, pa.Schema] = {}

    async def install(self, fabric: Fabric) -> None:
        """Declare what must be there before any traffic.

        A daemon calls this before it has reached the switches, so it should read nothing.
        """

    async def serve(self, fabric: Fabric) -> None:
        """Keep the fabric working, from time 0 until this is cancelled."""

    async def collect(self, fabric: Fabric) -> None:
        """Fill tables from time 0. Once `fabric.stopping` is set, take the rest and return."""

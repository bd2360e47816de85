"""Sundial's controller. It plans again after switches have recovered by themselves."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import asdict

import pyarrow as pa

from p4fabric.app import App, Fabric, all_but_stragglers, first_of
from p4fabric.apps.sundial.post import Post
from p4fabric.apps.sundial.troubles import Troubles
from p4fabric.clocks.choice import choose_root, main_part
from p4fabric.clocks.fabric_time import FabricTime
from p4fabric.clocks.reading import Mode, Reading
from p4fabric.clocks.roles import Layout, lay_out, plan_behind
from p4fabric.clocks.timing import INTERVALS_PER_MEASUREMENT, choose_timing
from p4fabric.connection import SwitchUnreachableError
from p4fabric.features.sundial import SundialSettings
from p4fabric.planner import plan_clocks
from p4fabric.planner.plan import Plan
from p4fabric.switch import Switch
from p4fabric.topology import Port

_INTEGER, _TEXT = pa.int64(), pa.string()
CLOCKS = pa.schema(
    {
        "time_ns": _INTEGER,
        "node": _TEXT,
        "root": _TEXT,
        "bound_ns": _INTEGER,
        "true_offset_ns": _INTEGER,
        "mode": _TEXT,
    }
)
_PLANS = pa.schema(
    {
        "time_ns": _INTEGER,
        "node": _TEXT,
        "parent": _TEXT,
        "backup_parent": _TEXT,
        "depth": _INTEGER,
        "backup_depth": _INTEGER,
    }
)

_POLL_LATENCIES = 200
_ROOT_WAIT_INTERVALS = 50
_LEAST_DAEMON_POLL_NS = 10**9

Readings = Mapping[str, Reading]


class Sundial(App):
    tables = {"clocks": CLOCKS, "clock_plans": _PLANS}  # noqa: RUF012

    def __init__(self, settings: SundialSettings) -> None:
        self._settings = settings
        self._plan: Plan | None = None
        self._layout: Layout | None = None
        self._planned_for: object = None
        self._planned_down: frozenset[Port] = frozenset()
        self._unbounded_ns: dict[str, int] = {}  # since when
        self._read_ns: dict[str, int] = {}  # when last

    async def install(self, fabric: Fabric) -> None:
        topology, switches = fabric.topology, fabric.switches
        target = max(
            (switch.capabilities for switch in switches.values()),
            key=lambda each: each.timestamp_error_ns,
        )
        self._fabric, self._timing = fabric, choose_timing(self._settings, topology, target)
        self._time = fabric.time = FabricTime(topology, switches, fabric.now_ns)
        self._posts = posts = {
            name: Post(switches[name], number, topology, self._timing)
            for number, name in enumerate(topology.switches)
        }
        self._troubles = Troubles(fabric, posts)
        if fabric.is_adopted:
            await all_but_stragglers(post.inherit() for post in posts.values())
            roles = {name: post.role for name, post in posts.items() if post.role}
            self._plan = plan_behind(roles, topology)
        # A link's delay can be measured only once both its ends answer.
        await asyncio.gather(*(post.switch_on() for post in posts.values()))
        if self._plan:
            await posts[self._plan.root].resume_as_root()
        else:
            await asyncio.gather(*(post.start_ticks() for post in posts.values()))
        if not fabric.is_adopted:
            await self._bring_into_step()

    async def _bring_into_step(self) -> None:
        """A switch needs two messages to trust its clock, and a host one more."""
        for _ in range(INTERVALS_PER_MEASUREMENT):
            readings = await self._time.read_all()
            await self._replan(readings, time_ns=0)
            await asyncio.sleep(2 * self._timing.interval_ns / 1e9)
            if all(name in readings and readings[name].bound is not None for name in self._posts):
                break

    async def serve(self, fabric: Fabric) -> None:
        self._time.begin()
        if self._plan and not self._layout:
            await self._resume_ticks(fabric, fabric.switches[self._plan.root])
        period_ns = _POLL_LATENCIES * self._time.latency_ns
        period_ns = max(period_ns, _LEAST_DAEMON_POLL_NS * fabric.is_adopted)
        while True:
            down, began_ns = fabric.links.down, fabric.now_ns()
            if self._is_amiss(await self._poll()):
                # A switch turns to its backup well before the heartbeats show why.
                await asyncio.sleep((began_ns + fabric.links.detection_ns - fabric.now_ns()) / 1e9)
                down = await self._review()
            for post in self._posts.values():
                post.forget_news()
            news = (post.news.get() for post in self._posts.values())
            await first_of(asyncio.sleep(period_ns / 1e9), fabric.links.differs_from(down), *news)

    async def _resume_ticks(self, fabric: Fabric, root: Switch) -> None:
        """Ticks may have stopped with the last controller. A switch that looked at its timer
        before the root had spoken again would take the root for dead.
        """
        interval_s = self._timing.interval_ns / 1e9
        await first_of(root.reachable.wait(), asyncio.sleep(_ROOT_WAIT_INTERVALS * interval_s))
        await asyncio.sleep(2 * interval_s)
        await _on_each(self._posts, lambda name: self._posts[name].start_ticks())

    async def collect(self, fabric: Fabric) -> None:
        await fabric.stopping.wait()
        for name in sorted(self._posts.keys() - await self._poll()):
            fabric.mark_gap("clocks", name, self._read_ns.get(name, 0), "unreachable")
        for name, since_ns in self._unbounded_ns.items():
            fabric.mark_gap("clocks", name, since_ns, "no_bound")

    async def _poll(self) -> Readings:
        fabric, readings = self._fabric, await self._time.read_all()
        self._read_ns |= dict.fromkeys(readings, fabric.now_ns())
        for name, reading in readings.items():
            if reading.bound is None:
                self._unbounded_ns.setdefault(name, fabric.now_ns())
                continue
            if name in self._unbounded_ns:
                fabric.mark_gap("clocks", name, self._unbounded_ns.pop(name), "no_bound")
        bounded = {name: each for name, each in readings.items() if each.bound is not None}
        columns = (
            [max(0, self._time.table_time_ns(each.time)) for each in bounded.values()],
            [*bounded],
            [each.root for each in bounded.values()],
            [*map(self._time.take_peak_ns, bounded)],
            [None] * len(bounded),
            [each.mode.name.lower() for each in bounded.values()],
        )
        fabric.recorder.extend("clocks", dict(zip(CLOCKS.names, columns, strict=True)))
        return readings

    def _is_amiss(self, readings: Readings) -> bool:
        if not self._layout:
            return True
        if any(each.mode not in self._posts[name].expected for name, each in readings.items()):
            return True
        return self._settings.replan and bool(
            self._troubles.trial
            or self._time.restarted & {*readings}
            or self._planned_down != self._fabric.links.down | self._troubles.bad_links
            or any(
                not self._posts[name].has(self._layout.roles[name], reading)
                for name, reading in readings.items()
            )
        )

    async def _review(self) -> frozenset[Port]:
        """Returns the links that it took to be down."""
        readings, down = await self._poll(), self._fabric.links.down
        self._troubles.judge_clocks(readings)
        self._troubles.judge_roots(readings, self._choose(readings, down)[1])
        if self._settings.replan or not self._layout:
            self._troubles.judge_links(readings)
            await self._replan(readings, self._fabric.now_ns())
        else:
            await _on_each(readings, lambda name: self._posts[name].expect([readings[name].mode]))
        return down

    def _choose(
        self, readings: Readings, down: frozenset[Port]
    ) -> tuple[frozenset[str], str | None]:
        part = main_part(self._fabric.topology, down, self._troubles.trial, readings)
        root = choose_root(part, readings, self._plan.root if self._plan else None)
        return part, root or (self._settings.root if self._settings.root in part else None)

    async def _replan(self, readings: Readings, time_ns: int) -> None:
        topology, trial = self._fabric.topology, frozenset(self._troubles.trial)
        down = self._fabric.links.down
        part, root = self._choose(readings, down)
        if part.isdisjoint(readings):
            return
        self._planned_down = down | self._troubles.bad_links
        if main_part(topology, self._planned_down, trial, readings) == part:
            down = self._planned_down
        if not self._layout or (part, root, down, trial) != self._planned_for:
            plan = plan_clocks(topology, down, {*topology.switches} - part, self._plan, root)
            self._record_changes(plan, time_ns)
            self._plan, self._planned_for = plan, (part, plan.root, down, trial)
            self._layout = lay_out(plan, topology, self._timing, down, trial)
        await self._write(self._layout, readings)

    def _record_changes(self, plan: Plan, time_ns: int) -> None:
        before = self._plan.nodes if self._plan else {}
        for name, node in plan.nodes.items():
            if node != before.get(name):
                self._fabric.recorder.add("clock_plans", time_ns=time_ns, node=name, **asdict(node))

    async def _write(self, layout: Layout, readings: Readings) -> None:
        """Each switch moves after its new parent, which by then leads to the root: so no loop."""
        posts, restarted = self._posts, self._time.restarted
        roles, children = layout.roles, layout.children
        moving = {
            name
            for name, reading in readings.items()
            if name in restarted or not posts[name].has(roles[name], reading)
        }

        async def assign(name: str) -> None:
            await posts[name].assign(roles[name], readings[name], has_restarted=name in restarted)
            restarted.discard(name)

        async def tidy(name: str) -> None:
            await posts[name].tidy(roles[name], children[name])
            # A trial is looked at only with each poll.
            failing = {Mode.BACKUP, Mode.EVICTED} if name in self._troubles.trial else set()
            await posts[name].expect(roles[name].usual_modes | failing)

        await _on_each(readings, lambda name: posts[name].prepare(roles[name], children[name]))
        for level in layout.levels:
            await _on_each(filter(moving.__contains__, level), assign)
        await _on_each(readings, tidy)


async def _on_each(names: Iterable[str], job: Callable[[str], Awaitable[None]]) -> None:
    """A switch that does not answer is put right by a later review."""

    async def attempt(name: str) -> None:
        with suppress(SwitchUnreachableError):
            await job(name)

    await asyncio.gather(*map(attempt, names))

"""What one switch has been told of its part in Sundial, and the writes that change it."""

from collections.abc import Collection
from contextlib import suppress
from functools import lru_cache, partial

from p4fabric.clocks.reading import Mode, Reading, root_id
from p4fabric.clocks.roles import Role
from p4fabric.clocks.timing import AGE_UNIT_TICKS, INTERVALS_PER_MEASUREMENT, Timing
from p4fabric.commands import Op, Target, decode_reply, encode_command
from p4fabric.connection import SwitchUnreachableError
from p4fabric.entries import EntrySet, Range, default_entry, entry
from p4fabric.p4runtime import PacketIn
from p4fabric.switch import Switch
from p4fabric.topology import Topology

_GROUP = 1  # as in p4src/sundial/types.p4
_NEWS_TOKEN = 0xC10C_0000


def _is_news(packet: PacketIn) -> bool:
    reply = decode_reply(packet.frame)
    return reply is not None and reply.token == _NEWS_TOKEN


@lru_cache(4)
def _drift_entries(timing: Timing) -> EntrySet:
    entries, low = [], 0
    for index, (end, ticks) in enumerate(timing.drift_steps):
        ages = {"age": Range(low, end // AGE_UNIT_TICKS - 1)}
        # The young ages are the common ones, and a software switch tries high priorities first.
        priority = len(timing.drift_steps) - index
        entries.append(entry("drift.steps", ages, "at_most", priority=priority, ticks=ticks))
        low = end // AGE_UNIT_TICKS
    return EntrySet(entries)


class Post:
    """`news` gets a packet every interval while the switch is in a mode that was not expected."""

    def __init__(self, switch: Switch, number: int, topology: Topology, timing: Timing) -> None:
        self._switch, self._number, self._timing = switch, number, timing
        self._ports = topology.ports[switch.name]
        self._to_switches = [
            n for n, p in self._ports.items() if p.peer not in topology.host_by_name
        ]
        self.news = switch.subscribe_packets(_is_news)
        self.role: Role | None = None
        self._generation = self._own_root = 0
        # None stands for whatever an earlier controller left.
        self._children: frozenset[int] | None = None
        self._ticks_finely: bool | None = None
        self.expected: Collection[Mode] = ()

    async def inherit(self) -> None:
        """Leave a switch the role that it has, so that its clock stays in step."""
        if held := await self._switch.inherited_default("sundial.plan"):
            await self._switch.set_default(default_entry("sundial.plan", "assign", **held))
            self._generation, self._own_root = held.pop("generation"), held.pop("own_root")
            self.role = Role(**held)

    async def switch_on(self) -> None:
        await self._switch.install("sundial drift", _drift_entries(self._timing))
        await self._switch.set_default(default_entry("sundial.mode", "on"))
        await self.expect(self.role.usual_modes if self.role else [Mode.PRIMARY])

    async def resume_as_root(self) -> None:
        await self._tick_finely(True)

    async def start_ticks(self) -> None:
        interval_ns = self._timing.interval_ns
        check = encode_command(Op.CLOCK_CHECK, Target.NONE, 0, _NEWS_TOKEN)
        requests = [encode_command(Op.DELAY_TICK, Target.NONE, n) for n in self._to_switches]
        with suppress(SwitchUnreachableError):  # so that both are kept for its return
            await self._generate("link delays", requests, INTERVALS_PER_MEASUREMENT * interval_ns)
        await self._generate("clock checks", [check], interval_ns)

    def forget_news(self) -> None:
        """What is still news comes again."""
        while not self.news.empty():
            self.news.get_nowait()

    def has(self, role: Role, reading: Reading) -> bool:
        """Whether it was given that role, and has not turned from it."""
        has_role = (self.role, self._generation) == (role, reading.generation)
        return has_role and reading.mode in role.usual_modes

    async def assign(self, role: Role, reading: Reading, *, has_restarted: bool) -> None:
        if reading.mode != Mode.ROOT or has_restarted or not self._own_root:
            self._own_root = root_id(self._number, reading.time)
        self._generation = (self._generation if self.role else reading.generation) % 255 + 1
        self.role = role
        params = {"generation": self._generation, "own_root": self._own_root, **role._asdict()}
        await self._switch.set_default(default_entry("sundial.plan", "assign", **params))

    async def prepare(self, role: Role, children: frozenset[int]) -> None:
        """Serve both plans, while the switches move from one to the other."""
        former = self._children
        if former is None:
            former = frozenset(self._ports if self.role else ())
        await self._send_to(children | former)
        if role.may_be_root:
            await self._tick_finely(True)

    async def tidy(self, role: Role, children: frozenset[int]) -> None:
        await self._send_to(children)
        await self._tick_finely(role.may_be_root)

    async def expect(self, modes: Collection[Mode]) -> None:
        if {*modes} != self.expected:
            self.expected = ()
            known = [entry("sundial.known", {"mode": mode}) for mode in modes]
            await self._switch.install("sundial modes", known)
            self.expected = {*modes}

    async def _send_to(self, children: frozenset[int]) -> None:
        if children != self._children:
            self._children = None
            await self._switch.set_multicast_group(_GROUP, sorted(children))
            self._children = children

    async def _tick_finely(self, wanted: bool) -> None:
        if wanted != self._ticks_finely:
            self._ticks_finely = None
            ticks = [encode_command(Op.CLOCK_TICK, Target.NONE, 0)] * wanted
            await self._generate("root ticks", ticks, self._timing.root_tick_ns)
            self._ticks_finely = wanted

    async def _generate(self, stream: str, packets: list[bytes], period_ns: int) -> None:
        generate = partial(self._switch.driver.generate, packets, period_ns, stream)
        await self._switch.keep(stream, generate)

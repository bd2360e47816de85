"""The time that Sundial gives every switch, and how far each switch's reading of it can be off."""

import asyncio
from collections import defaultdict, deque
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from typing import NamedTuple

from p4fabric.clocks.reading import ANSWER_BYTES, Reading, decode_reading, ticks_between
from p4fabric.commands import Op, Target
from p4fabric.connection import SwitchUnreachableError
from p4fabric.switch import Switch
from p4fabric.topology import Topology

_SPANS_KEPT = 1024
_PATIENCE_LATENCIES = 20
_PROMPT_LATENCIES = 4
_LEAST_SLIP_NS = 1_000_000


class UnsynchronizedError(Exception):
    """The switch has no bound: it has not heard a root, or doubts its own clock."""


class TimeInterval(NamedTuple):
    """The clock of `root` read something from `earliest_ns` to `latest_ns`."""

    earliest_ns: int
    latest_ns: int
    root: str


class _Span(NamedTuple):
    """Between two readings, a switch followed one root with a bound of at most `peak`."""

    since: int
    until: int
    peak: int
    root: str | None


class FabricTime:
    """In tables it counts from time 0, and is set again if it slips from the controller's."""

    def __init__(
        self, topology: Topology, switches: Mapping[str, Switch], now_ns: Callable[[], int]
    ) -> None:
        self._topology, self._switches, self._now_ns = topology, switches, now_ns
        targets = [switch.capabilities for switch in switches.values()]
        self.tick_ns = targets[0].clock_tick_ns
        self.latency_ns = max(target.control_latency_ns for target in targets)
        self.restarted: set[str] = set()  # whoever deals with that takes the name out
        self._last: dict[str, Reading] = {}
        self._asked_ns: dict[str, int] = {}
        self._spans = defaultdict[str, deque[_Span]](lambda: deque(maxlen=_SPANS_KEPT))
        self._peaks: dict[str, int] = {}
        self.anchor: tuple[int, int] | None = None  # one moment, in ticks and in table time

    async def now(self, switch: str) -> TimeInterval:
        """The fabric's time when that switch answers, which is between the call and its return."""
        reading = await self.read(switch)
        if reading.bound is None or reading.root is None:
            raise UnsynchronizedError(f"{switch} is not synchronized")
        # The reading itself is rounded down.
        ends = reading.time - reading.bound, reading.time + reading.bound + 1
        return TimeInterval(int(ends[0] * self.tick_ns), int(ends[1] * self.tick_ns), reading.root)

    async def read(self, name: str) -> Reading:
        switch, asked_ns = self._switches[name], self._now_ns()
        (reply,) = await switch.command(Op.READ, Target.CLOCK, [0], ANSWER_BYTES)
        try:
            reading = decode_reading(reply.data, name, self._topology)
        except ValueError:
            switch.counts["malformed_packets"] += 1
            raise SwitchUnreachableError(f"{name} gave no reading of its clock") from None
        self._asked_ns[name] = asked_ns
        self._note_span(name, reading)
        if reading.bound is not None:
            self._peaks[name] = max(self._peaks.get(name, 0), reading.peak or reading.bound)
            self._check_anchor(reading.time, asked_ns)
        return reading

    async def read_all(self) -> dict[str, Reading]:
        """Of the switches that answer soon, in the topology's order."""

        async def read(name: str) -> Reading | None:
            with suppress(SwitchUnreachableError, TimeoutError):
                async with asyncio.timeout(_PATIENCE_LATENCIES * self.latency_ns / 1e9):
                    return await self.read(name)
            return None

        readings = await asyncio.gather(*map(read, self._switches))
        return {name: each for name, each in zip(self._switches, readings, strict=True) if each}

    def begin(self) -> None:
        """The controller's time 0 is now."""
        self.anchor = None
        self._asked_ns.clear()
        self._peaks.clear()

    def take_peak_ns(self, name: str) -> int:
        """The greatest bound that the switch has told of since the last call."""
        return round(self._peaks.pop(name, 0) * self.tick_ns)

    def table_time_ns(self, ticks: int) -> int:
        """Some switch must have given a reading with a bound."""
        assert self.anchor
        return self.anchor[1] + round(ticks_between(self.anchor[0], ticks) * self.tick_ns)

    def was_read_after(self, names: Collection[str], time_ns: int) -> bool:
        return all(self._asked_ns.get(name, -1) >= time_ns for name in names)

    def error_ns(self, names: Collection[str], first_ns: int, last_ns: int) -> int | None:
        """The sum of these switches' greatest bounds, from one table time to another.

        It is None unless they are known to have followed one root all that while.
        """
        total, roots = 0, set()
        for name in names:
            spans = self._spans_over(name, first_ns, last_ns)
            if not spans:
                return None
            total += max(span.peak for span in spans)
            roots |= {span.root for span in spans}
        return round(total * self.tick_ns) if len(roots) == 1 else None

    def _spans_over(self, name: str, first_ns: int, last_ns: int) -> list[_Span]:
        """Empty unless they leave no hole."""
        spans: list[_Span] = []
        for span in reversed(self._spans[name] if self.anchor else ()):
            since_ns, until_ns = map(self.table_time_ns, span[:2])
            if since_ns > last_ns:
                continue
            if span.until != spans[-1].since if spans else until_ns < last_ns:
                break
            spans.append(span)
            if since_ns <= first_ns:
                return spans
        return []

    def _note_span(self, name: str, reading: Reading) -> None:
        last, self._last[name] = self._last.get(name), reading
        if last and reading.serial <= last.serial:
            self.restarted.add(name)
        is_next = last and (last.serial + 1, last.root) == (reading.serial, reading.root)
        if last and is_next and reading.peak is not None:
            self._spans[name].append(_Span(last.time, reading.time, reading.peak, reading.root))

    def _check_anchor(self, ticks: int, asked_ns: int) -> None:
        now_ns, prompt_ns = self._now_ns(), _PROMPT_LATENCIES * self.latency_ns
        midpoint_ns = now_ns - min(now_ns - asked_ns, prompt_ns) // 2
        if not self.anchor or (
            now_ns - asked_ns <= prompt_ns
            and abs(self.table_time_ns(ticks) - midpoint_ns) > _LEAST_SLIP_NS + 2 * prompt_ns
        ):
            self.anchor = ticks, midpoint_ns

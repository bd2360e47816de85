"""One-way delays, from entering a packet's first switch to entering its last, in fabric time."""

from collections import deque
from collections.abc import Iterator
from typing import NamedTuple

from p4fabric.app import Fabric
from p4fabric.clocks.fabric_time import FabricTime
from p4fabric.clocks.reading import ticks_between

_PATIENCE_NS = 3 * 10**9


class _Delay(NamedTuple):
    reported_ns: int
    time_ns: int
    packet: tuple[object, ...]
    ends: tuple[str, str]
    delay_ns: int


class Delays:
    """A row waits until both switches have told how great their bounds were at its time."""

    def __init__(self, fabric: Fabric, time: FabricTime) -> None:
        self._fabric, self._time = fabric, time
        self._waiting = deque[_Delay]()

    def add(
        self,
        time_ns: int,
        packet: tuple[object, ...],
        ends: tuple[str, str],
        first_ticks: int | None,
        last_ticks: int | None,
    ) -> None:
        if first_ticks is not None and last_ticks is not None and ends[0] in self._fabric.switches:
            delay_ns = round(ticks_between(first_ticks, last_ticks) * self._time.tick_ns)
            self._waiting.append(_Delay(self._fabric.now_ns(), time_ns, packet, ends, delay_ns))

    def take_ready(self, *, is_last: bool) -> Iterator[tuple[object, ...]]:
        while self._waiting:
            reported_ns, time_ns, packet, ends, delay_ns = self._waiting[0]
            is_stale = self._fabric.now_ns() > reported_ns + _PATIENCE_NS
            if not (is_last or is_stale or self._time.was_read_after(ends, reported_ns)):
                return
            self._waiting.popleft()
            error_ns = self._time.error_ns(ends, *sorted((time_ns - delay_ns, time_ns)))
            if error_ns is not None:
                error_ns += round(2 * self._time.tick_ns)  # each timestamp is rounded down
            yield time_ns, *packet, *ends, delay_ns, error_ns

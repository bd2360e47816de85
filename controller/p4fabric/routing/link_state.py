"""Which links are down, and when they were."""

import asyncio
import math

from p4fabric.topology import Port

_SILENCES_KEPT = 64  # for each direction


class LinkState:
    """A direction is silent while its far end hears no heartbeats. Then the link is down."""

    def __init__(self) -> None:
        self.detection_ns = 0  # the longest that a failure can take to show here
        self.down: frozenset[Port] = frozenset()  # both directions of each link
        self._silences: dict[Port, list[tuple[float, float]]] = {}
        self._silent: set[Port] = set()
        self._changed = asyncio.Event()

    def report(self, direction: Port, silent: bool, now_ns: int) -> None:
        if silent == (direction in self._silent):
            return
        silences = self._silences.setdefault(direction, [])
        if silent:
            self._silent.add(direction)
            silences.append((now_ns - self.detection_ns, math.inf))
            del silences[:-_SILENCES_KEPT]
        else:
            self._silent.remove(direction)
            silences[-1] = (silences[-1][0], now_ns)
        self.down = frozenset(end for port in self._silent for end in (port, port.reverse()))
        self._changed.set()
        self._changed = asyncio.Event()

    def silences(self, direction: Port) -> list[tuple[float, float]]:
        """Spans of time, in ns, that cover all those in which this direction was found dead."""
        return self._silences.get(direction, [])

    async def differs_from(self, down: frozenset[Port]) -> None:
        while self.down == down:
            await self._changed.wait()

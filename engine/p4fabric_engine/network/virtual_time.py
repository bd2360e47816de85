"""An asyncio loop whose clock is the network's: to sleep is to let the network run."""

import asyncio
import itertools
import selectors
from collections.abc import Callable
from contextvars import Context
from typing import TypeVarTuple

from p4fabric_engine.network.link import PS_PER_S
from p4fabric_engine.network.network import Network

Arguments = TypeVarTuple("Arguments")


class _AdvancingSelector(selectors.SelectSelector):
    def __init__(self, network: Network) -> None:
        super().__init__()
        self._network = network

    def select(self, timeout: float | None = None) -> list[tuple[selectors.SelectorKey, int]]:
        """Where a real loop would wait for I/O. Only a message from a switch ends it early."""
        if timeout != 0:
            wait_ps = PS_PER_S if timeout is None else max(1, round(timeout * PS_PER_S))
            self._network.advance(self._network.now_ps + wait_ps)
        return []


class _Moment(float):
    """A time that also knows which of two equal ones was asked for first."""

    order = 0

    def __lt__(self, other: float) -> bool:
        if self == other and isinstance(other, _Moment):
            return self.order < other.order
        return super().__lt__(other)


class VirtualTimeLoop(asyncio.SelectorEventLoop):
    """Timers fire on their picosecond, and in the order they were set.

    asyncio's own would fire up to a nanosecond early, and ties in an order that depends on what
    else is waiting, so that merely watching a run would change it.
    """

    def __init__(self, network: Network) -> None:
        super().__init__(_AdvancingSelector(network))
        self._network = network
        self._clock_resolution = 0.75 / PS_PER_S
        self._timers_set = itertools.count()

    def time(self) -> float:
        return self._network.now_ps / PS_PER_S

    def call_at(
        self,
        when: float,
        callback: Callable[[*Arguments], object],
        *args: *Arguments,
        context: Context | None = None,
    ) -> asyncio.TimerHandle:
        moment = _Moment(round(when * PS_PER_S) / PS_PER_S)
        moment.order = next(self._timers_set)
        return super().call_at(moment, callback, *args, context=context)

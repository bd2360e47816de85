"""An asyncio loop on the clock of a network in real time, however much that is slowed."""

import asyncio
import selectors

from p4fabric_engine.network.link import PS_PER_S
from p4fabric_engine.network.network import Network

_LONGEST_WAIT_REAL_S = 3600.0


class _SlowedSelector(selectors.DefaultSelector):
    def __init__(self, slowdown: float) -> None:
        super().__init__()
        self._slowdown = slowdown

    def select(self, timeout: float | None = None) -> list[tuple[selectors.SelectorKey, int]]:
        return super().select(timeout and min(timeout * self._slowdown, _LONGEST_WAIT_REAL_S))


class SlowedLoop(asyncio.SelectorEventLoop):
    def __init__(self, network: Network, slowdown: float) -> None:
        super().__init__(_SlowedSelector(slowdown))
        self._network = network

    def time(self) -> float:
        return self._network.now_ps / PS_PER_S

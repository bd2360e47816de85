"""An asyncio loop whose clock is the network's: to sleep is to let the network run."""

import asyncio
import selectors

from p4fabric_engine.network.link import PS_PER_S
from p4fabric_engine.network.network import Network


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


class VirtualTimeLoop(asyncio.SelectorEventLoop):
    def __init__(self, network: Network) -> None:
        super().__init__(_AdvancingSelector(network))
        self._network = network

    def time(self) -> float:
        return self._network.now_ps / PS_PER_S

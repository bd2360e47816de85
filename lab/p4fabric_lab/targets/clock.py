"""An experiment's time, which starts once the fabric is programmed."""

import asyncio
from collections.abc import Callable

from p4fabric_engine.network.link import PS_PER_NS, PS_PER_S
from p4fabric_engine.network.network import Network


class Clock:
    def __init__(self, network: Network) -> None:
        self._network = network
        self.origin_ps = network.now_ps

    @property
    def now_ns(self) -> int:
        return (self._network.now_ps - self.origin_ps) // PS_PER_NS

    def call_at(self, time_ns: int, callback: Callable[[], None]) -> asyncio.TimerHandle:
        when_s = (self.origin_ps + time_ns * PS_PER_NS) / PS_PER_S
        return asyncio.get_running_loop().call_at(when_s, callback)

    async def sleep_until(self, time_ns: int) -> None:
        reached = asyncio.Event()
        self.call_at(time_ns, reached.set)
        await reached.wait()

"""The driver of an engine switch's traffic manager, in virtual and in real time."""

from collections.abc import Awaitable, Callable, Mapping
from typing import Any

from p4fabric.connection import QueueAbilities, QueueLayout
from p4fabric_engine.network.network import Network
from p4fabric_engine.switch.port_scheduler import QUEUES_PER_PORT
from p4fabric_engine.switch.queue_setup import QueueSetup
from p4fabric_engine.switch.switch import Switch


class EngineQueues:
    """`QueueControl` and `QueueShaping`. `call` carries a request to the switch and back."""

    abilities = QueueAbilities(
        priorities=QUEUES_PER_PORT, obeys_data_plane=True, precedes_egress=True
    )

    def __init__(
        self, network: Network, switch: Switch, call: Callable[[Callable[[], Any]], Awaitable[Any]]
    ) -> None:
        self._network, self._switch, self._call = network, switch, call
        self._setup = QueueSetup(switch)
        self._layout = QueueLayout()

    async def arrange(self, layout: QueueLayout) -> None:
        ring = [queue for group in layout.groups for queue in group]
        levels = [*([q] for q in layout.above), ring, *([q] for q in layout.below)]

        def arrange() -> None:
            for port in self._switch.ports.keys() - {self._switch.settings.cpu_port}:
                self._setup.arrange(port, [level for level in levels if level])
                self._setup.resume(port, self._network.now_ps)

        await self._call(arrange)
        self._layout = layout

    async def lead_with(self, port: int, group: int) -> None:
        await self._call(lambda: self._setup.rotate(port, self._layout.groups[group][0]))

    async def share(self, port: int, quanta_bytes: Mapping[int, int]) -> None:
        above = [[q] for q in range(QUEUES_PER_PORT - 1, max(quanta_bytes), -1)]
        await self._call(lambda: self._setup.arrange(port, [*above, quanta_bytes]))

    async def shape(self, port: int, queue: int, rate_bps: int | None, burst_bytes: int) -> None:
        await self._call(
            lambda: self._setup.shape(port, queue, rate_bps, burst_bytes, self._network.now_ps)
        )

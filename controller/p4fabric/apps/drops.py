"""Reads the counters of packets that the program dropped on purpose."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from contextlib import suppress
from enum import IntEnum

from p4fabric.app import App, Fabric
from p4fabric.connection import SwitchUnreachableError
from p4fabric.switch import Switch

DROP_COUNTER = "drops.packets"
_PERIOD_NS = 10**10


class DropReason(IntEnum):
    """As in p4src/headers.p4."""

    MALFORMED = 1
    UNSUPPORTED = 2
    FOREIGN_HEADER = 3
    ACL = 4
    TTL_EXPIRED = 5
    NO_ROUTE = 6
    ARP_IGNORED = 7
    ACL_UNINTENDED = 8


class CounterReader(App, ABC):
    """A run reads a counter at its end. A daemon keeps showing each switch's own totals."""

    def __init__(self, table: str, counter: str, names: Mapping[int, str]) -> None:
        self._table, self._counter, self._names = table, counter, names

    @abstractmethod
    def record(self, fabric: Fabric, switch: str, name: str, count: int) -> None:
        """For each cell that is not 0."""

    async def collect(self, fabric: Fabric) -> None:
        async def read(switch: Switch) -> None:
            counts = await switch.read_counter(self._counter, self._names)
            for index, name in self._names.items():
                if counts[index]:
                    self.record(fabric, switch.name, name, counts[index])

        async def collect(switch: Switch) -> None:
            while fabric.is_adopted and await fabric.pause_until(fabric.now_ns() + _PERIOD_NS):
                with suppress(SwitchUnreachableError):
                    await read(switch)
            await fabric.stopping.wait()
            try:
                await read(switch)
            except SwitchUnreachableError:
                fabric.mark_gap(self._table, switch.name, 0, "unreachable")
            else:
                if switch.lapses and not fabric.is_adopted:
                    fabric.mark_gap(self._table, switch.name, 0, "restart")

        await fabric.on_each_switch(collect)


class Drops(CounterReader):
    def __init__(
        self, counter: str = DROP_COUNTER, reasons: Mapping[int, str] | None = None
    ) -> None:
        names = reasons or {reason: reason.name.lower() for reason in DropReason}
        super().__init__("drops", counter, names)

    def record(self, fabric: Fabric, switch: str, name: str, count: int) -> None:
        fabric.recorder.revise("drops", (switch, name), switch=switch, reason=name, packets=count)

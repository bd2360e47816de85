"""Reads the counters of packets that the program dropped on purpose."""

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


class Drops(App):
    """A run reads them at its end. A daemon keeps showing each switch's own totals."""

    def __init__(
        self, counter: str = DROP_COUNTER, reasons: Mapping[int, str] | None = None
    ) -> None:
        self._counter = counter
        self._reasons = reasons or {reason: reason.name.lower() for reason in DropReason}

    async def collect(self, fabric: Fabric) -> None:
        async def read(switch: Switch) -> None:
            counts = await switch.read_counter(self._counter, self._reasons)
            for index, reason in self._reasons.items():
                if packets := counts[index]:
                    key = {"switch": switch.name, "reason": reason}
                    fabric.recorder.revise("drops", (switch.name, reason), **key, packets=packets)

        async def collect(switch: Switch) -> None:
            while fabric.is_adopted and await fabric.pause_until(fabric.now_ns() + _PERIOD_NS):
                with suppress(SwitchUnreachableError):
                    await read(switch)
            await fabric.stopping.wait()
            try:
                await read(switch)
            except SwitchUnreachableError:
                fabric.mark_gap("drops", switch.name, 0, "unreachable")
            else:
                if switch.lapses and not fabric.is_adopted:
                    fabric.mark_gap("drops", switch.name, 0, "restart")

        await fabric.on_each_switch(collect)

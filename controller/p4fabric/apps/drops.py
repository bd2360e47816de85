"""Reads the counters of packets that the program dropped on purpose."""

from enum import IntEnum

from p4fabric.app import App, Fabric
from p4fabric.connection import SwitchUnreachableError
from p4fabric.switch import Switch

DROP_COUNTER = "drops.packets"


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
    async def collect(self, fabric: Fabric) -> None:
        async def read(switch: Switch) -> None:
            try:
                counts = await switch.read_counter(DROP_COUNTER, DropReason)
            except SwitchUnreachableError:
                fabric.mark_gap("drops", switch.name, 0, "unreachable")
                return
            for reason in DropReason:
                if packets := counts[reason]:
                    name = reason.name.lower()
                    fabric.recorder.add("drops", switch=switch.name, reason=name, packets=packets)

        await fabric.stopping.wait()
        await fabric.on_each_switch(read)

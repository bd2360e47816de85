"""Where Linux schedules a switch's ports, sets that up, and tells the program their rates."""

from collections.abc import Iterator, Mapping
from functools import partial

from p4fabric.app import App, Fabric
from p4fabric.connection import Capabilities, QueueLayout
from p4fabric.entries import Entry, default_entry, entry
from p4fabric.switch import Switch

_WHOLE_DEPTH = 2**32  # as p4src/v1model/qdisc.p4 counts work
_BY_NUMBER = QueueLayout(above=tuple(range(7, -1, -1)))  # until a scheduler arranges them


def qdisc_entries(port_rates_bps: Mapping[int, int], target: Capabilities) -> Iterator[Entry]:
    work_per_byte = _WHOLE_DEPTH // target.queue_unit_bytes
    for port, rate_bps in port_rates_bps.items():
        yield entry(
            "qdisc.ports",
            {"port": port},
            "hand_over",
            work_per_tick=round(rate_bps / 8e9 * target.clock_tick_ns * work_per_byte),
            work_per_byte=work_per_byte,
            most_depth=max(2, target.buffer_bytes // target.queue_unit_bytes),
        )


class Qdiscs(App):
    async def install(self, fabric: Fabric) -> None:
        async def install(switch: Switch) -> None:
            if not switch.queues or switch.queues.abilities.precedes_egress:
                return
            ports = fabric.topology.ports[switch.name]
            rates = {number: port.rate_bps for number, port in ports.items()}
            await switch.keep("queues", partial(switch.queues.arrange, _BY_NUMBER))
            await switch.install("qdisc", list(qdisc_entries(rates, switch.capabilities)))
            await switch.set_default(default_entry("qdisc.mode", "on"))

        await fabric.on_each_switch(install)

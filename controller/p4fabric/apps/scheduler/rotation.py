"""The last step of a rotation, where P4 cannot take it: the switch says that queues have drained,
the driver sends them to the back of the ring, and a packet tells ingress that they are free.
"""

import asyncio
from collections.abc import Container
from functools import partial

from p4fabric.app import Fabric
from p4fabric.apps.scheduler.calendar import DAYS, Calendar
from p4fabric.commands import Op, Target, encode_command
from p4fabric.connection import QueueControl
from p4fabric.switch import Switch


async def rotate_on_reports(
    fabric: Fabric,
    switch: Switch,
    queues: QueueControl,
    calendar: Calendar,
    reports: asyncio.Queue[tuple[int, ...]],
) -> None:
    """It needs no history, as a switch repeats a report that has had no effect."""

    async def reopen(port: int, day: int) -> None:
        await queues.lead_with(port, calendar.group_of(day))
        await switch.send_packet(encode_command(Op.REOPEN, Target.NONE, port, day))

    ports: Container[int] = fabric.topology.ports[switch.name]
    latest: dict[int, int] = {}
    while True:
        due = set()
        samples = [await reports.get(), *(reports.get_nowait() for _ in range(reports.qsize()))]
        for port, day, _ in samples:
            if port not in ports:
                switch.counts["malformed_packets"] += 1
                continue
            # A report that a later one has overtaken must not turn the ring back.
            if (latest.get(port, day) - day) % DAYS not in range(1, calendar.queues):
                latest[port] = day
            due.add(port)
        await asyncio.gather(
            *(fabric.insist(switch, partial(reopen, port, latest[port])) for port in sorted(due))
        )

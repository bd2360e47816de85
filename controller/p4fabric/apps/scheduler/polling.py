"""Rotates a calendar whose queues come after egress, where P4 never sees a day end.

The controller asks the driver what waits, moves ingress's head to the first day that has packets,
and swaps the two groups of queues once the leading one is behind the head and empty. A port with
nothing waiting is parked: its head is put on its last day, which makes it a FIFO that keeps no
bids and needs no attention.
"""

import asyncio
from collections.abc import Mapping
from dataclasses import dataclass

from p4fabric.app import Fabric
from p4fabric.apps.scheduler.calendar import DAYS, Calendar
from p4fabric.commands import Op, Target, encode_command
from p4fabric.connection import KernelQueues
from p4fabric.switch import Switch

# A port that has been parked for this many polls gets only every so many.
_DOZING_POLLS, _DOZING_STRIDE = 100, 10


@dataclass(frozen=True)
class Days:
    """Counted without wrapping. `opened` is the first of the leading group."""

    opened: int
    head: int


def next_days(calendar: Calendar, days: Days, waiting: Mapping[int, int]) -> Days:
    """`waiting` is by queue, and was read after ingress had been given `days`."""
    last = days.opened + calendar.queues - 1
    busy = [day for day in range(days.opened, last + 1) if waiting[calendar.queue_of(day)]]
    if not busy:
        return Days(days.opened, last)
    opened = days.opened
    if min(days.head, busy[0]) >= opened + calendar.group_days:
        opened += calendar.group_days
    return Days(opened, max(days.head, min(busy[0], opened + calendar.queues - 2)))


class PortRotation:
    def __init__(self, switch: Switch, queues: KernelQueues, calendar: Calendar, port: int) -> None:
        self._switch, self._queues, self._calendar, self._port = switch, queues, calendar, port
        self._days = Days(0, 0)
        self._lapses: int | None = None
        self._parked_polls = 0

    async def poll(self) -> None:
        if self._lapses != self._switch.lapses:
            await self._take_over()
        if self._parked_polls > _DOZING_POLLS and self._parked_polls % _DOZING_STRIDE:
            self._parked_polls += 1
            return
        waiting = await self._queues.waiting_packets(self._port)
        days = next_days(self._calendar, self._days, waiting)
        is_parked = days.head == days.opened + self._calendar.queues - 1
        if days.opened != self._days.opened:
            await self._queues.lead_with(self._port, self._calendar.group_of(days.opened))
            await self._send(Op.REOPEN, days.opened)
        if days != self._days or not is_parked:  # which also renews the lease
            await self._send(Op.ROTATE, days.head)
        self._days, self._parked_polls = days, (self._parked_polls + 1) * is_parked

    async def _take_over(self) -> None:
        """From a switch that has restarted, or that another controller has rotated."""
        lapses = self._switch.lapses
        [reply] = await self._switch.command(Op.READ, Target.CALENDAR, [self._port])
        head, opened = divmod(reply.coarse_time, DAYS)
        await self._queues.lead_with(self._port, self._calendar.group_of(opened))
        self._days, self._lapses = Days(opened, opened + (head - opened) % DAYS), lapses
        self._parked_polls = _DOZING_POLLS

    async def _send(self, op: Op, day: int) -> None:
        await self._switch.send_packet(encode_command(op, Target.NONE, self._port, day % DAYS))


async def rotate_by_polling(
    fabric: Fabric, switch: Switch, queues: KernelQueues, calendar: Calendar
) -> None:
    ports = [PortRotation(switch, queues, calendar, n) for n in fabric.topology.ports[switch.name]]
    while True:
        for port in ports:
            await fabric.insist(switch, port.poll)
        await asyncio.sleep(switch.capabilities.control_latency_ns / 1e9)

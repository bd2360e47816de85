"""Linux's qdiscs as the traffic manager of a software switch, which has no port scheduler itself.

On each interface a token bucket gives the link's rate, and under it HTB's classes are queues with
strict priorities. p4src/v1model/qdisc.p4 writes each packet's queue where the filters look.

HTB has eight priorities, and a class that holds packets keeps the priority that it had when it
filled. So a calendar is two groups of queues, each with an HTB of its own, which change places
only when the leading one is empty. The other is then being served, and though it shares its
priority until it drains, a quantum without end keeps it in front.
"""

import asyncio
import socket
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from zlib import crc32

from pyroute2 import AsyncIPRoute

from p4fabric.connection import QueueAbilities, QueueLayout, RequestRefusedError
from p4fabric.drivers.class_backlogs import class_backlogs

PRIORITIES = 8
_SHAPER, _PORT, _FIRST_GROUP = 0x1, 0x2, 0x3  # handles of qdiscs
_FIRST_GROUP_CLASS = 0x100  # a queue's class is its number and 1
_MARK_CLASSES = range(0x200, 0xFFFF)
_QUEUE_MASK, _QUEUE_OFFSET = 0x1F, -3  # from the end of the Ethernet header
# P4 decides what is dropped, and the token bucket how fast a port is. Only a shaper's class limits.
_ENDLESS_BYTES = 2**30
_ENDLESS_BYTES_PER_S = 2**31
_ENDLESS_RATE = f"{_ENDLESS_BYTES_PER_S}bps"
_CLASS_BURST_BYTES = 10**8
_MOST_BPS = 10**10
_BURST_S, _LARGEST_FRAME_BYTES = 0.004, 2500  # a timer may be that late at no cost in rate


class Htb:
    """`interfaces` and `rates_bps` go by port. It needs root, and `tc`."""

    abilities = QueueAbilities(2 * PRIORITIES, obeys_data_plane=False, precedes_egress=False)

    def __init__(
        self, interfaces: Mapping[int, str], rates_bps: Mapping[int, float], slowdown: float = 1
    ) -> None:
        self._interfaces, self._slowdown = interfaces, slowdown
        self._rates_bps = {port: rate_bps / slowdown for port, rate_bps in rates_bps.items()}
        self._layout = QueueLayout()
        self._indexes: dict[int, int] = {}

    @cached_property
    def _netlink(self) -> AsyncIPRoute:
        return AsyncIPRoute()

    def close(self) -> None:
        if "_netlink" in vars(self):
            self._netlink.close()

    async def arrange(self, layout: QueueLayout) -> None:
        """A port that an earlier controller arranged so is left alone, and keeps its backlog."""
        script = ""
        for port, name in self._interfaces.items():
            try:
                self._indexes[port] = socket.if_nametoindex(name)
            except OSError:
                raise RequestRefusedError(f"there is no interface {name}") from None
            commands = list(_port_commands(self._rates_bps[port], layout))
            # A class that no filter leads to comes last, and its number says which tree it ends.
            mark = _MARK_CLASSES[crc32("".join(commands).encode()) % len(_MARK_CLASSES)]
            if _PORT << 16 | mark not in class_backlogs(self._indexes[port]):
                commands.append(
                    f"class add {{}} parent {_PORT:x}: classid {_PORT:x}:{mark:x} htb rate 1mbit"
                )
                script += "".join(f"{command.format(f'dev {name}')}\n" for command in commands)
        await _run_tc(script)
        self._layout = layout

    async def waiting_packets(self, port: int) -> dict[int, int]:
        return {
            minor - 1: packets
            for handle, packets in class_backlogs(self._indexes[port]).items()
            if handle >> 16 != _SHAPER and (minor := handle & 0xFFFF) < _FIRST_GROUP_CLASS
        }

    async def lead_with(self, port: int, group: int) -> None:
        for each in range(len(self._layout.groups)):
            await self._netlink.tc(
                "change-class",
                "htb",
                self._indexes[port],
                _PORT << 16 | _FIRST_GROUP_CLASS + each,
                parent=_PORT << 16,
                prio=len(self._layout.above) + (each != group),
                rate=_ENDLESS_BYTES_PER_S,
                burst=_CLASS_BURST_BYTES,
                cburst=_CLASS_BURST_BYTES,
                quantum=_ENDLESS_BYTES,
            )

    async def share(self, port: int, quanta_bytes: Mapping[int, int]) -> None:
        raise RequestRefusedError("HTB's queues are in strict priority, and cannot share a port")

    async def shape(self, port: int, queue: int, rate_bps: int | None, burst_bytes: int) -> None:
        if queue not in self._layout.above:
            raise RequestRefusedError(f"HTB cannot shape queue {queue} beside a calendar")
        rate = f"{max(8, round(rate_bps / self._slowdown))}bit" if rate_bps else _ENDLESS_RATE
        burst_bytes = burst_bytes if rate_bps else _CLASS_BURST_BYTES
        await _run_tc(
            f"class change dev {self._interfaces[port]} parent {_PORT:x}: "
            f"classid {_PORT:x}:{queue + 1:x} htb prio {self._layout.above.index(queue)} "
            f"rate {rate} quantum {_ENDLESS_BYTES} burst {burst_bytes} cburst {burst_bytes}\n"
        )


async def _run_tc(script: str) -> None:
    """pyroute2 cannot write a filter that looks into the Ethernet header."""
    pipe = asyncio.subprocess.PIPE
    tc = await asyncio.create_subprocess_exec("tc", "-batch", "-", stdin=pipe, stderr=pipe)
    _, complaint = await tc.communicate(script.encode())
    if tc.returncode:
        raise RequestRefusedError(f"tc failed: {' '.join(complaint.decode().split())}")


def _port_commands(rate_bps: float, layout: QueueLayout) -> Iterator[str]:
    """For `tc`, with a place for the device."""
    rate_bps = min(rate_bps, _MOST_BPS)
    burst_bytes = _LARGEST_FRAME_BYTES + round(rate_bps / 8 * _BURST_S)
    yield "qdisc replace {} root handle ffff: pfifo"  # which clears away any earlier tree
    yield (
        f"qdisc replace {{}} root handle {_SHAPER:x}: tbf rate {max(8, round(rate_bps))}bit "
        f"burst {burst_bytes} limit {_ENDLESS_BYTES}"
    )
    classes = [
        *((queue + 1, [queue]) for queue in layout.above),
        *enumerate(layout.groups, _FIRST_GROUP_CLASS),
        *((queue + 1, [queue]) for queue in layout.below),
    ]
    yield from _ladder_commands(f"{_SHAPER:x}:1", _PORT, classes)
    for index, queues in enumerate(layout.groups):
        parent = f"{_PORT:x}:{_FIRST_GROUP_CLASS + index:x}"
        yield from _ladder_commands(parent, _FIRST_GROUP + index, [(q + 1, [q]) for q in queues])


def _ladder_commands(
    parent: str, handle: int, classes: Sequence[tuple[int, Sequence[int]]]
) -> Iterator[str]:
    """An HTB whose classes, each given with its queues, are in order of priority."""
    assert len(classes) <= PRIORITIES
    yield f"qdisc add {{}} parent {parent} handle {handle:x}: htb default {classes[-1][0]:x}"
    for priority, (minor, queues) in enumerate(classes):
        name = f"{handle:x}:{minor:x}"
        yield (
            f"class add {{}} parent {handle:x}: classid {name} htb prio {priority} "
            f"rate {_ENDLESS_RATE} quantum {_ENDLESS_BYTES} "
            f"burst {_CLASS_BURST_BYTES} cburst {_CLASS_BURST_BYTES}"
        )
        if minor < _FIRST_GROUP_CLASS:
            yield f"qdisc add {{}} parent {name} bfifo limit {_ENDLESS_BYTES}"
        for queue in queues:
            yield (
                f"filter add {{}} parent {handle:x}: protocol all prio 1 u32 "
                f"match u8 {queue} {_QUEUE_MASK:#x} at {_QUEUE_OFFSET} flowid {name}"
            )

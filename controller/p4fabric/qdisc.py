"""A traffic manager that comes after a switch's egress, where P4 cannot see it drain."""

from dataclasses import dataclass
from typing import Protocol


@dataclass(frozen=True)
class QueueLayout:
    """Queues, in the order in which they are served. The two `groups`, if any, swap places."""

    above: tuple[int, ...] = tuple(range(7, -1, -1))
    groups: tuple[tuple[int, ...], ...] = ()
    below: tuple[int, ...] = ()


class Qdisc(Protocol):
    async def arrange(self, layout: QueueLayout) -> None:
        """On every port. What is waiting is lost."""

    async def waiting_packets(self, port: int) -> dict[int, int]:
        """By queue."""

    async def lead_with(self, port: int, group: int) -> None:
        """The other group must be empty."""

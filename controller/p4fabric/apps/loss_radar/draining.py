"""Tells when a closed batch has left a switch's queues, so that what is missing was lost."""

from collections.abc import Mapping
from typing import NamedTuple

from p4fabric.connection import Backlogs, Capabilities
from p4fabric.loss.digest import Counts
from p4fabric.loss.plan import crossing_ns, drain_ns
from p4fabric.topology import Port


class PortCounts(NamedTuple):
    closed: Counts
    following: Counts  # of the batch that is open


class Draining:
    """A port is done when all of the batch came out. If some did not, they may have been dropped.

    Where the traffic manager shows its backlogs, the port is then done when each queue has let
    out what it held, however its queues are paused or served. Elsewhere queues are taken never to
    pause or starve: it is done when the batch has stopped coming out, and a later packet has come
    out or a full buffer's time has passed.
    """

    def __init__(self, ports: list[Port], capabilities: Capabilities) -> None:
        self.waiting = ports
        self._capabilities = capabilities
        self._moved: dict[Port, tuple[int, int]] = {}  # how many were dequeued, and since when
        self._tails: dict[tuple[int, int], int] | None = None

    def see_counts(self, counts: Mapping[Port, PortCounts], now_ns: int) -> None:
        self.waiting = [port for port in self.waiting if counts[port].closed.lost_in_queue]
        for port in self.waiting:
            dequeued = counts[port].closed.dequeued
            if port not in self._moved or self._moved[port][0] != dequeued:
                self._moved[port] = dequeued, now_ns

    def see_backlogs(self, backlogs: Backlogs) -> None:
        if self._tails is None:
            self._tails = {queue: left + held for queue, (left, held) in backlogs.items()}
        self._tails = {
            queue: tail
            for queue, tail in self._tails.items()
            if queue in backlogs and backlogs[queue][0] < tail
        }
        busy = {number for number, _ in self._tails}
        self.waiting = [port for port in self.waiting if port.number in busy]

    def assume_no_pauses(self, counts: Mapping[Port, PortCounts], asked_ns: int) -> None:
        self.waiting = [
            port
            for port in self.waiting
            if not (counts[port].following.dequeued and self._has_ceased(port, asked_ns))
            and not self.has_stalled(port, asked_ns)
        ]

    def _has_ceased(self, port: Port, asked_ns: int) -> bool:
        return asked_ns - self._moved[port][1] > 2 * crossing_ns(port)

    def has_stalled(self, port: Port, asked_ns: int) -> bool:
        return asked_ns - self._moved[port][1] > drain_ns(port, self._capabilities)

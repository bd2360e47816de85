"""Telling the client of entries that no packet has hit for a while."""

import asyncio

from finsy.proto import p4r

from p4fabric_engine.network.link import PS_PER_NS, PS_PER_S
from p4fabric_engine.network.network import Network
from p4fabric_engine.p4runtime.store import Notify
from p4fabric_engine.switch.tables import TableEntry

# An idle entry is reported again after every time-out, so a tiny one would leave no time for
# anything else.
MIN_TIMEOUT_NS = 100_000


class IdleTimeouts:
    """A timer for each entry that has a time-out. A hit is noticed only when the timer fires."""

    def __init__(self, network: Network, notify: Notify) -> None:
        self._network, self._notify = network, notify
        self._timers: dict[TableEntry, asyncio.TimerHandle] = {}

    def mark_fresh(self, entry: TableEntry) -> None:
        entry.record.last_hit_ps = self._network.now_ps

    def idle_ns(self, entry: TableEntry) -> int:
        return max(0, self._network.now_ps - entry.record.last_hit_ps) // PS_PER_NS

    def watch(self, entry: TableEntry, report: p4r.TableEntry) -> None:
        """Report the entry whenever it has been idle for `report.idle_timeout_ns` from now on."""
        self._wait(entry, report, self._network.now_ps)

    def forget(self, entry: TableEntry) -> None:
        if timer := self._timers.pop(entry, None):
            timer.cancel()

    def close(self) -> None:
        for entry in list(self._timers):
            self.forget(entry)

    def _wait(self, entry: TableEntry, report: p4r.TableEntry, since_ps: int) -> None:
        due_ps = since_ps + max(report.idle_timeout_ns, MIN_TIMEOUT_NS) * PS_PER_NS
        delay_s = (due_ps - self._network.now_ps) / PS_PER_S
        self._timers[entry] = asyncio.get_running_loop().call_later(
            delay_s, self._check, entry, report, since_ps
        )

    def _check(self, entry: TableEntry, report: p4r.TableEntry, since_ps: int) -> None:
        if (hit_ps := entry.record.last_hit_ps) > since_ps:
            self._wait(entry, report, hit_ps)
            return
        # First, as the client may delete the entry as soon as it hears.
        self.watch(entry, report)
        notification = p4r.IdleTimeoutNotification(
            table_entry=[report], timestamp=self._network.now_ps // PS_PER_NS
        )
        self._notify(p4r.StreamMessageResponse(idle_timeout_notification=notification))

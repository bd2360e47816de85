"""Closes one switch's batches, and compares the two ends of each of its links.

Digests are never cleared: what both ends recorded cancels for ever, and what one batch lost is
remembered and taken off the next. So only a link whose counts differ has its cells read, a read
can be repeated, and a link whose far end is away catches up when it is back.
"""

import asyncio
from dataclasses import dataclass
from functools import partial, reduce

from p4fabric.app import Fabric
from p4fabric.apps.loss_radar.meters import Meters, open_bank, slot
from p4fabric.apps.loss_radar.reporter import Batch, Reporter, link_name
from p4fabric.connection import SwitchUnreachableError
from p4fabric.epochs import epoch_end_ns
from p4fabric.loss.digest import Counts, decode_losses
from p4fabric.loss.plan import Plan, Region, drain_ns
from p4fabric.sketch import Words, subtract
from p4fabric.switch import Switch
from p4fabric.topology import Port

_POLLS_PER_EPOCH = 8
_JUMBO_FRAME_BITS = 9216 * 8
_NOTHING = Counts(0, 0, 0, 0)

Snapshots = dict[str, list[Counts]]  # by switch, for those that answered


@dataclass
class _Bank:
    """One bank of a link's meters, as it was when last compared."""

    counts: Counts = _NOTHING
    difference: Words | None = None
    behind_since_ns: int | None = None  # if a batch could not be compared


class _Watch:
    def __init__(self, link: Port, regions: tuple[Region, ...]) -> None:
        self.link = link
        self.regions = regions
        self.banks = (_Bank(), _Bank())
        self.sent = 0

    def totals(self, snapshots: Snapshots, bank: int) -> Counts | None:
        first, last = self.regions[0], self.regions[-1]
        if last.meter.switch not in snapshots:
            return None
        near = snapshots[first.meter.switch][slot(first.port, bank)]
        if first is last:  # from a host, so only the packets that were lost are counted
            return Counts(near.passed, near.passed, near.passed, 0)
        if last.meter.name == "last_hop":
            return Counts(near.sent, near.dequeued, near.dequeued, near.dequeued)
        far = snapshots[last.meter.switch][slot(last.port, bank)]
        return Counts(near.sent, near.dequeued, far.arrived, far.passed)

    def agrees(self, snapshots: Snapshots, bank: int) -> bool:
        totals = self.totals(snapshots, bank)
        return totals is None or len(set(totals.since(self.banks[bank].counts))) == 1


class BatchCollector:
    def __init__(
        self, fabric: Fabric, switch: Switch, plan: Plan, meters: Meters, reporter: Reporter
    ) -> None:
        self._fabric = fabric
        self._switch = switch
        self._meters = meters
        self._reporter = reporter
        self._epoch_ns = plan.epoch_ns
        self._poll_ns = plan.epoch_ns // _POLLS_PER_EPOCH
        self._ports = list(fabric.topology.ports[switch.name].values())
        self._peers = list(dict.fromkeys(p.peer for p in self._ports if p.peer in fabric.switches))
        from_hosts = [port.reverse() for port in self._ports if port.peer not in fabric.switches]
        self._watches = [_Watch(link, plan.regions[link]) for link in self._ports + from_hosts]
        self._flight_ns = max(
            port.delay_ns + _JUMBO_FRAME_BITS * 10**9 // port.rate_bps for port in self._ports
        )
        # This switch's counts when each bank had last left its queues.
        self._drained = [[_NOTHING] * slot(max(p.number for p in self._ports) + 1, 0)] * 2
        self._bank = self._opened_ns = 0

    async def run(self) -> None:
        try:
            while await self._fabric.pause_until(epoch_end_ns(self._opened_ns, self._epoch_ns)):
                await self._close_batch()
            await self._close_batch()
            if any(watch.banks[self._bank].behind_since_ns is not None for watch in self._watches):
                await self._close_batch()
        except SwitchUnreachableError:
            for watch in self._watches:
                self._fall_behind(watch.banks[self._bank])
        for watch in self._watches:
            times = [bank.behind_since_ns for bank in watch.banks]
            if behind := [time_ns for time_ns in times if time_ns is not None]:
                self._fabric.mark_gap("losses", link_name(watch.link), min(behind), "unreachable")

    def _fall_behind(self, bank: _Bank) -> None:
        if bank.behind_since_ns is None:
            bank.behind_since_ns = self._opened_ns

    async def _close_batch(self) -> None:
        bank = self._bank
        await self._fabric.insist(self._switch, partial(open_bank, self._switch, 1 - bank))
        closed_ns = self._fabric.now_ns()
        snapshots = await self._snapshots(await self._until_drained(bank))
        if not all(watch.agrees(snapshots, bank) for watch in self._watches):
            # What is missing may be on the wire yet.
            await asyncio.sleep(max(self._flight_ns, self._poll_ns) / 1e9)
            snapshots = await self._snapshots(self._fabric.now_ns())
        self._drained[bank] = snapshots[self._switch.name]
        for watch in self._watches:
            await self._compare(watch, snapshots, closed_ns)
        self._bank, self._opened_ns = 1 - bank, closed_ns

    async def _own_counts(self, after_ns: int) -> list[Counts]:
        read = partial(self._meters.counts, self._switch.name, after_ns)
        return await self._fabric.insist(self._switch, read)

    async def _until_drained(self, bank: int) -> int:
        """Wait until no packet of the closed bank is queued. Returns when that was last asked.

        A queue is first in, first out. So none is left if all came out, if one of the next batch
        did, or if none has moved for as long as a full buffer takes to drain.
        """
        waiting = dict.fromkeys(self._ports, (-1, 0))  # how many were dequeued, and since when
        while True:
            await asyncio.sleep(self._poll_ns / 1e9)
            asked_ns = self._fabric.now_ns()
            counts = await self._own_counts(asked_ns)
            for port, (dequeued, since_ns) in list(waiting.items()):
                closed, following = (
                    counts[slot(port.number, b)].since(self._drained[b][slot(port.number, b)])
                    for b in (bank, 1 - bank)
                )
                if not closed.lost_in_queue or following.dequeued:
                    del waiting[port]
                elif closed.dequeued != dequeued:
                    waiting[port] = closed.dequeued, self._fabric.now_ns()
                elif asked_ns - since_ns > drain_ns(port, self._switch.capabilities):
                    del waiting[port]
            if not waiting:
                return asked_ns

    async def _snapshots(self, after_ns: int) -> Snapshots:
        snapshots = {self._switch.name: await self._own_counts(after_ns)}
        reads = (self._meters.counts(peer, after_ns) for peer in self._peers)
        results = await asyncio.gather(*reads, return_exceptions=True)
        for peer, result in zip(self._peers, results, strict=True):
            if isinstance(result, list):
                snapshots[peer] = result
            elif not isinstance(result, SwitchUnreachableError):
                raise result
        return snapshots

    async def _compare(self, watch: _Watch, snapshots: Snapshots, closed_ns: int) -> None:
        bank = watch.banks[self._bank]
        self._fall_behind(bank)
        totals = watch.totals(snapshots, self._bank)
        if totals is None:
            return
        counts = totals.since(bank.counts)
        if counts.lost:
            try:
                await self._decode(watch, counts, closed_ns)
            except SwitchUnreachableError:
                return
        bank.counts, bank.behind_since_ns = totals, None
        watch.sent += counts.sent

    async def _decode(self, watch: _Watch, counts: Counts, closed_ns: int) -> None:
        bank = watch.banks[self._bank]
        digests = asyncio.gather(*(self._meters.digest(r, self._bank) for r in watch.regions))
        clock, ends = await asyncio.gather(self._meters.clock(self._switch), digests)
        difference = reduce(subtract, ends)
        new = difference if bank.difference is None else subtract(difference, bank.difference)
        bank.difference = difference
        lost = decode_losses(new, counts)
        opened_ns = bank.behind_since_ns or 0
        time_ns = clock.time_of(lost.coarse_time)
        self._reporter.add(
            Batch(watch.link, opened_ns, closed_ns, watch.sent, counts, lost, time_ns)
        )

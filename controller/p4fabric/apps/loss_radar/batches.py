"""Closes one switch's batches, and compares the two ends of each of its links.

A packet carries its batch, so both banks stay alive downstream however packets are reordered. A
bank is opened again only once it has been compared.
"""

import asyncio
from functools import partial

import numpy as np

from p4fabric.app import Fabric
from p4fabric.apps.drops import DropReason
from p4fabric.apps.loss_radar.draining import Draining, PortCounts
from p4fabric.apps.loss_radar.meters import Meters, open_bank, slot
from p4fabric.apps.loss_radar.reporter import Batch, Reporter
from p4fabric.apps.loss_radar.watch import NOTHING, Bank, Snapshots, Stretch, Watch
from p4fabric.clocks.switch_clock import read_clock
from p4fabric.connection import SwitchUnreachableError
from p4fabric.decoding import BEHIND, FallenBehindError
from p4fabric.loss.digest import Counts, LostPackets, decode_losses
from p4fabric.loss.plan import Plan, flight_ns
from p4fabric.readout.epochs import epoch_end_ns
from p4fabric.sketch import CELL_WORDS
from p4fabric.switch import Switch
from p4fabric.topology import Port

_POLLS_PER_EPOCH = 8
_LAST_POLL_LATENCIES = 25
_NO_PACKETS = LostPackets(np.empty((0, CELL_WORDS), np.uint32))


class BatchCollector:
    def __init__(
        self, fabric: Fabric, switch: Switch, plan: Plan, meters: Meters, reporter: Reporter
    ) -> None:
        self._fabric, self._switch, self._plan = fabric, switch, plan
        self._meters, self._reporter = meters, reporter
        self._poll_ns = plan.epoch_ns // _POLLS_PER_EPOCH
        self._ports = list(fabric.topology.ports[switch.name].values())
        from_hosts = [port.reverse() for port in self._ports if port.peer not in fabric.switches]
        self._watches = [
            Watch(link, plan.regions[link], flight_ns(link, plan.deployment, switch.capabilities))
            for link in self._ports + from_hosts
        ]
        far = (region.meter.switch for watch in self._watches for region in watch.far)
        self._peers = [name for name in dict.fromkeys(far) if name != switch.name]
        # This switch's counts when each bank had last left its queues.
        self._drained = [[NOTHING] * slot(max(p.number for p in self._ports) + 1, 0)] * 2
        self._stuck: set[Port] = set()
        self._bank = self._opened_ns = 0

    async def run(self) -> None:
        fabric, epoch_ns = self._fabric, self._plan.epoch_ns
        try:
            while await fabric.pause_until(epoch_end_ns(self._opened_ns, epoch_ns)):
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
                reason = "queued" if watch.link in self._stuck else "unreachable"
                fabric.mark_gap(
                    "losses", self._plan.deployment.place(watch.link), min(behind), reason
                )

    def _fall_behind(self, bank: Bank) -> None:
        if bank.behind_since_ns is None:
            bank.behind_since_ns = self._opened_ns

    def _lapses(self, watch: Watch) -> int:
        return sum(self._fabric.switches[name].lapses for name in watch.switches)

    async def _close_batch(self) -> None:
        bank, lapses = self._bank, {watch: self._lapses(watch) for watch in self._watches}
        await self._fabric.insist(self._switch, partial(open_bank, self._switch, 1 - bank))
        closed_ns = self._fabric.now_ns()
        snapshots = await self._until_landed(await self._until_drained())
        self._drained[bank] = snapshots[self._switch.name]
        for watch in self._watches:
            self._fall_behind(watch.banks[bank])
        watches = [watch for watch in self._watches if watch.link not in self._stuck]
        await asyncio.gather(
            *(self._compare(watch, snapshots, closed_ns, lapses[watch]) for watch in watches)
        )
        self._bank, self._opened_ns = 1 - bank, closed_ns

    async def _pause(self) -> None:
        """At the end of a run somebody is waiting, and an epoch may be seconds long."""
        pause_ns = self._poll_ns
        if self._fabric.stopping.is_set():
            latency_ns = self._switch.capabilities.control_latency_ns
            pause_ns = min(pause_ns, max(_LAST_POLL_LATENCIES * latency_ns, pause_ns // 16))
        await asyncio.sleep(pause_ns / 1e9)

    async def _own_counts(self, after_ns: int) -> list[Counts]:
        read = partial(self._meters.counts, self._switch.name, after_ns)
        return await self._fabric.insist(self._switch, read)

    def _port_counts(self, counts: list[Counts], port: Port) -> PortCounts:
        slots = {bank: slot(port.number, bank) for bank in (self._bank, 1 - self._bank)}
        return PortCounts(*(counts[n].since(self._drained[bank][n]) for bank, n in slots.items()))

    async def _until_drained(self) -> int:
        """Wait until no packet of the closed bank is queued. Returns when that was last asked."""
        fabric, switch = self._fabric, self._switch
        draining = Draining([p for p in self._ports if p not in self._stuck], switch.capabilities)
        while True:
            await self._pause()
            asked_ns = fabric.now_ns()
            own = await self._own_counts(asked_ns)
            counts = {port: self._port_counts(own, port) for port in draining.waiting}
            draining.see_counts(counts, fabric.now_ns())
            if not switch.reads_backlogs:
                draining.assume_no_pauses(counts, asked_ns)
            elif draining.waiting:
                draining.see_backlogs(await fabric.insist(switch, switch.read_backlogs))
            stalled = all(draining.has_stalled(port, asked_ns) for port in draining.waiting)
            if not draining.waiting or (stalled and fabric.stopping.is_set()):
                self._stuck.update(draining.waiting)
                return asked_ns

    async def _until_landed(self, after_ns: int) -> Snapshots:
        """What is missing may be on its way yet, until the counts have long stood still."""
        missing: dict[Watch, tuple[Counts, int]] = {}  # and since when
        while True:
            snapshots, settled = await self._snapshots(after_ns), True
            for watch in self._watches:
                counts = watch.batch(snapshots, self._bank)
                if counts is None or len(set(counts)) == 1:
                    continue
                if watch not in missing or missing[watch][0] != counts:
                    missing[watch] = counts, self._fabric.now_ns()
                is_out = counts.lost_on_link > 0
                settled &= after_ns - missing[watch][1] > watch.flight_ns * is_out
            if settled:
                return snapshots
            await self._pause()
            after_ns = self._fabric.now_ns()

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

    async def _compare(
        self, watch: Watch, snapshots: Snapshots, closed_ns: int, lapses: int
    ) -> None:
        """`lapses` are from before the snapshots."""
        totals, bank = watch.totals(snapshots, self._bank), watch.banks[self._bank]
        if totals is None or lapses != self._lapses(watch):
            return
        counts = totals.since(bank.counts)
        try:
            if lapses != bank.lapses:
                await watch.start_afresh(self._meters, self._bank, totals)
                bank.lapses, place = lapses, self._plan.deployment.place(watch.link)
                self._fabric.mark_gap("losses", place, bank.behind_since_ns or 0, "restart")
            elif len(set(counts)) > 1:
                await self._decode(watch, counts, watch.dropper(snapshots, self._bank), closed_ns)
        except SwitchUnreachableError:
            return
        watch.catch_up(snapshots, self._bank, totals)

    async def _decode(self, watch: Watch, counts: Counts, dropper: str, closed_ns: int) -> None:
        clock = await read_clock(self._fabric, self._switch)
        denials = 0
        if counts.lost_in_switch and self._fabric.acl:
            read = self._fabric.switches[dropper].read_counter
            (denials,) = (await read("drops.packets", [DropReason.ACL_UNINTENDED])).values()
        lost = [(watch.queue, counts.lost_in_queue), (watch.onward, counts.lost_onward)]
        new = await watch.new_losses([s for s, count in lost if count], self._meters, self._bank)

        async def named(stretch: Stretch, count: int) -> LostPackets:
            if not (count and counts.consistent):
                return _NO_PACKETS
            return await self._fabric.decoder.decode(partial(decode_losses, new[stretch], count))

        try:
            with self._fabric.decoder.holding(sum(digest.nbytes for digest in new.values())):
                in_queue, onward = [await named(*each) for each in lost]
            why_unnamed = "undecoded"
        except FallenBehindError:
            in_queue, onward, why_unnamed = _NO_PACKETS, _NO_PACKETS, BEHIND
        if self._lapses(watch) != watch.banks[self._bank].lapses:
            raise SwitchUnreachableError("a switch restarted while it was being read")
        self._reporter.add(
            Batch(
                link=watch.link,
                opened_ns=watch.banks[self._bank].behind_since_ns or 0,
                closed_ns=closed_ns,
                sent=range(watch.sent, watch.sent + counts.sent),
                counts=counts,
                in_queue=in_queue,
                onward=onward,
                clock=clock,
                dropper=dropper,
                wrong_denials=denials,
                why_unnamed=why_unnamed,
            )
        )

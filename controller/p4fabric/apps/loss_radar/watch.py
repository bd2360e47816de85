"""One link's meters, and what was found when they were last compared.

Digests are never cleared: what both ends recorded cancels for ever, and what one batch lost is
remembered and taken off the next. So only a link whose counts differ has its cells read, a read
can be repeated, and a link whose far end is away catches up when it is back.
"""

import asyncio
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import reduce

from p4fabric.apps.loss_radar.meters import Meters, slot
from p4fabric.loss.digest import Counts
from p4fabric.loss.plan import Region
from p4fabric.sketch import Words, subtract
from p4fabric.topology import Port

NOTHING = Counts(0, 0, 0, 0)

Snapshots = Mapping[str, list[Counts]]  # by switch, for those that answered
Stretch = tuple[Region, ...]  # its losses are its first region less the others


@dataclass
class Bank:
    counts: Counts = NOTHING
    dropped_by: dict[str, int] = field(default_factory=dict)
    differences: dict[Stretch, Words] = field(default_factory=dict)
    behind_since_ns: int | None = None  # if a batch could not be compared
    lapses: int = 0  # of the link's switches together, when the rest was read


class Watch:
    """`flight_ns` is the longest that a packet can take from the queue to the far meter."""

    def __init__(self, link: Port, regions: tuple[Region, ...], flight_ns: int) -> None:
        self.link, self.flight_ns = link, flight_ns
        self.banks = (Bank(), Bank())
        self.sent = 0
        self.far = tuple(region for region in regions if region.meter.name == "downstream")
        self.queue: Stretch = tuple(region for region in regions if region not in self.far)
        self.switches = {region.meter.switch for region in regions}
        self.onward: Stretch = (*self.queue[1:], *self.far) if self.far else ()

    def totals(self, snapshots: Snapshots, bank: int) -> Counts | None:
        if any(region.meter.switch not in snapshots for region in self.far):
            return None
        far = [_counts(snapshots, region, bank) for region in self.far]
        arrived, passed = sum(each.arrived for each in far), sum(each.passed for each in far)
        if not self.queue:  # from a host, so only the packets that were lost are counted
            return Counts(passed, passed, passed, 0)
        sent, dequeued, _, _ = _counts(snapshots, self.queue[0], bank)
        return Counts(sent, dequeued, *((arrived, passed) if far else (dequeued, dequeued)))

    def batch(self, snapshots: Snapshots, bank: int) -> Counts | None:
        totals = self.totals(snapshots, bank)
        return totals and totals.since(self.banks[bank].counts)

    def dropper(self, snapshots: Snapshots, bank: int) -> str:
        """Of the switches at the far end, the one that dropped most of this batch."""
        before, now = self.banks[bank].dropped_by, self._dropped_by(snapshots, bank)
        return max(now, key=lambda n: (now[n] - before.get(n, 0)) % 2**32, default=self.link.peer)

    def _dropped_by(self, snapshots: Snapshots, bank: int) -> dict[str, int]:
        return {r.meter.switch: _counts(snapshots, r, bank).lost_in_switch for r in self.far}

    async def new_losses(
        self, stretches: list[Stretch], meters: Meters, bank: int
    ) -> dict[Stretch, Words]:
        """A digest of what each has lost since it was last read. If a read fails, none counts."""
        regions = list(dict.fromkeys(region for stretch in stretches for region in stretch))
        reads = asyncio.gather(*(meters.digest(region, bank) for region in regions))
        digests = dict(zip(regions, await reads, strict=True))
        known, new = self.banks[bank].differences, {}
        for stretch in stretches:
            ever = reduce(subtract, (digests[region] for region in stretch))
            new[stretch] = subtract(ever, known[stretch]) if stretch in known else ever
            known[stretch] = ever
        return new

    async def start_afresh(self, meters: Meters, bank: int, totals: Counts) -> None:
        """Take the meters as they stand, so that nothing in them is taken for a new loss."""
        await self.new_losses([each for each in (self.queue, self.onward) if each], meters, bank)
        self.banks[bank].counts = totals

    def catch_up(self, snapshots: Snapshots, bank: int, totals: Counts) -> None:
        state = self.banks[bank]
        self.sent += totals.since(state.counts).sent
        state.counts, state.behind_since_ns = totals, None
        state.dropped_by = self._dropped_by(snapshots, bank)


def _counts(snapshots: Snapshots, region: Region, bank: int) -> Counts:
    return snapshots[region.meter.switch][slot(region.port, bank)]

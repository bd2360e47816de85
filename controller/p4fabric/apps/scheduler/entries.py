"""What the tables of p4src/scheduler hold."""

from collections.abc import Iterator, Sequence
from math import ceil

from p4fabric.acl import acl_entries
from p4fabric.apps.scheduler.calendar import MONTH_DAYS, MONTH_QUEUES, Calendar
from p4fabric.commands import COARSE_TICKS
from p4fabric.entries import Entry, Prefix, Ternary, default_entry, entry
from p4fabric.features.feature import FRAME_BYTES, JUMBO_FRAME_BYTES
from p4fabric.features.scheduler import (
    SchedulerSettings,
    TrafficClass,
)
from p4fabric.topology import Topology

HINTS = {"edf": 0x0651, "shortest_first": 0x0652}  # the first two bytes of the destination MAC

_DAY = 2**16  # in bids
_ONE = 2**16  # in factors
_WORD = 2**32
_LONGEST_FRAME_BYTES = 2**14
# A packet that is let through to nudge a port takes about a thousandth of its rate.
_PATIENCE_FRAMES = 1000
# Sizes are ranked by their logarithm, from 2 KiB to 32 MiB.
_SIZE_BITS = range(11, 26)


class CalendarEntries:
    def __init__(
        self,
        settings: SchedulerSettings,
        calendar: Calendar,
        topology: Topology,
        tick_ns: float,
        cells: int,
    ) -> None:
        self._settings, self._calendar = settings, calendar
        self._topology, self._tick_ns = topology, tick_ns
        self._cells = cells  # that each port has in a row of the sketch
        self._classes = settings.all_classes
        self._tenants = list(dict.fromkeys([None, *(each.tenant for each in self._classes)]))

    def defaults(self) -> Iterator[Entry]:
        """The one that turns the scheduler on comes last."""
        calendar = self._calendar
        action, params = self._treatment(self._classes[-1])
        yield default_entry("ranks.classes", action, **params)
        reuse = "through_controller" if calendar.by_controller else "in_data_plane"
        yield default_entry("rotation.reuse", "by_pauses" if calendar.by_pauses else reuse)
        yield default_entry("scheduler.pace", calendar.pace, **self._periods())
        ring = {"first_queue": calendar.first_queue, "depths": int(calendar.sees_depths)}
        yield default_entry(
            "scheduler.exit_mode",
            "on",
            **ring,
            logical=int(calendar.pace in ("logical", "hierarchical") and not calendar.by_pauses),
            ns_per_tick=_factor(self._tick_ns),
        )
        yield default_entry(
            "scheduler.mode",
            "on",
            **ring,
            ring_mask=calendar.queues - 1,
            group_mask=_DAY - calendar.group_days,
            span=calendar.days - 1,
            cell_mask=self._cells - 1,
        )

    def entries(self, ports: Sequence[int]) -> Iterator[Entry]:
        yield from self._class_entries()
        yield from self._regions(ports)
        yield from self._pauses()
        if "shortest_first" in self._settings.kinds:
            yield from self._sizes()

    def products(self) -> Iterator[Entry]:
        """For a target that cannot multiply: what each byte of a length adds to a packet's cost."""
        treatments = (self._treatment(each)[1] for each in self._classes)
        for factor in {params["per_byte"] for params in treatments if "per_byte" in params}:
            for part, unit, count in (("low", 1, 256), ("high", 256, _LONGEST_FRAME_BYTES // 256)):
                for length in range(count):
                    match = {"factor": factor, "length": length}
                    cost = round(length * unit * factor / _ONE) % _WORD
                    yield entry(f"scale_length.{part}", match, f"set_{part}", value=cost)

    def _periods(self) -> dict[str, int]:
        def sending_time(size_bytes: int) -> int:
            time_ns = size_bytes * 8e9 / calendar.fastest_bps
            return min(ceil(time_ns / self._tick_ns / COARSE_TICKS), _WORD // 2)

        calendar = self._calendar
        if calendar.pace == "polled":
            # Before a flow that had nothing queued could be refused.
            return {"silence": sending_time(calendar.queues // 2 * calendar.quantum_bytes)}
        if calendar.pace in ("logical", "hierarchical"):
            return {"patience": sending_time(_PATIENCE_FRAMES * FRAME_BYTES)}
        return {}

    def _daily_bytes(self, each: TrafficClass) -> float:
        if each.rate:
            return each.rate * self._calendar.day_ns / 8e9
        return self._calendar.quantum_bytes * each.weight

    def _treatment(self, each: TrafficClass) -> tuple[str, dict[str, int]]:
        calendar = self._calendar
        reach = calendar.reach_days * _DAY
        if each.kind == "background":
            return "background", {}
        if each.kind == "shortest_first":
            return "by_size", {"reach": reach}
        if each.kind == "edf":
            return "by_slack", {
                "per_ns": _factor(_DAY / calendar.day_ns),
                "per_tick": _factor(_DAY / calendar.day_ns * self._tick_ns),
                "far_ns": min(calendar.reach_days * calendar.day_ns, _WORD - 1),
                "reach": reach,
            }
        per_byte = _DAY / self._daily_bytes(each)
        if each.bucket:
            reach = min(reach, ceil(each.bucket * per_byte))
        mark_rounds = (
            self._settings.mark_rounds or min(calendar.queues, calendar.reach_days + 1) // 2
        )
        tenant = self._tenants.index(each.tenant)
        return "by_share", {
            "per_byte": _factor(per_byte),
            "reach": reach,
            "mark": min(mark_rounds * _DAY, reach // 2 if each.bucket else reach),
            "tenant": tenant << 16 | tenant,  # its cell in each row
        }

    def _class_entries(self) -> Iterator[Entry]:
        matches = [(each, match) for each in self._classes[:-1] for match in each.match]
        rules = [match.rule(self._topology, deny=False) for _, match in matches]
        for (each, _), rule in zip(matches, acl_entries(rules), strict=True):
            fields = dict(rule.match or ())
            if each.kind in HINTS:
                fields["hint"] = Ternary(HINTS[each.kind], 0xFFFF)
            action, params = self._treatment(each)
            yield entry("ranks.classes", fields, action, priority=rule.priority, **params)

    def _regions(self, ports: Sequence[int]) -> Iterator[Entry]:
        # No cell that is in use can be further ahead than this, so one that seems so is old.
        least_bytes = min(map(self._daily_bytes, self._classes))
        days = self._calendar.reach_days + 1 + JUMBO_FRAME_BYTES / least_bytes
        memory = min(ceil(days * _DAY), _WORD // 4)
        for index, port in enumerate(ports):
            region = {"base": index * self._cells, "memory": memory}
            yield entry("ranks.regions", {"port": port}, "region", **region)

    def _pauses(self) -> Iterator[Entry]:
        def pause(opened: int, head: int, queues: Sequence[int]) -> Entry:
            mask = sum(1 << queue for queue in queues)
            return entry("rotation.pauses", {"opened": opened, "head": head}, "pause", queues=mask)

        calendar, count = self._calendar, self._calendar.queues
        if calendar.pace == "physical":
            for opened in range(count):
                for head in range(opened, opened + count):
                    to_come = range(head + 1, opened + count)
                    yield pause(opened, head % count, [*map(calendar.queue_of, to_come)])
        elif calendar.pace == "hierarchical":
            for month in range(len(MONTH_QUEUES)):
                from_this = [*MONTH_QUEUES[month:], *MONTH_QUEUES[:month]]
                yield pause(month * MONTH_DAYS, 0, from_this[count // MONTH_DAYS :])

    def _sizes(self) -> Iterator[Entry]:
        reach_days = self._calendar.reach_days
        for step, bits in enumerate([*_SIZE_BITS, 32]):
            by = round(step * reach_days / len(_SIZE_BITS)) * _DAY
            yield entry("ranks.sizes", {"bytes": Prefix(0, 32 - bits)}, "postpone", by=by)


def _factor(value: float) -> int:
    return min(max(1, round(value * _ONE)), _WORD - 1)

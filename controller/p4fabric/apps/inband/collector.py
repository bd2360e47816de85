"""Takes one switch's reports as they come, and accounts for those that did not."""

from collections import Counter
from contextlib import suppress

from p4fabric.app import Fabric
from p4fabric.apps.drops import DropReason
from p4fabric.apps.inband.queues import QueueWatch
from p4fabric.apps.inband.tables import Tables
from p4fabric.clocks.switch_clock import Clock, read_clock
from p4fabric.connection import SwitchUnreachableError
from p4fabric.inband.plan import Plan
from p4fabric.inband.reports import REPORT_PORT, SEQUENCES, Report, ReportError, decode_reports
from p4fabric.p4runtime import PacketIn
from p4fabric.switch import Switch

# By hardware id, as in p4src/int/report.p4.
_STREAM_TABLES = ("int_paths", "int_drops", "int_hops", "int_queues")
_QUEUES = _STREAM_TABLES.index("int_queues")
_DUE_COUNTER = "int_report.due.packets"
_TOO_LONG_COUNTER = "source.too_long.packets"

_ETHERTYPE, _UDP_DST_PORT, _UDP_PAYLOAD = slice(12, 14), slice(36, 38), 42
# Clocks drift apart, and the one that a switch tells wraps.
_CLOCK_LIFE_NS = 10**10
_TIME_BITS = 62


def _is_report(packet: PacketIn) -> bool:
    frame = packet.frame
    return frame[_ETHERTYPE] == b"\x08\x00" and int.from_bytes(frame[_UDP_DST_PORT]) == REPORT_PORT


def _check(report: Report) -> None:
    """The specification allows these, but the fabric's program never sends them."""
    hops = (report.own_hop, *report.earlier_hops)
    if report.hardware_id >= len(_STREAM_TABLES):
        raise ReportError("its hardware id is not one of the streams")
    if report.dropped and report.drop_reason not in tuple(DropReason):
        raise ReportError("its drop reason is unknown")
    if any(max(hop.ingress_time or 0, hop.egress_time or 0) >> _TIME_BITS for hop in hops):
        raise ReportError("a time is past any clock's")


class Collector:
    def __init__(self, fabric: Fabric, switch: Switch, plan: Plan, tables: Tables) -> None:
        self.plan = plan
        self._fabric, self._switch, self._tables = fabric, switch, tables
        self._packets = switch.subscribe_packets(_is_report)
        self._taken: list[PacketIn] = []
        self._queues = QueueWatch(fabric, switch, plan, tables)
        self._clock: Clock | None = None
        # For each stream: how many reports are accounted for, and the time of the last that came.
        self._accounted = [0] * len(_STREAM_TABLES)
        self._heard_ns = [0] * len(_STREAM_TABLES)
        self._unkept: Counter[str] = Counter()
        self._lapses = 0
        self._unsynchronised: set[int] = set()  # streams that have been silent since a lapse

    async def run(self) -> None:
        """Reports are decoded a period's worth at a time, and an idle switch costs nothing."""
        fabric = self._fabric
        period_ns = round(self.plan.period_ticks * self._switch.capabilities.clock_tick_ns)
        self._notice_lapse()
        await self._set_clock()
        while not self._queues.is_idle or await fabric.wait_for(self._take_one()):
            if not await fabric.pause_until(fabric.now_ns() + period_ns):
                break
            self._notice_lapse()
            if self._needs_clock():
                await self._set_clock()
            self._decode_waiting()
            self._queues.advance(fabric.now_ns() - period_ns)
            self._tables.flush()
        await self._finish()

    def _notice_lapse(self) -> None:
        """Its clock and its sequence numbers are then no longer known."""
        if self._lapses != self._switch.lapses:
            self._lapses, self._clock = self._switch.lapses, None
            self._unsynchronised = set(range(len(_STREAM_TABLES)))
            for stream in self._unsynchronised:
                self._miss(stream, self._fabric.now_ns(), None, "restart")
                self._heard_ns[stream] = self._fabric.now_ns()
            self._tables.flush()

    async def _take_one(self) -> None:
        self._taken.append(await self._packets.get())

    def _needs_clock(self) -> bool:
        clock, time = self._clock, self._fabric.time
        if not clock or (time and time.anchor != clock.anchor):
            return True
        return self._fabric.now_ns() > clock.time_ns + _CLOCK_LIFE_NS

    async def _set_clock(self) -> None:
        with suppress(SwitchUnreachableError):
            self._clock = await read_clock(self._fabric, self._switch)

    async def _finish(self) -> None:
        fabric, switch, stopped_ns = self._fabric, self._switch, self._fabric.now_ns()
        self._notice_lapse()
        try:
            due = await switch.read_counter(_DUE_COUNTER, range(len(_STREAM_TABLES)))
            too_long = (await switch.read_counter(_TOO_LONG_COUNTER, [0]))[0]
            # The reply comes behind the reports that are on their way.
            clock = await read_clock(fabric, switch)
        except SwitchUnreachableError:
            self._decode_waiting()
            for stream in range(len(_STREAM_TABLES)):
                self._miss(stream, stopped_ns, None, "unreachable")
        else:
            self._clock = self._clock or clock
            self._decode_waiting()
            for stream, count in due.items():
                missing = count - self._accounted[stream]
                if self._lapses:  # a sequence number then gave only the low bits
                    missing = (missing + SEQUENCES // 2) % SEQUENCES - SEQUENCES // 2
                if missing > 0 and stream not in self._unsynchronised:
                    self._miss(stream, stopped_ns, missing)
            if too_long:
                fabric.mark_gap(
                    "int_paths", switch.name, 0, "too_long", None if self._lapses else too_long
                )
        self._queues.finish(stopped_ns)
        for table, count in self._unkept.items():
            fabric.mark_gap(table, switch.name, self._tables.full_ns, "full", count)
        self._tables.flush()

    def _decode_waiting(self) -> None:
        if not (clock := self._clock):
            return
        packets, self._taken = self._taken, []
        packets += [self._packets.get_nowait() for _ in range(self._packets.qsize())]
        for packet in packets:
            try:
                for report in decode_reports(packet.frame[_UDP_PAYLOAD:]):
                    _check(report)
                    self._take(report, clock.time_of_ticks(report.own_hop.ingress_time or 0))
            except ReportError:
                # If it was the switch's own, it also leaves a hole in the sequence.
                self._switch.counts["malformed_reports"] += 1

    def _take(self, report: Report, time_ns: int) -> None:
        stream = report.hardware_id
        step = (report.sequence - self._accounted[stream]) % SEQUENCES
        if stream in self._unsynchronised:
            self._unsynchronised.remove(stream)
        elif step > 1:
            self._miss(stream, time_ns, step - 1)
        self._accounted[stream] += step
        self._heard_ns[stream] = time_ns
        if not self._tables.add(report, self._switch.name, time_ns):
            self._unkept[_STREAM_TABLES[stream]] += 1
        if report.congested:
            self._queues.see(report, time_ns)

    def _miss(
        self, stream: int, until_ns: int, count: int | None, reason: str = "unreported"
    ) -> None:
        since_ns, table = min(self._heard_ns[stream], until_ns), _STREAM_TABLES[stream]
        if stream == _QUEUES:
            self._queues.missed_ns = until_ns
        if count and self._tables.is_full:
            self._unkept[table] += count
        else:
            self._tables.append("gaps", since_ns, until_ns, table, self._switch.name, reason, count)

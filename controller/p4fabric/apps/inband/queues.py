"""Turns one switch's queue reports into bursts, and those into findings."""

from collections import Counter

from p4fabric.app import Fabric
from p4fabric.apps.inband.tables import Tables, dotted
from p4fabric.inband.bursts import BurstFinder, Incident
from p4fabric.inband.plan import Plan, short_time_ns
from p4fabric.inband.reports import Report
from p4fabric.switch import Switch
from p4fabric.units import format_size, format_time

_NAMED_SENDERS = 3


class QueueWatch:
    def __init__(self, fabric: Fabric, switch: Switch, plan: Plan, tables: Tables) -> None:
        self._switch, self._plan, self._tables = switch, plan, tables
        self._ports = fabric.topology.ports[switch.name]
        self._hosts = {int(host.ip): host.name for host in fabric.topology.hosts}
        self._finders: dict[tuple[int, int], BurstFinder] = {}  # by port and queue
        self.missed_ns = -(2**62)  # the latest time at which a report may have gone missing

    @property
    def is_idle(self) -> bool:
        return not self._finders

    def see(self, report: Report, arrival_ns: int) -> None:
        hop = report.own_hop
        port = self._ports.get(hop.egress_port or 0)
        if port is None or hop.queue_depth is None:
            return
        key = port.number, hop.queue_id or 0
        if key not in self._finders:
            self._finders[key] = BurstFinder(self._plan.quiet_depth, short_time_ns(port.rate_bps))
        latency_ns = round((hop.latency or 0) * self._switch.capabilities.clock_tick_ns)
        self._finders[key].see(
            arrival_ns + latency_ns, hop.queue_depth, latency_ns, report.flow, self.missed_ns
        )

    def advance(self, time_ns: int) -> None:
        for finder in self._finders.values():
            finder.advance(time_ns)
        self._record()

    def finish(self, time_ns: int) -> None:
        for finder in self._finders.values():
            finder.finish(time_ns, self.missed_ns)
        self._record()

    def _record(self) -> None:
        name, tables = self._switch.name, self._tables
        for (number, queue_id), finder in list(self._finders.items()):
            port = self._ports[number]
            for burst in finder.bursts if not tables.is_full else ():
                tables.append(
                    "int_bursts",
                    *(burst.start_ns, burst.last_ns if burst.ended else None, name, port.peer),
                    *(queue_id, *tables.queue_size(name, burst.peak_depth), burst.peak_latency_ns),
                    *(len(burst.flows), burst.exact),
                )
            for incident in finder.incidents:
                is_short = incident.longest_ns <= short_time_ns(port.rate_bps)
                kind = "microburst" if is_short else "standing_queue"
                place = f"{name}->{port.peer}"
                tables.append("findings", incident.start_ns, kind, place, self._describe(incident))
            finder.bursts.clear()
            finder.incidents.clear()
            if finder.is_idle:
                del self._finders[number, queue_id]

    def _describe(self, incident: Incident) -> str:
        size_bytes, packets = self._tables.queue_size(self._switch.name, incident.peak_depth)
        size = f"{packets:,} packets" if size_bytes is None else format_size(size_bytes)
        longest = format_time(incident.longest_ns)
        when = f"for {longest}"
        if incident.bursts > 1:
            span = format_time(incident.last_ns - incident.start_ns)
            when = f"{incident.bursts:,} times in {span}, for up to {longest}"
        senders = Counter[int]()
        for flow, reports in incident.flows.items():
            senders[flow.src_ip] += reports
        names = [self._hosts.get(ip, dotted(ip)) for ip, _ in senders.most_common(_NAMED_SENDERS)]
        others = len(senders) - len(names)
        return (
            f"the queue built up {when}, reaching {size} and delaying packets by "
            f"{format_time(incident.peak_latency_ns)}; senders include {', '.join(names)}"
            + (f" and {others} more" if others else "")
            + ("" if incident.ended else "; its end was not seen")
            + ("" if incident.exact else "; some reports are missing")
        )

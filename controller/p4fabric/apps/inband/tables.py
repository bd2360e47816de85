"""INT's tables, and the rows that a report makes in them."""

from collections import defaultdict
from functools import lru_cache
from ipaddress import IPv4Address

import pyarrow as pa

from p4fabric import tables
from p4fabric.app import Fabric
from p4fabric.apps.drops import DropReason
from p4fabric.apps.inband.delays import Delays
from p4fabric.inband.reports import Hop, Report
from p4fabric.topology import Topology


def _columns(kind: pa.DataType, names: str) -> list[tuple[str, pa.DataType]]:
    return [(name, kind) for name in names.split()]


_INTEGER, _TEXT = pa.int64(), pa.string()
_PACKET = [
    ("time_ns", _INTEGER),
    *_columns(_TEXT, "src_ip dst_ip"),
    *_columns(_INTEGER, "proto src_port dst_port ip_id"),
]
_PATH = [("path", _TEXT), *_columns(pa.bool_(), "hops_exceeded mtu_exceeded")]
_HOP = [
    *_columns(_TEXT, "upstream switch downstream"),
    *_columns(_INTEGER, "latency_ns queue_id queue_bytes queue_packets"),
]

SCHEMAS = {
    "int_paths": pa.schema([*_PACKET, *_PATH]),
    "int_delays": pa.schema(
        [*_PACKET, *_columns(_TEXT, "source sink"), *_columns(_INTEGER, "delay_ns error_ns")]
    ),
    "int_hops": pa.schema(
        [*_PACKET, *_HOP, *_columns(_INTEGER, "ingress_ticks egress_ticks ip_bytes")]
    ),
    "int_queues": pa.schema([*_PACKET, *_HOP, ("ip_bytes", _INTEGER)]),
    "int_drops": pa.schema([*_PACKET, *_columns(_TEXT, "upstream switch reason"), *_PATH]),
    "int_bursts": pa.schema(
        [
            *_columns(_INTEGER, "time_ns until_ns"),
            *_columns(_TEXT, "switch downstream"),
            *_columns(_INTEGER, "queue_id peak_bytes peak_packets peak_latency_ns flows"),
            ("exact", pa.bool_()),
        ]
    ),
}


def node_ids(topology: Topology) -> dict[str, int]:
    return {name: number for number, name in enumerate(topology.switches, 1)}


@lru_cache(maxsize=2**16)
def dotted(address: int) -> str:
    return str(IPv4Address(address))


class Tables:
    """Rows wait here until `flush`. It keeps those of `max_reports` reports, from all switches."""

    def __init__(self, fabric: Fabric, max_reports: int) -> None:
        self._fabric, self._room = fabric, max_reports
        self._names = {number: name for name, number in node_ids(fabric.topology).items()}
        self._rows: defaultdict[str, list[tuple[object, ...]]] = defaultdict(list)
        self._delays = fabric.time and Delays(fabric, fabric.time)
        self.full_ns = 0  # the time of the last report that was kept

    @property
    def is_full(self) -> bool:
        return self._room == 0

    def add(self, report: Report, switch: str, time_ns: int) -> bool:
        """Whether there was room. `time_ns` is when the packet entered the switch that reports."""
        if self.is_full:
            return False
        self._room -= 1
        self.full_ns = time_ns
        src, dst, *rest = report.flow
        own, packet = report.own_hop, (dotted(src), dotted(dst), *rest, report.ip_id)
        if report.dropped:
            reason = DropReason(report.drop_reason or 0).name.lower()
            where = self._peer(switch, own.ingress_port), switch
            self.append("int_drops", time_ns, *packet, *where, reason, *self._path(report))
        elif own.latency is None:
            self.append("int_paths", time_ns, *packet, *self._path(report))
            if self._delays and report.earlier_hops:
                first = report.earlier_hops[0]
                ends = self._name(first), switch
                self._delays.add(time_ns, packet, ends, first.ingress_time, own.ingress_time)
            for hop in report.earlier_hops:
                times = hop.ingress_time, hop.egress_time
                self.append("int_hops", time_ns, *packet, *self._hop(hop), *times, report.ip_bytes)
        else:
            if report.tracked:
                times = own.ingress_time, (own.ingress_time or 0) + own.latency
                self.append("int_hops", time_ns, *packet, *self._hop(own), *times, report.ip_bytes)
            if report.congested:
                left_ns = time_ns + (self._latency_ns(switch, own) or 0)
                self.append("int_queues", left_ns, *packet, *self._hop(own), report.ip_bytes)
        return True

    def append(self, table: str, *row: object) -> None:
        self._rows[table].append(row)

    def flush(self, *, is_last: bool = False) -> None:
        for row in self._delays.take_ready(is_last=is_last) if self._delays else ():
            self.append("int_delays", *row)
        for table, rows in self._rows.items():
            names = (SCHEMAS | tables.SCHEMAS)[table].names
            columns = zip(names, zip(*rows, strict=True), strict=True)
            self._fabric.recorder.extend(table, dict(columns))
        self._rows.clear()

    def queue_size(self, switch: str, depth: int | None) -> tuple[int | None, int | None]:
        """In bytes or else in packets, whichever the switch counts."""
        capabilities = self._fabric.switches[switch].capabilities
        if depth is None or capabilities.queue_unit == "packets":
            return None, depth
        return depth * capabilities.queue_unit_bytes, None

    def _name(self, hop: Hop) -> str:
        return self._names.get(hop.node or 0) or f"node {hop.node}"

    def _path(self, report: Report) -> tuple[str, bool, bool]:
        path = "->".join(map(self._name, (*report.earlier_hops, report.own_hop)))
        return path, report.hops_exceeded, report.mtu_exceeded

    def _peer(self, switch: str, number: int | None) -> str | None:
        ports = self._fabric.topology.ports[switch]
        return ports[number].peer if number and number in ports else None

    def _latency_ns(self, switch: str, hop: Hop) -> int | None:
        tick_ns = self._fabric.switches[switch].capabilities.clock_tick_ns
        return None if hop.latency is None else round(hop.latency * tick_ns)

    def _hop(self, hop: Hop) -> tuple[object, ...]:
        switch = self._name(hop)
        if switch not in self._fabric.switches:
            # Its ports and its units are unknown.
            return None, switch, None, None, hop.queue_id, None, None
        return (
            *(self._peer(switch, hop.ingress_port), switch, self._peer(switch, hop.egress_port)),
            *(self._latency_ns(switch, hop), hop.queue_id),
            *self.queue_size(switch, hop.queue_depth),
        )

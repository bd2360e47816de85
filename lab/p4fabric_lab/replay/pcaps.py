"""A trace from the hosts' own captures: what each sent, tagged by whether the other saw it."""

from collections.abc import Mapping
from dataclasses import dataclass
from ipaddress import IPv4Address
from pathlib import Path

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from p4fabric.topology import Topology
from p4fabric_engine.hosts.frames import IP_OFFSET, ROUTER_MAC, TCP_PROTOCOL, UDP_PROTOCOL
from p4fabric_engine.network.agenda import HORIZON_PS
from p4fabric_engine.network.link import PS_PER_NS
from p4fabric_engine.replay.connection import Sent
from p4fabric_engine.replay.replayer import Trace
from p4fabric_engine.replay.streams import Integers, places
from p4fabric_lab.errors import suggest
from p4fabric_lab.inputs.place import Place
from p4fabric_lab.replay.captures import HEADER_BYTES, Capture, read_capture, read_numbers
from p4fabric_lab.results.parts import counted

_SUFFIXES = (".pcap", ".pcapng", ".cap", ".gz")
# Offsets and sizes in a row of headers.
_FIELDS = {
    "length": (2, 2),
    "ip_id": (4, 2),
    "fragment": (6, 2),
    "proto": (9, 1),
    "checksum": (10, 2),
    "src_ip": (12, 4),
    "dst_ip": (16, 4),
    "src_port": (20, 2),
    "dst_port": (22, 2),
    "sequence": (24, 4),
}
FLOW_KEY = ("src_ip", "dst_ip", "proto", "src_port", "dst_port")
_IP_BYTES, _TCP_OFFSET_BYTE = 20, 32
_FRAGMENT_OFFSET_MASK = 0x1FFF
_LONGEST_NS = HORIZON_PS // PS_PER_NS // 2

_Headers = NDArray[np.uint8]


@dataclass(frozen=True)
class Captured:
    """`flows` has `FLOW_KEY`, as numbers, for each `flow` of the trace."""

    trace: Trace
    flows: dict[str, Integers]
    notes: list[str]


def _get(headers: _Headers, name: str) -> Integers:
    offset, size = _FIELDS[name]
    return read_numbers(headers.ravel(), np.arange(len(headers)) * HEADER_BYTES + offset, size)


def _put(headers: _Headers, name: str, values: Integers | int) -> None:
    offset, size = _FIELDS[name]
    for byte in range(size):
        headers[:, offset + byte] = values >> 8 * (size - 1 - byte) & 0xFF


def _segments(capture: Capture, mtu_bytes: int) -> tuple[Integers, _Headers]:
    """As on the wire. Linux captures before its NIC cuts TCP up, and after it has joined it."""
    headers, ip_bytes = capture.headers, capture.ip_bytes
    header_bytes = 4 * ((headers[:, 0] & 0xF) + (headers[:, _TCP_OFFSET_BYTE] >> 4)).astype(int)
    is_joined = (_get(headers, "proto") == TCP_PROTOCOL) & (ip_bytes > mtu_bytes)
    full_bytes = mtu_bytes - header_bytes
    counts = np.where(is_joined, -((header_bytes - ip_bytes) // full_bytes), 1)
    whole, place = np.repeat(np.arange(len(counts)), counts), places(counts)
    headers, before_bytes = headers[whole], place * full_bytes[whole]
    rest_bytes = ip_bytes[whole] - before_bytes
    _put(
        headers, "length", np.where(is_joined[whole], np.minimum(rest_bytes, mtu_bytes), rest_bytes)
    )
    _put(headers, "ip_id", _get(headers, "ip_id") + place)
    _put(headers, "sequence", _get(headers, "sequence") + before_bytes)
    return capture.time_ns[whole], headers


def _files(folder: Path, topology: Topology) -> list[tuple[Path, str]]:
    """Each with its host. `run --pcap` also captures between switches, which is of no use here."""
    found = []
    for path in sorted(path for path in folder.iterdir() if path.suffix.lower() in _SUFFIXES):
        ends = [path.stem] if path.stem in topology.ports else path.stem.split("_to_")
        if hosts := [end for end in ends if end in topology.host_by_name]:
            found.append((path, hosts[0]))
        elif len(ends) != 2 or not all(end in topology.ports for end in ends):
            read_capture(path)
            choices = suggest(path.stem, topology.host_by_name)
            raise Place.of(path).error(f"name each capture after its host; {choices}")
    if not found:
        raise Place.of(folder).error("it holds neither a result nor captures, such as h1.pcap")
    return found


def read_captures(
    folder: Path, topology: Topology, addresses: Mapping[str, IPv4Address], mtu_bytes: int
) -> Captured:
    """`addresses` are those that hosts really had, where they are not the topology's."""
    ours = {int(addresses.get(host.name, host.ip)): int(host.ip) for host in topology.hosts}
    real = np.array(sorted(ours))
    mapped = np.array([ours[address] for address in real.tolist()])
    sent, seen, notes = [], [], []
    spans: dict[int, Integers] = {}
    for path, host in _files(folder, topology):
        capture, ip = read_capture(path), int(topology.host_by_name[host].ip)
        time_ns, headers = _segments(capture, mtu_bytes)
        src, dst = _get(headers, "src_ip"), _get(headers, "dst_ip")
        is_ours = np.isin(src, real) & np.isin(dst, real) & (src != dst)
        src, dst = (mapped[real.searchsorted(each[is_ours])] for each in (src, dst))
        time_ns, headers = time_ns[is_ours], headers[is_ours]
        _put(headers, "src_ip", src)
        _put(headers, "dst_ip", dst)
        sent.append((time_ns[src == ip], headers[src == ip]))
        seen.append(headers[dst == ip])
        if (dst == ip).any():
            spans[ip] = np.concatenate([spans.get(ip, time_ns[:0]), np.sort(time_ns)[[0, -1]]])
        if others := capture.skipped + int((~is_ours).sum() + ((src != ip) & (dst != ip)).sum()):
            left_out = counted(others, "packet")
            notes.append(f"{path}: left out {left_out}, not IPv4 between {host} and another host")
        if capture.is_cut_short:
            notes.append(f"{path}: it ends within a packet")
    time_ns, headers = (np.concatenate(parts) for parts in zip(*sent, strict=True))
    if not len(time_ns):
        raise Place.of(folder).error(
            "no capture has an IPv4 packet from its host to another; "
            "if their addresses were not the topology's, give each as --address HOST=IP"
        )
    if np.ptp(time_ns) > _LONGEST_NS:
        raise Place.of(folder).error("the captures span over 37 minutes; do the clocks agree?")
    return _trace(time_ns, headers, np.concatenate(seen), spans, notes)


def _numbered(columns: list[Integers]) -> Integers:
    """The same number for rows that are the same."""
    rows = np.ascontiguousarray(np.column_stack(columns))
    keys = pa.FixedSizeBinaryArray.from_buffers(
        pa.binary(rows.strides[0]), len(rows), [None, pa.py_buffer(rows)]
    )
    numbers: Integers = keys.dictionary_encode().indices.to_numpy().astype(np.int64)
    return numbers


def _arrivals(headers: _Headers, seen: _Headers) -> NDArray[np.bool_]:
    """Of packets that are alike, the first ones are taken to be those that came."""
    both = np.concatenate([headers, seen])
    sequence = _get(both, "sequence") * (_get(both, "proto") == TCP_PROTOCOL)
    kinds = _numbered([*(_get(both, name) for name in (*FLOW_KEY, "ip_id")), sequence])
    sent, came = kinds[: len(headers)], np.bincount(kinds[len(headers) :], minlength=len(both))
    rank = np.empty_like(sent)
    rank[np.argsort(sent, kind="stable")] = places(np.bincount(sent))
    has_arrived: NDArray[np.bool_] = rank < came[sent]
    return has_arrived


def _trace(
    time_ns: Integers,
    headers: _Headers,
    seen: _Headers,
    spans: Mapping[int, Integers],
    notes: list[str],
) -> Captured:
    packets = np.zeros(len(time_ns), Sent.layout().dtype)
    key = {name: _get(headers, name) for name in FLOW_KEY}
    has_ports = np.isin(key["proto"], (TCP_PROTOCOL, UDP_PROTOCOL))
    has_ports &= _get(headers, "fragment") & _FRAGMENT_OFFSET_MASK == 0
    key |= {name: key[name] * has_ports for name in ("src_port", "dst_port")}
    packets["flow"] = _numbered(list(key.values()))
    packets["time_ps"] = (time_ns - time_ns.min()) * PS_PER_NS
    packets["number"], packets["length"] = (
        _get(headers, "ip_id"),
        _get(headers, "length") + IP_OFFSET,
    )
    packets["offset"] = np.arange(len(packets)) * (IP_OFFSET + HEADER_BYTES)
    packets["held"] = np.minimum(packets["length"], IP_OFFSET + HEADER_BYTES)
    packets["has_arrived"] = _arrivals(headers, seen)
    packets["is_fate_unknown"] = ~packets["has_arrived"]
    for ip, span_ns in spans.items():
        is_watched = (key["dst_ip"] == ip) & (time_ns >= span_ns.min()) & (time_ns <= span_ns.max())
        packets["is_fate_unknown"] &= ~is_watched
    if unknown := int(packets["is_fate_unknown"].sum()):
        where = "went where, or when, nothing was captured, and queues drop those by their own rule"
        notes.append(f"{counted(unknown, 'packet')} {where}")
    firsts = np.unique(packets["flow"], return_index=True)[1]
    flows = {name: column[firsts] for name, column in key.items()}
    return Captured(Trace(packets, _frames(headers)), flows, notes)


def _frames(headers: _Headers) -> bytes:
    headers[:, 0] = 0x45  # any options have been left out
    _put(headers, "checksum", 0)
    words = np.ascontiguousarray(headers[:, :_IP_BYTES]).view(">u2")
    _put(headers, "checksum", -words.sum(axis=1, dtype=np.int64) % 0xFFFF)
    ethernet = np.frombuffer(ROUTER_MAC.to_bytes(6) + bytes(6) + b"\x08\x00", np.uint8)
    return np.hstack([np.tile(ethernet, (len(headers), 1)), headers]).tobytes()

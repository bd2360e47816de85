"""Decodes P4.org's Telemetry Report 2.0, and the INT-MD 2.1 stack inside a report.

It reads reports of type INT about IPv4 packets, whose stack follows a UDP header of its own.
Times and depths stay in the units of the switch that gave them.
"""

import struct
from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple

from p4fabric.inband.instructions import FIXED_BYTES, words_of_bit

INT_PORT = 61021
REPORT_PORT = 61020
SEQUENCES = 2**22

_GROUP = struct.Struct("!II")
_INDIVIDUAL = struct.Struct("!BBBBH6x")
_IPV4 = struct.Struct("!BxHHHxB2xII")
_INT = struct.Struct("!2xH4xBBxBBxBxH6x")
_PORTS = struct.Struct("!HH")
_VERSION, _INT_OF_IPV4, _MD_BEFORE_L4, _TO_THE_END = 2, 0x14, 0x18, 0xFF
_TCP, _UDP = 6, 17
_DROP_BIT = 15


class ReportError(ValueError):
    """The bytes are not a report that this module reads."""


class Hop(NamedTuple):
    """What was not asked for, or is not available, is None."""

    node: int | None
    ingress_port: int | None
    egress_port: int | None
    latency: int | None
    queue_id: int | None
    queue_depth: int | None
    ingress_time: int | None
    egress_time: int | None


class Flow(NamedTuple):
    """The ports are None if the report does not show them."""

    src_ip: int
    dst_ip: int
    proto: int
    src_port: int | None
    dst_port: int | None


class Report(NamedTuple):
    hardware_id: int
    sequence: int
    dropped: bool
    congested: bool
    tracked: bool
    own_hop: Hop  # of the switch that reports
    drop_reason: int | None
    flow: Flow
    ip_id: int
    ip_bytes: int  # with any telemetry that it had there
    earlier_hops: tuple[Hop, ...]  # from the source on
    hops_exceeded: bool
    mtu_exceeded: bool


def decode_reports(payload: bytes) -> list[Report]:
    """The individual reports in one UDP payload."""
    try:
        word, node = _GROUP.unpack_from(payload)
        if word >> 28 != _VERSION:
            raise ReportError(f"the report's version is {word >> 28}, and not {_VERSION}")
        reports, start = [], _GROUP.size
        while start < len(payload):
            words = _INDIVIDUAL.unpack_from(payload, start)[1]
            end = len(payload) if words == _TO_THE_END else start + 4 + 4 * words
            if end > len(payload):
                raise ReportError("the report is shorter than its length says")
            reports.append(_decode(payload[start:end], word, node))
            start = end
    except struct.error:
        raise ReportError("the report ends within a header") from None
    return reports


def _decode(data: bytes, group_word: int, node: int) -> Report:
    types, _, metadata_words, flags, bits = _INDIVIDUAL.unpack_from(data)
    if types != _INT_OF_IPV4:
        raise ReportError(f"the report's types are {types:#04x}: it is not INT about IPv4")
    # In a report, the bit of the node id is reserved, and the last is the drop reason's.
    read_hop, words = _hop_reader(bits & 0x7FFF)
    if words > metadata_words:
        raise ReportError("the report has less metadata than its bits say")
    own_hop = Hop(node, *read_hop(data, _INDIVIDUAL.size)[1:])
    start = _INDIVIDUAL.size + 4 * metadata_words
    first, ip_bytes, ip_id, fragment, proto, src, dst = _IPV4.unpack_from(data, start)
    reason = data[_INDIVIDUAL.size + 4 * words - 3] if bits & 0x8000 >> _DROP_BIT else None

    start += 4 * (first & 0xF)
    has_header = fragment & 0x1FFF == 0
    hops: tuple[Hop, ...] = ()
    limits = 0
    if has_header and proto == _UDP and len(data) >= start + FIXED_BYTES:
        port, kind, words, inner_proto, md_flags, hop_words, bits = _INT.unpack_from(data, start)
        if port == INT_PORT and kind & 0xFC == _MD_BEFORE_L4:
            bottom = start + 12 + 4 * words
            hops = _stack(data, start + FIXED_BYTES, bottom, 4 * (hop_words & 0x1F), bits)
            proto, start, limits = inner_proto, bottom, md_flags
    has_ports = has_header and proto in (_TCP, _UDP) and len(data) >= start + _PORTS.size
    src_port, dst_port = _PORTS.unpack_from(data, start) if has_ports else (None, None)
    return Report(
        hardware_id=group_word >> 22 & 0x3F,
        sequence=group_word % SEQUENCES,
        dropped=bool(flags & 0x80),
        congested=bool(flags & 0x40),
        tracked=bool(flags & 0x20),
        own_hop=own_hop,
        drop_reason=reason,
        flow=Flow(src, dst, proto, src_port, dst_port),
        ip_id=ip_id,
        ip_bytes=ip_bytes,
        earlier_hops=hops,
        hops_exceeded=bool(limits & 0x04),
        mtu_exceeded=bool(limits & 0x02),
    )


def _stack(data: bytes, top: int, bottom: int, hop_bytes: int, bits: int) -> tuple[Hop, ...]:
    if bottom == top:
        return ()
    read_hop, words = _hop_reader(bits)
    if bottom < top or hop_bytes < max(4 * words, 4) or (bottom - top) % hop_bytes:
        raise ReportError("the stack's lengths do not agree with its instructions")
    return tuple(read_hop(data, start) for start in reversed(range(top, bottom, hop_bytes)))


@lru_cache(maxsize=64)
def _hop_reader(bits: int) -> tuple[Callable[[bytes, int], Hop], int]:
    """How to read the metadata that these bits stand for, and its length in words."""
    asked = [bit for bit in range(16) if bits & 0x8000 >> bit]
    layout = struct.Struct("!" + "".join("IQ"[words_of_bit(bit) - 1] for bit in asked))
    unavailable = [2 ** (32 * words_of_bit(bit)) - 1 for bit in asked]

    def read(data: bytes, start: int) -> Hop:
        values: list[int | None] = [None] * 16
        for bit, value, ones in zip(
            asked, layout.unpack_from(data, start), unavailable, strict=True
        ):
            if value != ones:
                values[bit] = value
        node, ports, latency, queue, ingress_time, egress_time = values[:6]
        ingress_port, egress_port = (None, None) if ports is None else divmod(ports, 2**16)
        queue_id, depth = (None, None) if queue is None else divmod(queue, 2**24)
        return Hop(
            node, ingress_port, egress_port, latency, queue_id, depth, ingress_time, egress_time
        )

    return read, layout.size // 4

"""Reads the IPv4 packets of a pcap file, as far as their TCP or UDP header."""

import struct
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from p4fabric_lab.inputs.place import Place

HEADER_BYTES = 40  # of IPv4 without its options, and of TCP

_FILE_BYTES, _RECORD_BYTES = 24, 16
# By the file's first bytes: its byte order, and the nanoseconds in its unit of time.
_KINDS = {
    b"\xa1\xb2\xc3\xd4": (">", 1000),
    b"\xd4\xc3\xb2\xa1": ("<", 1000),
    b"\xa1\xb2\x3c\x4d": (">", 1),
    b"\x4d\x3c\xb2\xa1": ("<", 1),
}
_OTHER_FORMATS = {
    b"\x0a\x0d\x0d\x0a": "this is pcapng; convert it with `editcap -F nsecpcap IN OUT`",
    b"\x1f\x8b": "this is compressed; unpack it with gunzip",
}
# By link type: where its EtherType is, and the size of its header.
_LINKS = {1: (12, 14), 113: (14, 16), 276: (0, 20), 101: (None, 0), 228: (None, 0)}
_IPV4, _VLAN_TAGS, _VLAN_BYTES = 0x0800, (0x8100, 0x88A8), 4
_PORTS_BYTES, _PLAIN_IP_BYTES = 4, 20
_PADDING_BYTES = 128
_MOST_GATHERED_BYTES = 2**19  # Linux's GSO_MAX_SIZE is just under this

Integers = NDArray[np.int64]


@dataclass(frozen=True)
class Capture:
    """`headers` has a row for each packet. What was not captured of it is zero."""

    time_ns: Integers
    ip_bytes: Integers
    headers: NDArray[np.uint8]
    skipped: int  # packets that are not sound IPv4, or are cut off before their ports
    is_cut_short: bool


def read_numbers(data: NDArray[np.uint8], offsets: Integers, size: int) -> Integers:
    """In network order."""
    numbers = np.zeros(len(offsets), np.int64)
    for byte in range(size):
        numbers = numbers << 8 | data[offsets + byte]
    return numbers


def _open(path: Path) -> tuple[bytes, str, int, int]:
    """Its content, its byte order, its unit of time and its link type."""
    place = Place.of(path)
    try:
        content = path.read_bytes()
    except OSError as error:
        raise place.error(f"cannot read it: {error.strerror}") from None
    if content[:4] not in _KINDS or len(content) < _FILE_BYTES:
        causes = (cause for start, cause in _OTHER_FORMATS.items() if content.startswith(start))
        raise place.error(next(causes, "this is not a pcap file"))
    order, unit_ns = _KINDS[content[:4]]
    link = struct.unpack_from(f"{order}I", content, 20)[0] & 0xFFFF
    if link not in _LINKS:
        raise place.error(
            f"its link type is {link}; replay reads Ethernet, Linux's cooked captures and raw IP"
        )
    return content, order, unit_ns, link


def _records(content: bytes, order: str) -> Iterator[tuple[int, int, int, int, int]]:
    """Where each whole one's bytes begin, and the four numbers of its header."""
    unpack, start = struct.Struct(f"{order}4I").unpack_from, _FILE_BYTES + _RECORD_BYTES
    while start <= len(content):
        seconds, fraction, held, length = unpack(content, start - _RECORD_BYTES)
        if start + held > len(content):
            return
        yield start, seconds, fraction, held, length
        start += held + _RECORD_BYTES


def frames_in(path: Path) -> list[bytes]:
    content, order, _, _ = _open(path)
    return [content[start : start + held] for start, _, _, held, _ in _records(content, order)]


def read_capture(path: Path) -> Capture:
    content, order, unit_ns, link = _open(path)
    numbers = np.fromiter(chain.from_iterable(_records(content, order)), np.int64)
    starts, seconds, fraction, held, length = numbers.reshape(-1, 5).T
    data = np.frombuffer(content + bytes(_PADDING_BYTES), np.uint8)
    type_offset, link_bytes = _LINKS[link]
    ip = starts + link_bytes
    kinds = np.full(len(ip), _IPV4)
    if type_offset is not None:
        kinds = read_numbers(data, starts + type_offset, 2)
        for _ in _VLAN_TAGS:
            is_tagged = np.isin(kinds, _VLAN_TAGS)
            kinds = np.where(is_tagged, read_numbers(data, ip + 2, 2), kinds)
            ip += _VLAN_BYTES * is_tagged
    ports, ends = ip + 4 * (data[ip] & 0xF).astype(np.int64), starts + held
    is_usable = (kinds == _IPV4) & (data[ip] >> 4 == 4) & (ports >= ip + _PLAIN_IP_BYTES)
    is_usable &= ports + _PORTS_BYTES <= ends
    headers = np.empty((len(ip), HEADER_BYTES), np.uint8)
    for byte in range(HEADER_BYTES):
        at = ip + byte if byte < _PLAIN_IP_BYTES else ports + (byte - _PLAIN_IP_BYTES)
        headers[:, byte] = data[at] * (at < ends)
    # Linux leaves the length 0 in what it has gathered to more than 64 KB.
    stated_bytes = read_numbers(data, ip + 2, 2)
    ip_bytes = np.where(stated_bytes, stated_bytes, length - (ip - starts))
    is_usable &= (ip_bytes >= _PLAIN_IP_BYTES) & (ip_bytes <= _MOST_GATHERED_BYTES)
    return Capture(
        (seconds * 10**9 + fraction * unit_ns)[is_usable],
        ip_bytes[is_usable],
        headers[is_usable],
        skipped=int((~is_usable).sum()),
        is_cut_short=int(ends.max(initial=_FILE_BYTES)) != len(content),
    )

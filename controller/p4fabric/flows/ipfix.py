"""Flow counts as IPFIX messages (RFC 7011). End to end, they are also an IPFIX file (RFC 5655).

Each switch is an observation domain. Every message carries the template, and fits one packet, so
a collector may start at any time and lose any message.
"""

import struct
from collections.abc import Iterator

import numpy as np
from numpy.typing import ArrayLike

from p4fabric.sketch import DST, LABEL, PORTS, SRC, VALUE, Words

_VERSION = 10
_TEMPLATE_SET, _OPTIONS_TEMPLATE_SET, _FLOW_SET, _NAME_SET = 2, 3, 256, 257
_OBSERVATION_DOMAIN_ID, _OBSERVATION_DOMAIN_NAME = 149, 300
_VARIABLE_LENGTH = 0xFFFF
_MAX_SHORT_STRING_BYTES = 254
_HEADER = struct.Struct("!HHIII")
_MAX_MESSAGE_BYTES = 1400

# IANA's information elements: name, number and encoding.
_ELEMENTS = (
    ("sourceIPv4Address", 8, ">u4"),
    ("destinationIPv4Address", 12, ">u4"),
    ("protocolIdentifier", 4, "u1"),
    ("sourceTransportPort", 7, ">u2"),
    ("destinationTransportPort", 11, ">u2"),
    ("packetDeltaCount", 2, ">u8"),
    ("flowStartMilliseconds", 152, ">u8"),
    ("flowEndMilliseconds", 153, ">u8"),
)
_RECORD = np.dtype([(name, encoding) for name, _, encoding in _ELEMENTS])


def _set(set_id: int, body: bytes) -> bytes:
    return struct.pack("!HH", set_id, 4 + len(body)) + body


def _shorts(*values: int) -> bytes:
    return struct.pack(f"!{len(values)}H", *values)


_FIELDS = [short for name, number, _ in _ELEMENTS for short in (number, _RECORD[name].itemsize)]
_TEMPLATE = _set(_TEMPLATE_SET, _shorts(_FLOW_SET, len(_ELEMENTS), *_FIELDS))
_NAME_FIELDS = _OBSERVATION_DOMAIN_ID, 4, _OBSERVATION_DOMAIN_NAME, _VARIABLE_LENGTH
_NAME_TEMPLATE = _set(_OPTIONS_TEMPLATE_SET, _shorts(_NAME_SET, 2, 1, *_NAME_FIELDS))
_RECORDS_PER_MESSAGE = (_MAX_MESSAGE_BYTES - _HEADER.size - len(_TEMPLATE) - 4) // _RECORD.itemsize


class Exporter:
    """One switch's stream. `origin_ns` is time 0, in nanoseconds since 1970."""

    def __init__(self, domain: int, name: str, origin_ns: int) -> None:
        self._domain, self._origin_ns = domain, origin_ns
        self._name = name.encode()[:_MAX_SHORT_STRING_BYTES].decode(errors="ignore").encode()
        self._records_sent = 0

    def messages(self, flows: Words, start_ns: ArrayLike, end_ns: ArrayLike) -> Iterator[bytes]:
        """The first of all names the switch. Times are one for all, or one for each."""
        records = np.empty(len(flows), _RECORD)
        columns = (
            *flows[:, [SRC, DST, LABEL]].T,
            flows[:, PORTS] >> 16,
            flows[:, PORTS] & 0xFFFF,
            flows[:, VALUE],
            *((np.asarray(time_ns) + self._origin_ns) // 10**6 for time_ns in (start_ns, end_ns)),
        )
        for (name, _, _), column in zip(_ELEMENTS, columns, strict=True):
            records[name] = column
        export_s = (int(np.max(end_ns)) + self._origin_ns) // 10**9
        # Only once, as nfdump takes any later options record for a gap in the sequence.
        if not self._records_sent:
            naming = struct.pack("!IB", self._domain, len(self._name)) + self._name
            yield self._message(export_s, _NAME_TEMPLATE + _set(_NAME_SET, naming), 1)
        for first in range(0, len(records), _RECORDS_PER_MESSAGE):
            some = records[first : first + _RECORDS_PER_MESSAGE]
            yield self._message(export_s, _TEMPLATE + _set(_FLOW_SET, some.tobytes()), len(some))

    def _message(self, export_s: int, sets: bytes, records: int) -> bytes:
        sequence = self._records_sent % 2**32
        self._records_sent += records
        size = _HEADER.size + len(sets)
        return _HEADER.pack(_VERSION, size, export_s, sequence, self._domain) + sets

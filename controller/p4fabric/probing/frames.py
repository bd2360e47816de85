"""The controller's own probes, which come back to it instead of to a host: p4src/probes.p4."""

import struct
from collections.abc import Sequence

from p4fabric.probing.datagrams import ipv4_header

PROBE_MAC = 0x02FAB2 << 24  # of one that is steered at every switch
ROUTED_PROBE_MAC = PROBE_MAC + 1
PROBE_BYTES = 1000  # a link's errors come by the bit, so a probe is as long as data
TIMEOUT_LATENCIES = 100


def probe_frame(
    flow: Sequence[int], trailer: bytes, mac: int = PROBE_MAC, first_port: int = 0
) -> bytes:
    """`flow` is two addresses, the protocol and two ports."""
    src, dst, proto, src_port, dst_port = flow
    ethernet = mac.to_bytes(6) + first_port.to_bytes(6) + b"\x08\x00"
    length = PROBE_BYTES - len(ethernet)
    start = ethernet + ipv4_header(src, dst, proto, length) + struct.pack("!HH", src_port, dst_port)
    return start.ljust(PROBE_BYTES - len(trailer), b"\x55") + trailer

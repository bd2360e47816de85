"""Ethernet, IPv4 and UDP, as hosts write and read them, and the ports that they use."""

from p4fabric_engine.native.kernels import kernel
from p4fabric_engine.native.machine import read8, read16, read32, write16, write32, write64

PAYLOAD_BYTES = 1000  # of a constant-rate datagram
TCP_PROTOCOL, UDP_PROTOCOL = 6, 17
INITIAL_TTL = 64
CONSTANT_RATE_PORT = 5001
TCP_PORT = 5002
ROCE_PORT = 4791
STAMPED_PORT = 4792
FEEDBACK_PORT = 4793
MAX_HOPS = 15  # that stamp one packet

IP_OFFSET = 14
PORTS_OFFSET = 34
UDP_PAYLOAD_OFFSET = 42
# Values of IPv4's second byte.
ECN_CAPABLE = 0x02
NETWORK_CONTROL = 48 << 2
HIGH_PRIORITY = 32 << 2
DROP_NOTICE = 63 << 2

ROUTER_MAC = 0x02_00_00_00_00_00
_IPV4 = 0x0800
_VERSION_AND_LENGTH = 0x45
_ECN_CONGESTED = 0x03
_DONT_FRAGMENT = 0x4000


@kernel
def write_ethernet(frame: int, source_mac: int) -> None:
    write64(frame, ROUTER_MAC << 16 | source_mac >> 32)
    write32(frame + 8, source_mac)
    write16(frame + 12, _IPV4)


@kernel
def checksum_of(total: int) -> int:
    """RFC 1071's, of words of 16 or 32 bits that add up to `total`."""
    return -total % 0xFFFF


@kernel
def write_ipv4(
    frame: int, length: int, source: int, destination: int, ip_id: int, service: int, protocol: int
) -> None:
    first = _VERSION_AND_LENGTH << 24 | service << 16 | length - IP_OFFSET
    second, third = ip_id << 16 | _DONT_FRAGMENT, INITIAL_TTL << 24 | protocol << 16
    header = frame + IP_OFFSET
    write64(header, first << 32 | second)
    write32(header + 8, third | checksum_of(first + second + third + source + destination))
    write32(header + 12, source)
    write32(header + 16, destination)


@kernel
def write_udp(frame: int, length: int, source_port: int, destination_port: int) -> None:
    """Without a checksum, as RoCEv2 sends it."""
    write32(frame + PORTS_OFFSET, source_port << 16 | destination_port)
    write32(frame + PORTS_OFFSET + 4, length - PORTS_OFFSET << 16)


@kernel
def protocol_for(frame: int, address: int) -> int:
    """0 unless it is plain IPv4 for that address."""
    header = frame + IP_OFFSET
    is_plain_ipv4 = read16(frame + 12) == _IPV4 and read8(header) == _VERSION_AND_LENGTH
    return read8(header + 9) if is_plain_ipv4 and read32(header + 16) == address else 0


@kernel
def is_marked(frame: int) -> bool:
    return read8(frame + IP_OFFSET + 1) & _ECN_CONGESTED == _ECN_CONGESTED


@kernel
def is_drop_notice(frame: int) -> bool:
    return read8(frame + IP_OFFSET + 1) & ~_ECN_CONGESTED == DROP_NOTICE


@kernel
def source_port(frame: int) -> int:
    return read16(frame + PORTS_OFFSET)


@kernel
def destination_port(frame: int) -> int:
    return read16(frame + PORTS_OFFSET + 2)


@kernel
def unwrap(number: int, near: int, mask: int) -> int:
    """The number nearest to `near` whose low bits, those of `mask`, are `number`'s."""
    half = mask // 2 + 1
    return near + (number - near + half & mask) - half

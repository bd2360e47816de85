"""Probes as IPv4 datagrams. p4src/probing.p4 knows them by their port and their length."""

import struct
from ipaddress import IPv4Network

PROBE_PORT = 4799
IP_IN_IP, UDP = 4, 17
FRAME_BYTES, TUNNELLED_FRAME_BYTES = 64, 84
# Switches are numbered within it. RFC 2544 keeps it for tests of equipment.
SWITCH_ADDRESSES = IPv4Network("198.18.0.0/15")

_IPV4 = struct.Struct("!BBHIBBHII")
_UDP_BYTES = 30


def switch_address(index: int) -> int:
    """By its place in `Topology.switches`."""
    return int(SWITCH_ADDRESSES.network_address) + 1 + index


def ipv4_header(src: int, dst: int, proto: int, length: int) -> bytes:
    # Ones' complement addition of 16-bit words is addition modulo 2^16 - 1.
    checksum = -int.from_bytes(_IPV4.pack(0x45, 0, length, 0, 64, proto, 0, src, dst)) % 0xFFFF
    return _IPV4.pack(0x45, 0, length, 0, 64, proto, checksum, src, dst)


def probe(src: int, dst: int, src_port: int = PROBE_PORT) -> bytes:
    """It has no UDP checksum, so an agent may write what it likes in the payload."""
    udp = struct.pack("!3H", src_port, PROBE_PORT, _UDP_BYTES).ljust(_UDP_BYTES, b"\0")
    return ipv4_header(src, dst, UDP, _IPV4.size + _UDP_BYTES) + udp


def bouncing_probe(host: int, switch: int) -> bytes:
    inner = probe(switch, host)
    return ipv4_header(host, switch, IP_IN_IP, _IPV4.size + len(inner)) + inner

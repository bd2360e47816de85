"""The frames that hosts send: Ethernet, IPv4 and UDP, and then one of

    constant-rate UDP   flow number (4), payload
    RDMA data           telemetry (2), a stamp (8) from each switch, BTH (12), payload, ICRC (4)
    RDMA ACK            BTH (12), AETH (4), the telemetry and stamps of the data packet, ICRC (4)

Telemetry sits between UDP and RoCEv2's base transport header, as in the HPCC paper. That is not
valid RoCEv2, so data has a port of its own.
"""

from p4fabric_engine.native.kernels import kernel
from p4fabric_engine.native.machine import read8, read16, read32, write16, write32, write64

PAYLOAD_BYTES = 1000
UDP_PROTOCOL = 17
INITIAL_TTL = 64
CONSTANT_RATE_PORT = 5001
ACK_PORT = 4791
DATA_PORT = 4792

UDP_PAYLOAD_OFFSET = 42
FLOW_NUMBER_BYTES = 4
TELEMETRY_BYTES = 2
STAMP_BYTES = 8
MAX_HOPS = 15
BTH_BYTES = 12
AETH_BYTES = 4
ICRC_BYTES = 4

# InfiniBand's opcodes for a reliable connection, and two of its AETH syndromes.
SEND_FIRST, SEND_MIDDLE, SEND_LAST, SEND_ONLY, ACKNOWLEDGE = 0, 1, 2, 4, 17
SYNDROME_ACK, SYNDROME_SEQUENCE_ERROR = 0x1F, 0x60
PSN_MASK = 0xFFFFFF
FIRST_QUEUE_PAIR = 2  # 0 and 1 are for management
MAX_FLOWS = PSN_MASK + 1 - FIRST_QUEUE_PAIR

_ROUTER_MAC = 0x02_00_00_00_00_00
_IPV4 = 0x0800
_IP_OFFSET = 14
_UDP_OFFSET = 34
_VERSION_AND_LENGTH = 0x4500
_ECN_CAPABLE = 0x02
_DONT_FRAGMENT = 0x4000
_TTL_AND_PROTOCOL = INITIAL_TTL << 8 | UDP_PROTOCOL


@kernel
def write_ethernet(frame: int, source_mac: int) -> None:
    write64(frame, _ROUTER_MAC << 16 | source_mac >> 32)
    write32(frame + 8, source_mac)
    write16(frame + 12, _IPV4)


@kernel
def write_ipv4(
    frame: int, length: int, source: int, destination: int, ip_id: int, ecn_capable: bool
) -> None:
    first_word = _VERSION_AND_LENGTH | _ECN_CAPABLE * ecn_capable
    total_length = length - _IP_OFFSET
    total = first_word + total_length + ip_id + _DONT_FRAGMENT + _TTL_AND_PROTOCOL
    total += (source >> 16) + (source & 0xFFFF) + (destination >> 16) + (destination & 0xFFFF)
    total = (total >> 16) + (total & 0xFFFF)
    checksum = ~(total + (total >> 16)) & 0xFFFF
    header = frame + _IP_OFFSET
    write64(header, first_word << 48 | total_length << 32 | ip_id << 16 | _DONT_FRAGMENT)
    write32(header + 8, _TTL_AND_PROTOCOL << 16 | checksum)
    write32(header + 12, source)
    write32(header + 16, destination)


@kernel
def write_udp(frame: int, length: int, source_port: int, destination_port: int) -> None:
    """Without a checksum, as RoCEv2 sends it."""
    write32(frame + _UDP_OFFSET, source_port << 16 | destination_port)
    write32(frame + _UDP_OFFSET + 4, length - _UDP_OFFSET << 16)


@kernel
def is_udp_to(frame: int, address: int) -> bool:
    header = frame + _IP_OFFSET
    is_plain_ipv4 = read16(frame + 12) == _IPV4 and read8(header) == _VERSION_AND_LENGTH >> 8
    return is_plain_ipv4 and read8(header + 9) == UDP_PROTOCOL and read32(header + 16) == address


@kernel
def destination_port(frame: int) -> int:
    return read16(frame + _UDP_OFFSET + 2)


@kernel
def read_telemetry(address: int) -> tuple[int, int]:
    """The number of stamps that follow, and the path's id."""
    return read16(address) >> 12, read16(address) & 0xFFF


@kernel
def write_bth(address: int, opcode: int, flow_number: int, psn: int) -> None:
    default_partition, ack_requested = 0xFFFF, (opcode != ACKNOWLEDGE) << 31
    write32(address, opcode << 24 | default_partition)
    write32(address + 4, flow_number + FIRST_QUEUE_PAIR)
    write32(address + 8, ack_requested | psn & PSN_MASK)


@kernel
def read_bth(address: int) -> tuple[int, int]:
    """The flow's number and the packet's sequence number."""
    return (read32(address + 4) & PSN_MASK) - FIRST_QUEUE_PAIR, read32(address + 8) & PSN_MASK


@kernel
def unwrap_psn(psn: int, near: int) -> int:
    half = PSN_MASK // 2 + 1
    return near + (psn - near + half & PSN_MASK) - half

"""UDP at a constant rate, whatever the network does. A payload begins with its flow's number."""

from p4fabric_engine.hosts.datagrams import new_datagram
from p4fabric_engine.hosts.frames import PAYLOAD_BYTES, UDP_PAYLOAD_OFFSET, UDP_PROTOCOL, write_udp
from p4fabric_engine.hosts.records import Flow, Nic
from p4fabric_engine.native.kernels import kernel
from p4fabric_engine.native.machine import write32
from p4fabric_engine.native.pool import Pool
from p4fabric_engine.network.link import PS_PER_S
from p4fabric_engine.packet import Packet, first_byte

FRAME_BYTES = UDP_PAYLOAD_OFFSET + PAYLOAD_BYTES
HEADER_BYTES = UDP_PAYLOAD_OFFSET + 4


@kernel
def next_datagram(pool: Pool, nic: Nic, flow: Flow) -> Packet:
    packet = new_datagram(pool, nic, flow, False, 0, FRAME_BYTES, HEADER_BYTES)
    write_udp(first_byte(packet), FRAME_BYTES, flow.src_port, flow.dst_port)
    write32(first_byte(packet) + UDP_PAYLOAD_OFFSET, flow.number)
    return packet


@kernel
def due_ps(flow: Flow) -> int:
    """Counted from the start, so that waiting for the NIC does not lower the rate."""
    interval_ps = 8.0 * PS_PER_S * FRAME_BYTES / flow.rate_bps
    return flow.start_ps + int(flow.sent_packets * interval_ps + 0.5)


@kernel
def receive_datagram(flow: Flow) -> None:
    flow.delivered_packets += 1
    flow.delivered_bytes += PAYLOAD_BYTES * (flow.protocol == UDP_PROTOCOL)

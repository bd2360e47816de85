"""A flow's packets, up to the end of their UDP header."""

from p4fabric_engine.hosts.frames import (
    ACK_PORT,
    DATA_PORT,
    write_ethernet,
    write_ipv4,
    write_udp,
)
from p4fabric_engine.hosts.records import Flow, Nic
from p4fabric_engine.native.kernels import kernel
from p4fabric_engine.native.pool import Pool
from p4fabric_engine.packet import Packet, first_byte, new_packet


@kernel
def new_datagram(pool: Pool, nic: Nic, flow: Flow, is_ack: bool, length: int, held: int) -> Packet:
    packet = new_packet(pool, length, held)
    packet.flow = flow.number
    packet.is_ack = is_ack
    packet.last_port = nic.port.id
    # As in Linux, each direction of a connection numbers its packets consecutively.
    if is_ack:
        packet.ip_id, peer_ip, port = flow.sent_acks, flow.src_ip, ACK_PORT
        flow.sent_acks += 1
    else:
        packet.ip_id, peer_ip, port = flow.sent_packets, flow.dst_ip, flow.dst_port
        flow.sent_packets += 1
    frame = first_byte(packet)
    write_ethernet(frame, nic.mac)
    write_ipv4(frame, length, nic.ip, peer_ip, packet.ip_id, port == DATA_PORT)
    write_udp(frame, length, flow.src_port, port)
    return packet

"""A flow's packets, up to the end of their IPv4 header."""

from p4fabric_engine.hosts.frames import HIGH_PRIORITY, write_ethernet, write_ipv4
from p4fabric_engine.hosts.records import Flow, Nic
from p4fabric_engine.native.kernels import kernel
from p4fabric_engine.native.pool import Pool
from p4fabric_engine.packet import Packet, first_byte, new_packet


@kernel
def new_datagram(
    pool: Pool, nic: Nic, flow: Flow, is_ack: bool, service: int, length: int, held: int
) -> Packet:
    packet = new_packet(pool, length, held)
    packet.flow = flow.number
    packet.is_ack = is_ack
    packet.last_port = nic.port.id
    # As in Linux, each direction of a connection numbers its packets consecutively.
    if is_ack:
        packet.ip_id, peer_ip = flow.sent_acks, flow.src_ip
        flow.sent_acks += 1
    else:
        packet.ip_id, peer_ip = flow.sent_packets, flow.dst_ip
        flow.sent_packets += 1
    frame = first_byte(packet)
    write_ethernet(frame, nic.mac)
    service |= HIGH_PRIORITY * flow.priority  # a bit that network control has too
    write_ipv4(frame, length, nic.ip, peer_ip, packet.ip_id, service, flow.protocol)
    return packet

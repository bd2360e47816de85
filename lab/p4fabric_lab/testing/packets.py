"""Packets between the hosts of the fabric tests' topology, and what a hop makes of them."""

from typing import Any

from scapy.layers.inet import IP, UDP
from scapy.layers.l2 import Ether
from scapy.packet import Packet

ROUTER_MAC = "02:fa:b0:00:00:01"
H1_MAC, H2_MAC = "02:00:00:00:00:01", "02:00:00:00:00:02"
H1_IP, H2_IP, H3_IP = "10.0.1.1", "10.0.1.2", "10.0.2.1"


def ethernet(**fields: Any) -> Packet:
    """As h1 sends it."""
    return Ether(**{"src": H1_MAC, "dst": ROUTER_MAC, **fields})


def ip(**fields: Any) -> Packet:
    """From h1 to h2, unless the fields say otherwise."""
    return IP(**{"src": H1_IP, "dst": H2_IP, **fields})


def udp(sport: int = 40000, dport: int = 5001, **ip_fields: Any) -> Packet:
    return ip(**ip_fields) / UDP(sport=sport, dport=dport) / bytes(range(18))


def aged(datagram: Packet) -> Packet:
    """One hop later."""
    older = IP(bytes(datagram))
    older.ttl -= 1
    del older.chksum
    return older


def at_h2(datagram: Packet) -> bytes:
    return bytes(Ether(src=ROUTER_MAC, dst=H2_MAC) / aged(datagram))

"""Seeded random frames for the fabric's program: sound ones of every kind, and damaged ones."""

from scapy.layers.inet import ICMP, IP, TCP, UDP, IPOption_NOP
from scapy.layers.l2 import ARP, Dot1Q
from scapy.utils import checksum

from p4fabric.layers.command import Command
from p4fabric.layers.hpcc import Hpcc, HpccStamp
from p4fabric.layers.inband import IntMd
from p4fabric.layers.loss_radar import LossTag
from p4fabric_lab.testing.packets import H1_IP, H2_IP, H3_IP, ethernet

ETHERNET_BYTES = 14
SHORTEST_BYTES = 15  # that Linux sends


def address(random):
    return random.choice(
        [H1_IP, H2_IP, H3_IP] * 4 + ["0.0.0.0", "172.16.0.9", "10.0.2.200", "1.2.3.4"]
    )


def int_header(random):
    """As an earlier switch would have left it."""
    instructions, words = random.choice([(0x8000, 1), (0x9000, 2), (0xF000, 4), (0xCC00, 6)])
    stack = [random.randrange(2**32) for _ in range(words * random.randrange(5))]
    hops = {"hop_words": words, "remaining_hops": random.choice([0, 1, 8]), "stack": stack}
    return IntMd(instructions=instructions, **hops)


def transport(random):
    ports = {"sport": random.randrange(2**16), "dport": random.choice([0, 23, 80, 4792, 5001])}
    stamps = [HpccStamp(random.randbytes(8)) for _ in range(random.choice([0, 1, 2, 14, 15]))]
    kinds = [
        lambda: TCP(**ports, seq=random.randrange(2**32)),
        lambda: UDP(**ports),
        lambda: UDP(**ports, chksum=0),
        lambda: UDP(sport=ports["sport"]) / Hpcc(path=random.randrange(2**12), stamps=stamps),
        lambda: UDP(sport=ports["sport"]) / int_header(random) / TCP(**ports),
        ICMP,
    ]
    return random.choice(kinds)() / random.randbytes(random.choice([0, 1, 2, 18, 300, 1400]))


def datagram(random):
    header = IP(
        src=address(random),
        dst=address(random),
        tos=random.randrange(256),
        id=random.randrange(2**16),
        ttl=random.choice([0, 1, 2, 3, 4, 255] + [64] * 10),
        flags=random.choice([0, 0, 0, "DF", "DF", "MF"]),
        frag=random.choice([0] * 9 + [185]),
        options=[IPOption_NOP()] * random.choice([0] * 6 + [4, 12, 40]),
    )
    return header / transport(random)


def damaged(random, data):
    """Cut short, padded, or with bytes changed where the headers are."""
    data = bytearray(data)
    match random.randrange(4):
        case 0:
            del data[random.randrange(1, min(len(data), 70)) :]
        case 1:
            data += random.randbytes(random.randrange(1, 30))
        case _:
            for _ in range(random.randint(1, 3)):
                data[random.randrange(min(len(data), 40))] ^= random.randrange(1, 256)
    return data


def damaged_behind_its_checksum(random, packet):
    """So that it gets past the first check."""
    data = damaged(random, bytes(packet))
    if len(data) >= 20:
        data[10:12] = bytes(2)
        data[10:12] = checksum(bytes(data[: 4 * (data[0] & 15)])).to_bytes(2)
    return bytes(data)


def frame(random, from_switch):
    below = ethernet(type=0x0800)
    if random.random() < (0.8 if from_switch else 0.05):
        below = ethernet() / LossTag(random.randbytes(8))
    arp = {"psrc": address(random), "pdst": address(random), "hwsrc": random.randbytes(6).hex(":")}
    kinds = [
        (10, lambda: bytes(below / datagram(random))),
        (5, lambda: bytes(below) + damaged_behind_its_checksum(random, datagram(random))),
        (3, lambda: bytes(damaged(random, bytes(below / datagram(random))))),
        (1, lambda: bytes(ethernet() / ARP(op=random.choice([1, 1, 2]), **arp))),
        (1, lambda: bytes(damaged(random, bytes(ethernet() / ARP(**arp))))),
        (
            1,
            lambda: bytes(ethernet() / Command(op=random.randrange(8), target=random.randrange(7))),
        ),
        (0.5, lambda: bytes(ethernet() / Dot1Q(vlan=random.randrange(4096)) / datagram(random))),
        (0.5, lambda: random.randbytes(random.randrange(ETHERNET_BYTES, 100))),
    ]
    weights, makers = zip(*kinds, strict=True)
    return random.choices(makers, weights)[0]().ljust(SHORTEST_BYTES, b"\0")

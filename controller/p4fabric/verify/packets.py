"""Sets of packets, by the fields that forwarding looks at."""

from collections.abc import Iterable, Mapping
from functools import cache, reduce
from operator import or_
from typing import NamedTuple, TypeAlias

from oxidd.bdd import BDDFunction, BDDManager

Packets: TypeAlias = BDDFunction

# In the diagrams' order. Routes look at the destination alone, so it comes first.
_WIDTHS = {
    "dst": 32,
    "is_labelled": 1,
    "label": 24,
    "src": 32,
    "proto": 8,
    "has_ports": 1,
    "ports": 32,
}
_MOST_NODES, _CACHED_RESULTS = 1 << 26, 1 << 20
TCP, UDP = 6, 17


class Packet(NamedTuple):
    dst: int
    src: int
    proto: int
    has_ports: int
    ports: int  # the source's is the high half
    # Presto's tree and leaf. A first switch chooses them and no other changes them, so they can be
    # taken for fields that the packet had from the start.
    is_labelled: int = 0
    label: int = 0


class PacketSpace:
    def __init__(self) -> None:
        self._manager = BDDManager(_MOST_NODES, _CACHED_RESULTS, 1)
        # Each field's variables, from its top bit.
        self._bits = {name: self._manager.add_vars(width) for name, width in _WIDTHS.items()}
        self.none, self.any = self._manager.false(), self._manager.true()
        self._field = cache(self._build_field)
        with_ports = (self.having(proto=TCP) | self.having(proto=UDP)) & self.having(has_ports=1)
        # A later fragment has none, whatever its protocol.
        self.real = with_ports | self.having(has_ports=0, ports=0)

    def _build_field(self, name: str, value: int, mask: int) -> Packets:
        packets = self.any
        for shift, bit in enumerate(reversed(self._bits[name])):
            if mask >> shift & 1:
                literal = self._manager.var if value >> shift & 1 else self._manager.not_var
                packets = literal(bit) & packets
        return packets

    def matching(self, match: Mapping[str, tuple[int, int]]) -> Packets:
        """By each field's value and mask."""
        packets = self.any
        for name, (value, mask) in match.items():
            packets &= self._field(name, value, mask)
        return packets

    def having(self, **values: int) -> Packets:
        return self.matching({name: (value, -1) for name, value in values.items()})

    def union(self, sets: Iterable[Packets]) -> Packets:
        return reduce(or_, sets, self.none)

    def however_labelled(self, packets: Packets) -> Packets:
        """Those that are among them with some label, or with none."""
        return packets.exists(self.having(is_labelled=1, label=-1))

    def example(self, packets: Packets) -> Packet:
        """One of them: a UDP datagram, or else TCP, if there is one."""
        for wish in ({"has_ports": 1}, {"proto": UDP}, {"ports": 0xC000_0009}):
            if (fewer := packets & self.having(**wish)).satisfiable():
                packets = fewer
        cube = packets.pick_cube()
        assert cube is not None
        values = ("".join("01"[bool(cube[bit])] for bit in bits) for bits in self._bits.values())
        return Packet(**{name: int(bits, 2) for name, bits in zip(_WIDTHS, values, strict=True)})

    def contains(self, packets: Packets, packet: Packet) -> bool:
        return packets.eval(
            (bit, bool(getattr(packet, name) >> shift & 1))
            for name, bits in self._bits.items()
            for shift, bit in enumerate(reversed(bits))
        )

"""Which part of a broken fabric keeps the time, and which of its switches is the root."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping

from p4fabric.clocks.reading import Mode, Reading
from p4fabric.topology import Port, Topology


def _parts(topology: Topology, down: Collection[Port], left: set[str]) -> Iterator[frozenset[str]]:
    for first in topology.switches:
        if first in left:
            left.remove(first)
            part = [first]
            for name in part:
                peers = {p.peer for p in topology.ports[name].values() if p not in down} & left
                left -= peers
                part += peers
            yield frozenset(part)


def main_part(
    topology: Topology,
    down: Collection[Port],
    excluded: Collection[str],
    readings: Mapping[str, Reading],
) -> frozenset[str]:
    """The most switches that answer and can reach each other. A tie goes to those with a root."""

    def worth(part: frozenset[str]) -> tuple[int, bool]:
        modes = [readings[name].mode for name in part if name in readings]
        return len(modes), Mode.ROOT in modes

    parts = _parts(topology, down, {*topology.switches} - {*excluded})
    return max(parts, key=worth, default=frozenset())


def choose_root(
    part: Collection[str], readings: Mapping[str, Reading], planned: str | None
) -> str | None:
    """Of the switches that act as a root, the one that most follow, so that few clocks step."""
    followers = Counter(each.root for each in readings.values() if each.bound is not None)
    acting = [name for name, each in readings.items() if each.mode == Mode.ROOT and name in part]
    if planned and planned in part and planned not in readings:
        acting.append(planned)
    return max(acting, key=lambda name: (followers[name], name == planned), default=None)

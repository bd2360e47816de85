"""Follows flows from switch to switch and epoch to epoch (the paper's section 6).

Packets on their way make one epoch's counts differ between switches. So counts are summed over a
flowlet, which ends once the flow has been silent for longer than a queue can hold a packet.
"""

import math
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cache, cached_property
from itertools import pairwise
from typing import NamedTuple

from p4fabric.paths import hop_counts, switch_graph
from p4fabric.sketch import DST, KEY_WORDS, SRC, VALUE, Words
from p4fabric.topology import Port, Topology

Key = tuple[int, ...]
Counts = dict[str, int]  # packets, by switch

_USUAL_TTLS = 64, 128, 255
_FULL_FRAME_BITS = 1538 * 8
_FULL_SHARE = 0.5  # of an epoch: congestion need not last for all of it


@dataclass(frozen=True)
class Sighting:
    """One switch's exact flows, between two swaps that fell within `start_ns` to `end_ns`."""

    flows: Words
    start_ns: int
    end_ns: int
    expired_packets: int = 0  # whose TTL ran out at this switch


@dataclass(eq=False)
class Stall:
    """Epochs in a row in which a flow got no further than one switch."""

    switch: str
    start_ns: int
    first_end_ns: int
    end_ns: int
    was_flowing: bool
    packets: int = 0
    ring: set[str] = field(default_factory=set)  # that it went round until TTLs ran out
    # The packets of each epoch; 0 if congestion or a late read-out may explain it.
    unexplained: list[int] = field(default_factory=list)
    is_over: bool = False


@dataclass(eq=False)
class Flowlet:
    """`entry` and `exit` are the switches of its two hosts."""

    key: Key
    entry: str
    exit: str
    usual: frozenset[str]  # the switches on shortest paths between them
    start_ns: int
    end_ns: int = -1
    counts: Counts = field(default_factory=dict)
    stalls: list[Stall] = field(default_factory=list)
    met_expiry: bool = False  # whether some packet's TTL ran out at one of its switches
    # The most by which a switch's count has passed the entry's, and the epochs in which that grew.
    excess: int = 0
    excess_ns: tuple[int, int] = (0, 0)

    def add(self, here: Counts, start_ns: int, end_ns: int) -> None:
        counts = self.counts
        for switch, packets in here.items():
            counts[switch] = counts.get(switch, 0) + packets
        self.end_ns = max(self.end_ns, end_ns)
        if (excess := max(counts.values()) - counts.get(self.entry, 0)) > self.excess:
            self.excess_ns = (self.excess_ns[0] if self.excess else start_ns), end_ns
            self.excess = excess

    @property
    def ring(self) -> set[str]:
        """The switches that counted more packets than were sent, and then any off the way."""
        sent = self.counts.get(self.entry, math.inf)
        ring = {switch for switch, packets in self.counts.items() if packets > sent}
        return ring and ring | self.counts.keys() - self.usual

    @property
    def is_even(self) -> bool:
        """Whether every packet got through, once."""
        return self.exit in self.counts and len(set(self.counts.values())) == 1


class HopLoss(NamedTuple):
    """Of `packets` that reached `upstream`, `lost` did not reach `downstream`."""

    upstream: str
    downstream: str | None
    packets: int
    lost: int


class Flowlets:
    """Flows whose two hosts are not both in the topology are left out."""

    def __init__(self, topology: Topology) -> None:
        self._graph = graph = switch_graph(topology)
        self._switch_of = {int(h.ip): topology.uplink(h.name).peer for h in topology.hosts}
        self._hops_to = cache(lambda switch: hop_counts(graph, switch))
        self._between = cache(self._on_shortest_paths)
        self._open: dict[Key, Flowlet] = {}
        self.stalled: dict[Key, Flowlet] = {}

    def add_epoch(self, sightings: Mapping[str, Sighting]) -> None:
        seen: dict[Key, Counts] = {}
        for switch, sighting in sightings.items():
            keys = _keys(sighting.flows)
            for key, packets in zip(keys, sighting.flows[:, VALUE].tolist(), strict=True):
                seen.setdefault(key, {})[switch] = packets
        epoch = _Epoch(sightings, seen, self._switch_of)
        for key, here in seen.items():
            flowlet = self._open.get(key) or self._begin(key, epoch.start_ns)
            if flowlet is None:
                continue
            if flowlet.exit not in here:
                self._stall(flowlet, here, epoch)
            elif self.stalled.pop(key, None):
                flowlet.stalls[-1].is_over = True
            flowlet.add(here, epoch.start_ns, epoch.end_ns)
            flowlet.met_expiry |= not epoch.expiring.isdisjoint(here)

    def take_ended(self, by_ns: float) -> list[Flowlet]:
        ended = [flowlet for flowlet in self._open.values() if flowlet.end_ns <= by_ns]
        for flowlet in ended:
            del self._open[flowlet.key]
            self.stalled.pop(flowlet.key, None)
        return ended

    def losses(self, flowlet: Flowlet) -> Iterator[HopLoss]:
        """Hop by hop if the flowlet kept to one path, and otherwise from end to end."""
        counts = flowlet.counts
        path = self._path(flowlet)
        if path is None or flowlet.ring:
            path = [flowlet.entry, flowlet.exit]
        stops: list[str | None] = [*path] if path[-1] == flowlet.exit else [*path, None]
        packets = [counts.get(stop or "", 0) for stop in stops]
        for upstream, downstream, (before, after) in zip(
            path, stops[1:], pairwise(packets), strict=False
        ):
            if before > after:
                yield HopLoss(upstream, downstream, before, before - after)

    def _on_shortest_paths(self, one: str, other: str) -> frozenset[str]:
        near, far = self._hops_to(one), self._hops_to(other)
        return frozenset(switch for switch in near if near[switch] + far[switch] == near[other])

    def _path(self, flowlet: Flowlet) -> list[str] | None:
        path, rest = [flowlet.entry], flowlet.counts.keys() - {flowlet.entry}
        while rest:
            onward = rest & {port.peer for port in self._graph[path[-1]]}
            if len(onward) != 1 or path[-1] == flowlet.exit:
                return None
            path += onward
            rest -= onward
        return path

    def _begin(self, key: Key, start_ns: int) -> Flowlet | None:
        entry, leaf = self._switch_of.get(key[SRC]), self._switch_of.get(key[DST])
        if entry is None or leaf is None:
            return None
        self._open[key] = Flowlet(key, entry, leaf, self._between(entry, leaf), start_ns)
        return self._open[key]

    def _expiring_ring(self, key: Key, here: Counts, epoch: "_Epoch") -> set[str]:
        """A loop through the first switch leaves no count below the rest, and looks like a black
        hole but for the TTLs that ran out in it.
        """
        ring = {switch for switch, packets in here.items() if 2 * packets > max(here.values())}
        is_cycle = len(ring) > 1 and all(
            len(ring & {port.peer for port in self._graph[switch]}) >= min(len(ring) - 1, 2)
            for switch in ring
        )
        return ring if is_cycle and key[DST] in epoch.looping(frozenset(ring)) else set()

    def _stall(self, flowlet: Flowlet, here: Counts, epoch: "_Epoch") -> None:
        hops = self._hops_to(flowlet.exit)
        switch = min(here, key=hops.__getitem__)
        if flowlet.key not in self.stalled or flowlet.stalls[-1].switch != switch:
            if flowlet.stalls:
                flowlet.stalls[-1].is_over = True
            was_flowing = flowlet.end_ns >= epoch.start_ns
            flowlet.stalls.append(
                Stall(switch, epoch.start_ns, epoch.end_ns, epoch.end_ns, was_flowing)
            )
            self.stalled[flowlet.key] = flowlet
        stall = flowlet.stalls[-1]
        stall.end_ns = epoch.end_ns
        stall.packets += here[switch]
        stall.ring |= self._expiring_ring(flowlet.key, here, epoch)
        excused = (
            len(epoch.sightings) < len(self._graph)
            or (switch, flowlet.key[DST]) in epoch.passing
            or any(epoch.may_be_full(p) for p in self._graph[switch] if hops[p.peer] < hops[switch])
        )
        stall.unexplained.append(0 if excused else here[switch])


class _Epoch:
    """What only stalls need is worked out when the first one asks."""

    def __init__(
        self,
        sightings: Mapping[str, Sighting],
        seen: Mapping[Key, Counts],
        switch_of: Mapping[int, str],
    ) -> None:
        self.sightings, self._seen, self._switch_of = sightings, seen, switch_of
        self.start_ns = min(sighting.start_ns for sighting in sightings.values())
        self.end_ns = max(sighting.end_ns for sighting in sightings.values())
        self.expiring = {name for name, sighting in sightings.items() if sighting.expired_packets}
        self.may_be_full = cache(self._may_be_full)
        self.looping = cache(self._looping)

    @cached_property
    def passing(self) -> set[tuple[str, int]]:
        """Each switch and destination between which some flow got through."""
        return {
            (switch, key[DST])
            for key, here in self._seen.items()
            if self._switch_of.get(key[DST]) in here
            for switch in here
        }

    def _looping(self, ring: frozenset[str]) -> set[int]:
        """Of the destinations that are stuck in the ring, all or the one that its expired packets
        account for best: each of those was counted as many times as its TTL.
        """
        expired = sum(self.sightings[switch].expired_packets for switch in ring)
        if not expired:
            return set()
        visits: Counter[int] = Counter()
        for key in _keys(self.sightings[min(ring)].flows):
            here = self._seen[key]
            if ring <= here.keys() and self._switch_of.get(key[DST]) not in here:
                visits[key[DST]] += sum(here[switch] for switch in ring)

        def misfit(destinations: set[int]) -> float:
            per_packet = sum(visits[dst] for dst in destinations) / expired
            return min(abs(per_packet / ttl - 1) for ttl in _USUAL_TTLS)

        best = min([set(visits), *({dst} for dst in visits)], key=misfit)
        return best if misfit(best) < 1 / 2 else set()

    def _may_be_full(self, link: Port) -> bool:
        """Whether as many packets crossed as could have kept the link full."""
        keys = _keys(self.sightings[link.node].flows)
        packets = sum(self._seen[key].get(link.peer, 0) for key in keys)
        return packets * _FULL_FRAME_BITS * 10**9 >= _FULL_SHARE * link.rate_bps * (
            self.end_ns - self.start_ns
        )


def _keys(flows: Words) -> Iterator[Key]:
    return zip(*flows[:, :KEY_WORDS].T.tolist(), strict=True)

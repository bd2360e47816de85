"""Topologies described by a few numbers. Hosts are numbered from 1, leaf by leaf."""

from abc import abstractmethod
from collections.abc import Iterator
from itertools import chain, cycle, product

from pydantic import field_validator

from p4fabric.settings import Settings
from p4fabric.topology import Topology
from p4fabric_lab.inputs.cabling import Cabling, check_size
from p4fabric_lab.inputs.fields import Count, Delay, Rate
from p4fabric_lab.inputs.place import Place


class Generator(Settings):
    rate: Rate
    delay: Delay

    @abstractmethod
    def build(self, place: Place, max_switches: int) -> Topology: ...

    def _attach_hosts(
        self, cabling: Cabling, leaves: list[str], per_leaf: int, place: Place
    ) -> None:
        for number, (leaf, _) in enumerate(product(leaves, range(per_leaf)), 1):
            cabling.add_host(f"h{number}", place)
            cabling.add_link((f"h{number}", leaf), self.rate, self.delay, place)


class Star(Generator):
    hosts: Count

    def build(self, place: Place, max_switches: int) -> Topology:
        check_size(self.hosts, 1, self.hosts, place, max_switches)
        cabling = Cabling()
        self._attach_hosts(cabling, _add_tier(cabling, "s", 1, place), self.hosts, place)
        return cabling.finish()


class LeafSpine(Generator):
    leaves: Count
    spines: Count
    hosts_per_leaf: Count
    uplink_rate: Rate | None = None

    def build(self, place: Place, max_switches: int) -> Topology:
        hosts = self.leaves * self.hosts_per_leaf
        check_size(
            hosts, self.leaves + self.spines, hosts + self.leaves * self.spines, place, max_switches
        )
        cabling = Cabling()
        leaves = _add_tier(cabling, "leaf", self.leaves, place)
        spines = _add_tier(cabling, "spine", self.spines, place)
        self._attach_hosts(cabling, leaves, self.hosts_per_leaf, place)
        for ends in product(leaves, spines):
            cabling.add_link(ends, self.uplink_rate or self.rate, self.delay, place)
        return cabling.finish()


class FatTree(Generator):
    """Al-Fares et al., SIGCOMM 2008. `pods` and `hosts_per_edge` default to theirs, k and k/2."""

    k: Count
    pods: Count | None = None
    hosts_per_edge: Count | None = None
    uplink_rate: Rate | None = None

    @field_validator("k")
    @classmethod
    def _check_even(cls, k: int) -> int:
        if k % 2:
            raise ValueError(f"k must be even, not {k}")
        return k

    def build(self, place: Place, max_switches: int) -> Topology:
        half, pods = self.k // 2, self.pods or self.k
        per_edge = self.hosts_per_edge or half
        hosts = pods * half * per_edge
        check_size(
            hosts, 2 * pods * half + half**2, hosts + 2 * pods * half**2, place, max_switches
        )
        cabling = Cabling()
        edges = _add_tier(cabling, "edge", pods * half, place)
        aggs = _add_tier(cabling, "agg", pods * half, place)
        cores = _add_tier(cabling, "core", half**2, place)
        self._attach_hosts(cabling, edges, per_edge, place)
        for pod in range(pods):
            in_pod = slice(pod * half, (pod + 1) * half)
            to_cores = [(aggs[in_pod][index // half], core) for index, core in enumerate(cores)]
            for ends in (*product(edges[in_pod], aggs[in_pod]), *to_cores):
                cabling.add_link(ends, self.uplink_rate or self.rate, self.delay, place)
            cabling.add_domain(f"pod{pod + 1}", edges[in_pod] + aggs[in_pod], place)
        return cabling.finish()


class Jupiter(Generator):
    """Like Google's (Singh et al., SIGCOMM 2015), chip by chip. Each block is a domain.

    With n = radix / 2, an aggregation block has 2n^2 ToR chips under n middle blocks, each a Clos
    of n + n chips. A spine block is a Clos of 2n + n. The defaults make 88,064 devices.
    """

    radix: Count = 16
    blocks: Count | None = None
    hosts_per_tor: Count | None = None
    uplink_rate: Rate | None = None

    @field_validator("radix")
    @classmethod
    def _check_divides(cls, radix: int) -> int:
        if radix % 4:
            raise ValueError(f"radix must be a multiple of 4, not {radix}")
        return radix

    def build(self, place: Place, max_switches: int) -> Topology:
        n = self.radix // 2
        blocks, per_tor = self.blocks or n**2, self.hosts_per_tor or n
        spine_blocks, hosts = blocks * n // 2, blocks * 2 * n**2 * per_tor
        switches = blocks * 4 * n**2 + spine_blocks * 3 * n
        check_size(hosts, switches, hosts + 5 * blocks * n**3, place, max_switches)
        cabling = Cabling()
        tors = _add_tier(cabling, "tor", blocks * 2 * n**2, place)
        lows = _add_tier(cabling, "mid", blocks * n**2, place)
        highs = _add_tier(cabling, "agg", blocks * n**2, place)
        spines = _add_tier(cabling, "spine", spine_blocks * 2 * n, place)
        cores = _add_tier(cabling, "core", spine_blocks * n, place)
        self._attach_hosts(cabling, tors, per_tor, place)
        links: list[tuple[str, str]] = []
        for number, chips in enumerate(_groups(blocks, tors, lows, highs), 1):
            cabling.add_domain(f"block{number}", [*chain(*chips)], place)
            for low, high in _groups(n, *chips[1:]):
                links += [*zip(chips[0], cycle(low)), *product(low, high)]
        for uplink in range(len(highs) * n):
            slot, block = divmod(uplink, spine_blocks)
            links.append((highs[uplink // n], spines[block * 2 * n + slot % (2 * n)]))
        for number, (low, high) in enumerate(_groups(spine_blocks, spines, cores), 1):
            cabling.add_domain(f"spine_block{number}", low + high, place)
            links += product(low, high)
        for ends in links:
            cabling.add_link(ends, self.uplink_rate or self.rate, self.delay, place)
        return cabling.finish()


GENERATORS: dict[str, type[Generator]] = {
    "star": Star,
    "leaf_spine": LeafSpine,
    "fat_tree": FatTree,
    "jupiter": Jupiter,
}


def _add_tier(cabling: Cabling, prefix: str, count: int, place: Place) -> list[str]:
    names = [f"{prefix}{number}" for number in range(1, count + 1)]
    for name in names:
        cabling.add_switch(name, place)
    return names


def _groups(count: int, *tiers: list[str]) -> Iterator[list[list[str]]]:
    """Each tier in `count` equal parts: the first part of each, then the second, and so on."""
    for index in range(count):
        yield [t[index * len(t) // count : (index + 1) * len(t) // count] for t in tiers]

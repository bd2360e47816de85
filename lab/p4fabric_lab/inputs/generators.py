"""Topologies described by a few numbers. Hosts are numbered from 1, leaf by leaf."""

from abc import abstractmethod
from itertools import product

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
    def build(self, place: Place) -> Topology: ...

    def _attach_hosts(
        self, cabling: Cabling, leaves: list[str], per_leaf: int, place: Place
    ) -> None:
        for number, (leaf, _) in enumerate(product(leaves, range(per_leaf)), 1):
            cabling.add_host(f"h{number}", place)
            cabling.add_link((f"h{number}", leaf), self.rate, self.delay, place)


class Star(Generator):
    hosts: Count

    def build(self, place: Place) -> Topology:
        check_size(self.hosts, 1, self.hosts, place)
        cabling = Cabling()
        self._attach_hosts(cabling, _add_tier(cabling, "s", 1, place), self.hosts, place)
        return cabling.finish()


class LeafSpine(Generator):
    leaves: Count
    spines: Count
    hosts_per_leaf: Count
    uplink_rate: Rate | None = None

    def build(self, place: Place) -> Topology:
        hosts = self.leaves * self.hosts_per_leaf
        check_size(hosts, self.leaves + self.spines, hosts + self.leaves * self.spines, place)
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

    def build(self, place: Place) -> Topology:
        half, pods = self.k // 2, self.pods or self.k
        per_edge = self.hosts_per_edge or half
        hosts = pods * half * per_edge
        check_size(hosts, 2 * pods * half + half**2, hosts + 2 * pods * half**2, place)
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


GENERATORS: dict[str, type[Generator]] = {
    "star": Star,
    "leaf_spine": LeafSpine,
    "fat_tree": FatTree,
}


def _add_tier(cabling: Cabling, prefix: str, count: int, place: Place) -> list[str]:
    names = [f"{prefix}{number}" for number in range(1, count + 1)]
    for name in names:
        cabling.add_switch(name, place)
    return names

"""NetBouncer's probing plan (Tan et al., NSDI 2019, 4.3): from each host to each top switch.

A probe is routed there and back, so its path is known only if it is the one shortest. In a Clos
network each is. In another, the plan has those that are, and they must cover every link.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.sparse import csgraph

from p4fabric.topology import Topology

Indexes = NDArray[np.int32]
NONE = -1


@dataclass(frozen=True)
class BouncePlan:
    """Hosts, switches and links are indexes into the topology's."""

    hosts: Indexes  # by path
    tops: Indexes  # by path
    paths: sparse.csr_array  # whether each path takes each link
    ends: Indexes  # each link's two switches, with NONE for a host
    ways: Indexes  # rows of a switch, a top switch, and the link from one towards the other

    @cached_property
    def by_link(self) -> sparse.csr_array:
        return self.paths.T.tocsr()

    def links_of(self, switches: Sequence[int]) -> NDArray[np.bool_]:
        """By link, whether it ends at one of them."""
        return np.isin(self.ends[:, 0], switches) | np.isin(self.ends[:, 1], switches)

    def paths_through(self, switch: int) -> Indexes:
        paths: Indexes = np.unique(self.by_link[np.flatnonzero(self.links_of([switch]))].indices)
        return paths

    def paths_over(self, link: int) -> Indexes:
        starts = self.by_link.indptr
        paths: Indexes = self.by_link.indices[starts[link] : starts[link + 1]]
        return paths


def plan_bounces(topology: Topology, most_paths: int = 2**27) -> BouncePlan:
    """It raises ValueError if there would be too many paths, or a link that none takes."""
    numbers = {name: index for index, name in enumerate(topology.switches)}
    ends = np.array(
        [(numbers.get(link.node, NONE), numbers.get(link.peer, NONE)) for link in topology.links],
        np.int32,
    )
    uplinks = {name: n for n, link in enumerate(topology.links) for name in (link.node, link.peer)}
    host_links = np.array([uplinks[host.name] for host in topology.hosts], np.int32)
    leaves, leaf_of = np.unique(ends[host_links].max(1), return_inverse=True)
    inner = np.flatnonzero(ends.min(1) != NONE)
    near, far = np.concatenate([ends[inner], ends[inner, ::-1]]).T
    cables = sparse.csr_array((np.ones(len(near)), (near, far)), (len(numbers),) * 2)
    tiers = csgraph.dijkstra(cables, indices=leaves, unweighted=True, min_only=True)
    tops = np.setdiff1d(np.arange(len(numbers)), near[tiers[far] > tiers[near]]).astype(np.int32)
    if (count := len(tops) * len(host_links)) > most_paths:
        raise ValueError(f"its {count:,} paths are over the limit of {most_paths:,}")

    hops, towards = csgraph.dijkstra(
        cables, indices=tops, unweighted=True, return_predecessors=True
    )
    is_known = _has_one_way(cables, hops)[:, leaves].T
    link_between = np.full(cables.shape, NONE, np.int32)
    link_between[near, far] = np.tile(inner, 2)
    steps, ways = _climb(leaves, tops, is_known, towards, link_between)

    is_probed = is_known[leaf_of]
    hosts, top_numbers = (each.astype(np.int32) for each in np.nonzero(is_probed))
    links = np.column_stack([host_links[hosts], steps[leaf_of][is_probed]])
    is_taken = links != NONE
    starts = np.zeros(len(links) + 1, np.int32)
    np.cumsum(np.count_nonzero(is_taken, 1), out=starts[1:])
    taken = links[is_taken]
    _check_covers(topology, taken)
    paths = sparse.csr_array((np.ones(len(taken), bool), taken, starts), (len(links), len(ends)))
    return BouncePlan(hosts, tops[top_numbers], paths, ends, ways)


def _has_one_way(cables: sparse.csr_array, hops: NDArray[np.float64]) -> NDArray[np.bool_]:
    """By top and switch, whether just one shortest path joins them."""
    counts = (hops == 0).astype(float)
    for distance in range(1, int(hops.max()) + 1):
        counts = np.where(hops == distance, np.minimum(counts @ cables, 2), counts)
    is_one: NDArray[np.bool_] = counts == 1
    return is_one


def _climb(
    leaves: Indexes,
    tops: Indexes,
    is_known: NDArray[np.bool_],
    towards: Indexes,
    link_between: Indexes,
) -> tuple[Indexes, Indexes]:
    """The links of each path by leaf, top and step; and the plan's `ways`."""
    top = np.broadcast_to(np.arange(len(tops)), is_known.shape)
    here = np.where(is_known, leaves[:, None], tops)
    way_out = np.full(towards.shape, NONE, np.int32)
    steps = [np.empty((*is_known.shape, 0), np.int32)]
    while (climbs := here != tops).any():
        onward = np.where(climbs, towards[top, here], here)
        way_out[top, here] = link_between[here, onward]
        steps.append(link_between[here, onward][..., None])
        here = onward
    top_numbers, switches = np.nonzero(way_out != NONE)
    ways = np.column_stack([switches, tops[top_numbers], way_out[top_numbers, switches]])
    return np.concatenate(steps, 2), ways.astype(np.int32)


def _check_covers(topology: Topology, taken: Indexes) -> None:
    is_covered = np.zeros(len(topology.links), bool)
    is_covered[taken] = True
    if not is_covered.all():
        link = topology.links[is_covered.argmin()]
        raise ValueError(
            f"no probe can be sure to cross {link.node}->{link.peer}: it is on no path that is "
            "the only shortest one from a host to a top switch"
        )

"""Chooses the epoch, and shares each meter's cells out among the links.

A digest must hold what one link can lose in one batch. UDP does not slow down, so all of it can
be lost; and while it overloads a port, a batch stays open as long as the queue takes to drain.
Senders that back off lose most when many begin at once, or where a link is slower than their own.
"""

from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from p4fabric.connection import Capabilities
from p4fabric.loss.deployment import Deployment, Meter
from p4fabric.paths import next_hops, switch_graph
from p4fabric.readout.epochs import power_of_two_above, shortest_epoch_ns, usual_epoch_ns
from p4fabric.topology import Port, Topology
from p4fabric.workload import Workload

ROWS = 3
ROW_CELLS = 2**16  # LOSS_ROW_CELLS

_BANKS = 2
_PACKET_BITS = 8 * 1042
_JUMBO_FRAME_BITS = 8 * 9216
_MIN_CELLS = 256
_CELLS_PER_LOSS = 1.35  # three rows peel from 1.23 on
_TWIN_CHANCE = 1e-3  # that two losses share all their cells, in a full digest
_LINKS_PER_RTT = 16  # across a fat tree and back, with room for queues
_RESPONSIVE_LOSS = 0.25  # of a link's rate: what senders that back off are taken to lose at most


@dataclass(frozen=True)
class Region:
    """The cells that one port has in a meter: a bank of `cells` at `base`, then the other."""

    meter: Meter
    port: int
    base: int
    cells: int

    def start(self, bank: int) -> int:
        return self.base + bank * self.cells


@dataclass(frozen=True)
class Plan:
    """A link's regions are those of `Deployment.meters`. One from a black box has none."""

    deployment: Deployment
    epoch_ns: int
    regions: Mapping[Port, tuple[Region, ...]]


def drain_ns(link: Port, capabilities: Capabilities) -> int:
    """The longest that a packet can wait for this link."""
    return capabilities.buffer_bytes * 8 * 10**9 // link.rate_bps


def crossing_ns(link: Port) -> int:
    return link.delay_ns + _JUMBO_FRAME_BITS * 10**9 // link.rate_bps


def flight_ns(link: Port, deployment: Deployment, capabilities: Capabilities) -> int:
    """The longest that a packet can take from this link's queue to the next meter."""
    tiers = deployment.tiers_within_box(link.peer) if link.peer in deployment.boxes else []
    ports = deployment.topology.ports
    return crossing_ns(link) + sum(
        max(
            drain_ns(p, capabilities) + crossing_ns(p)
            for name in tier
            for p in ports[name].values()
        )
        for tier in tiers
    )


def make_plan(
    deployment: Deployment,
    capabilities: Capabilities,
    workload: Workload | None,
    row_cells: int = ROW_CELLS,
) -> Plan:
    topology, settings = deployment.topology, deployment.settings
    links = [link for link in deployment.links if link.node not in deployment.boxes]
    users: dict[Meter, list[Port]] = defaultdict(list)
    for link in links:
        for meter, _ in deployment.meters(link):
            users[meter].append(link)
    udp_bps = _udp_load_bps(topology, workload)

    def steady_cells(epoch_ns: int) -> dict[Port, int]:
        lost_bps = {link: max(udp_bps[link], _RESPONSIVE_LOSS * link.rate_bps) for link in links}
        return {
            link: settings.cells or _cells_for(min(bps, link.rate_bps) * epoch_ns / 1e9)
            for link, bps in lost_bps.items()
        }

    epoch_ns = settings.epoch or usual_epoch_ns(capabilities)
    cells = steady_cells(epoch_ns)
    while (
        not (settings.epoch or settings.cells)
        and epoch_ns // 2 >= shortest_epoch_ns(capabilities)
        and any(_used(cells, sharers) > row_cells for sharers in users.values())
    ):
        epoch_ns //= 2
        cells = steady_cells(epoch_ns)

    overflow_bits = _incast_bits(deployment, workload)
    sender_bps, switches = _fastest_sender_bps(deployment, workload), set(topology.switches)
    for link in links:
        if {link.node, link.peer} <= switches:
            # Going back N, a sender repeats its window at its own rate, however much is lost.
            overflow_bits[link] += max(sender_bps - link.rate_bps, 0) * epoch_ns // 10**9
        bps = udp_bps[link]
        batch_ns = drain_ns(link, capabilities) + epoch_ns
        overflow_bits[link] += max(bps - link.rate_bps, 0) * batch_ns // 10**9
        if link.peer in deployment.boxes:
            # A batch that loses packets in a box stays open for as long as the box could hold one.
            batch_ns = flight_ns(link, deployment, capabilities) + epoch_ns
            overflow_bits[link] += min(bps, link.rate_bps) * batch_ns // 10**9
    wanted = {link: _cells_for(overflow_bits[link]) for link in links if not settings.cells}
    hot = {link: size for link, size in wanted.items() if size > cells[link]}
    cells |= hot
    for sharers in users.values():
        # Ports that are expected to overflow may have half of the meter, however many others.
        others = [link for link in sharers if link not in hot]
        while _used(cells, sharers) > row_cells:
            givers = others if _used(cells, others) > row_cells // 2 else sharers
            cells[max(givers, key=cells.__getitem__)] //= 2
    return Plan(deployment, epoch_ns, _place(deployment, cells))


def _used(cells: Mapping[Port, int], sharers: list[Port]) -> int:
    return _BANKS * sum(cells[link] for link in sharers)


def _cells_for(lost_bits: float) -> int:
    losses = lost_bits / _PACKET_BITS
    to_peel = losses * _CELLS_PER_LOSS / ROWS
    to_keep_apart = (losses**2 / 2 / _TWIN_CHANCE) ** (1 / ROWS)
    return power_of_two_above(max(to_peel, to_keep_apart, _MIN_CELLS))


def _place(deployment: Deployment, cells: Mapping[Port, int]) -> dict[Port, tuple[Region, ...]]:
    """The largest go first, so that each region is aligned to its size, as the program needs."""
    used: Counter[Meter] = Counter()
    regions: dict[Port, tuple[Region, ...]] = dict.fromkeys(cells, ())
    for link in sorted(cells, key=lambda link: -cells[link]):
        for meter, port in deployment.meters(link):
            regions[link] += (Region(meter, port, used[meter], cells[link]),)
            used[meter] += _BANKS * cells[link]
    return regions


def _incast_bits(deployment: Deployment, workload: Workload | None) -> Counter[Port]:
    """For each link to a host, the most in the first windows of flows that start together."""
    bits: Counter[Port] = Counter()
    if workload is None:
        return bits
    topology = deployment.topology
    uplinks = [deployment.cable(host.name) for host in topology.hosts]
    rtt_ns = _LINKS_PER_RTT * max(link.delay_ns for link in topology.links) + 1
    window_bits = np.array([link.rate_bps * rtt_ns / 1e9 for link in uplinks])
    first_bits = np.minimum(8.0 * workload.size_bytes, window_bits[workload.src])
    bursts, burst = np.unique(
        np.column_stack([workload.dst, workload.start_ns // rtt_ns]), axis=0, return_inverse=True
    )
    most = np.zeros(len(uplinks))
    np.maximum.at(most, bursts[:, 0], np.bincount(burst.ravel(), first_bits, len(bursts)))
    bits.update({link.reverse(): int(n) for link, n in zip(uplinks, most, strict=True)})
    return bits


def _fastest_sender_bps(deployment: Deployment, workload: Workload | None) -> int:
    """Of the hosts that send reliable flows."""
    if workload is None:
        return 0
    hosts, senders = deployment.topology.hosts, np.unique(workload.src[workload.rate_bps == 0])
    return max((deployment.cable(hosts[index].name).rate_bps for index in senders), default=0)


def _udp_load_bps(topology: Topology, workload: Workload | None) -> Counter[Port]:
    """The most UDP that each link can be offered, whichever equal paths the flows take."""
    load: Counter[Port] = Counter()
    if workload is None:
        return load
    between_leaves: dict[str, Counter[str]] = defaultdict(Counter)
    for flow in np.flatnonzero(workload.rate_bps):
        first = topology.uplink(topology.hosts[workload.src[flow]].name)
        last = topology.uplink(topology.hosts[workload.dst[flow]].name).reverse()
        rate_bps = min(int(workload.rate_bps[flow]), first.rate_bps)
        load[first] += rate_bps
        load[last] += rate_bps
        between_leaves[last.node][first.peer] += rate_bps
    graph = switch_graph(topology)
    for destination, sources in between_leaves.items():
        hops = next_hops(graph, destination)
        for source, rate_bps in sources.items():
            tier = {source}
            while ports := [port for switch in tier for port in hops.get(switch, ())]:
                load.update(dict.fromkeys(ports, rate_bps))
                tier = {port.peer for port in ports}
    return load

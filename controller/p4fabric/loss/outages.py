"""Which dead link left a switch without a route, so that the switch is not blamed for it."""

from collections.abc import Iterator

import numpy as np

from p4fabric.loss.digest import Flags, Ints
from p4fabric.loss.evidence import DST_COLUMN, Evidence
from p4fabric.paths import hop_counts, next_hops, switch_graph
from p4fabric.routing.link_state import LinkState
from p4fabric.topology import Port, Topology


class Outages:
    def __init__(self, topology: Topology, links: LinkState) -> None:
        self._topology, self._links = topology, links
        self._graph = switch_graph(topology)
        self._leaves = {int(host.ip): topology.uplink(host.name).peer for host in topology.hosts}

    def cuts(self, switch: str, lost: Evidence) -> dict[Port, Flags]:
        """The packets whose destination `switch` could not reach, by a dead link on their way."""
        cuts: dict[Port, Flags] = {}
        addresses = lost.headers[:, DST_COLUMN]
        for down, during in self._periods(lost.time_ns):
            reachable = hop_counts(switch_graph(self._topology, down), switch)
            for address in np.unique(addresses[during]).tolist():
                leaf = self._leaves.get(address, switch)
                if leaf not in reachable and (cut := self._first_cut(switch, leaf, down)):
                    cuts[cut] = cuts.get(cut, False) | (during & (addresses == address))
        return cuts

    def _periods(self, time_ns: Ints) -> Iterator[tuple[frozenset[Port], Flags]]:
        """Each set of links that were down together, and which of the times fell then."""
        # Routes come back a little after heartbeats do.
        spans = [
            (port, since_ns, until_ns + self._links.detection_ns)
            for ports in self._graph.values()
            for port in ports
            for since_ns, until_ns in self._links.silences(port)
        ]
        edges = sorted(edge for _, *span in spans for edge in span)
        periods = np.searchsorted(edges, time_ns, side="right")
        for period in np.unique(periods).tolist():
            during = periods == period
            at_ns = time_ns[during][0]
            if silent := [port for port, since, until in spans if since <= at_ns < until]:
                yield frozenset([*silent, *(port.reverse() for port in silent)]), during

    def _first_cut(self, switch: str, leaf: str, down: frozenset[Port]) -> Port | None:
        hops = next_hops(self._graph, leaf)
        while ports := hops.get(switch):
            working = [port for port in ports if port not in down]
            if not working:
                return ports[0]
            switch = working[0].peer
        return None

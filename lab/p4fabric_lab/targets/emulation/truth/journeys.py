"""What happened inside switches, worked out from what went in and what came out.

BMv2 tells nobody of a queue's length, or of a packet that it drops. But the engine is every link.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from p4fabric.topology import Topology
from p4fabric_lab.paths import Integers
from p4fabric_lab.targets.truth import directed_links

_FLOW = ("src_ip", "dst_ip", "proto", "src_port", "dst_port")
_UNKNOWN = -1
# A packet is seen a little before it reaches its queue, and a little after it has left.
_FULL_SHARE = 0.8


def _changes(columns: Sequence[NDArray[np.generic]]) -> NDArray[np.bool_]:
    """For each row but the last, whether the next one differs."""
    changes: NDArray[np.bool_] = np.logical_or.reduce([c[1:] != c[:-1] for c in columns])
    return changes


class Journeys:
    """`crossings` has a `PACKET` for each time that one was put on a link, and the other two
    arrays say how long it was, and when it was due at the far end.
    """

    def __init__(
        self,
        topology: Topology,
        crossings: NDArray[np.void],
        lengths: Integers,
        arrivals_ns: Integers,
    ) -> None:
        links, numbers = directed_links(topology), {n: i for i, n in enumerate(topology.ports)}
        identity = (*_FLOW, "ip_id")
        order = np.lexsort([crossings[name] for name in ("time_ns", *identity)])
        self._crossings = crossings = crossings[order]
        self._arrivals_ns = arrivals_ns[order]
        self._reached = np.array([numbers[link.peer] for link in links])[crossings["link"]]
        left = np.array([numbers[link.node] for link in links])[crossings["link"]]
        to_switch = np.array([link.peer not in topology.host_by_name for link in links])
        self._enters = to_switch[crossings["link"]]
        goes_on = self._enters[:-1] & (self._reached[:-1] == left[1:])
        entered = np.flatnonzero(goes_on & ~_changes([crossings[name] for name in identity]))
        self._exits = np.full(len(crossings), _UNKNOWN)
        self._exits[entered] = crossings["link"][entered + 1]

        # Each stay in a switch, by the link on which it ended and then by when.
        entered = entered[np.lexsort((crossings["time_ns"][entered + 1], self._exits[entered]))]
        self._left_ns = crossings["time_ns"][entered + 1]
        self._came_ns = np.minimum(self._arrivals_ns[entered], self._left_ns)
        self._bytes = lengths[order][entered + 1]
        bounds = np.searchsorted(self._exits[entered], np.arange(len(links) + 1))
        self._stays = list(map(slice, bounds, bounds[1:]))

    def backlog_bytes(self, link: int, times_ns: Integers) -> Integers:
        return self._held(link, times_ns, self._bytes[self._stays[link]])

    def _held(self, link: int, times_ns: Integers, weights: Integers) -> Integers:
        def total(events_ns: Integers) -> Integers:
            order = np.argsort(events_ns)
            totals = np.concatenate([[0], weights[order].cumsum()])
            return totals[np.searchsorted(events_ns[order], times_ns, "right")]

        stays = self._stays[link]
        return total(self._came_ns[stays]) - total(self._left_ns[stays])

    def excess_stays_ns(self, link: int, packet_ns: float) -> Integers:
        """How much longer each packet stayed than a port that takes `packet_ns` explains."""
        left_ns, due_ns = self._left_ns[self._stays[link]], self._came_ns[self._stays[link]].copy()
        due_ns[1:] = np.maximum(due_ns[1:], left_ns[:-1] + packet_ns)
        return np.asarray(left_ns - due_ns)

    def vanished(
        self, lost_on_links: NDArray[np.void], queue_packets: int, doubtful_links: Sequence[int]
    ) -> tuple[NDArray[np.void], NDArray[np.bool_]]:
        """The packets that entered a switch for good, and whether each met a full queue there.

        The link of one that did is the queue's. That of any other is the one it came by. Those that
        came by `doubtful_links` are left out: the switch may never have read them.
        """
        as_bytes = f"V{self._crossings.itemsize}"
        was_lost = np.isin(self._crossings.view(as_bytes), lost_on_links.view(as_bytes))
        was_read = self._enters & ~was_lost & ~np.isin(self._crossings["link"], doubtful_links)
        gone = np.flatnonzero(was_read & (self._exits == _UNKNOWN))
        packets, met_full = self._crossings[gone], np.zeros(len(gone), np.bool_)
        packets["time_ns"] = self._arrivals_ns[gone]
        exits = self._likely_exits(_FLOW)[gone]
        exits = np.where(exits == _UNKNOWN, self._likely_exits(["dst_ip"])[gone], exits)
        for link in np.unique(exits[exits != _UNKNOWN]).tolist():
            ones = np.ones_like(self._bytes[self._stays[link]])
            held = self._held(link, packets["time_ns"][exits == link], ones)
            met_full[exits == link] = held >= int(_FULL_SHARE * queue_packets)
        packets["link"][met_full] = exits[met_full]
        return packets, met_full

    def _likely_exits(self, alike_in: Sequence[str]) -> Integers:
        """For each crossing, the link by which the last such packet left the same switch."""
        columns = [self._reached, *(self._crossings[name] for name in alike_in)]
        order = np.lexsort([self._crossings["time_ns"], *columns])
        exits = self._exits[order]
        is_source = exits != _UNKNOWN
        is_source[1:] |= _changes([column[order] for column in columns])
        likely = np.empty_like(exits)
        likely[order] = exits[np.maximum.accumulate(np.arange(len(exits)) * is_source)]
        return likely

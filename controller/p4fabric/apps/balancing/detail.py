"""Sets DeTail's load balancing up. A port's signal is its place among those to switches."""

import random
from collections.abc import Iterable, Iterator, Mapping

from p4fabric.apps.balancing.balancer import Groups, Scatter
from p4fabric.entries import Entry, Match, Ternary, default_entry, entry
from p4fabric.routing.ways import Group
from p4fabric.switch import Switch

_ORDERS = 32  # as in p4src/balancing/detail.p4
_SIDES = ("arrivals", "departures")


class Detail(Scatter):
    def _signals(self, switch: str) -> dict[int, int]:
        return {port.number: signal for signal, port in enumerate(self._graph[switch])}

    def _modes(self, switch: Switch) -> Iterable[Entry]:
        unit_bytes = switch.capabilities.queue_unit_bytes
        thresholds = {
            "busy": max(1, self._settings.busy // unit_bytes),
            "full": max(1, self._settings.full // unit_bytes),
            "per_byte": 2**16 // unit_bytes if switch.capabilities.queue_unit == "cells" else 0,
        }
        for side in _SIDES:
            yield default_entry(f"{side}.mode", "on", **thresholds)
        yield default_entry("detail.mode", "on")
        yield from super()._modes(switch)

    def _fixed_entries(self, switch: Switch) -> Iterable[Entry]:
        for port, signal in self._signals(switch.name).items():
            for side in _SIDES:
                yield entry(f"{side}.ports", {"port": port}, "update", signal=signal)

    def route_entries(self, switch: str, groups: Groups, ids: Mapping[Group, int]) -> list[Entry]:
        bits = {port: 1 << signal for port, signal in self._signals(switch).items()}
        return [
            each
            for ports, group_id in ids.items()
            for each in _group_entries(group_id, {port: bits[port] for port in ports})
        ]


def _group_entries(group_id: int, bits: Mapping[int, int]) -> Iterator[Entry]:
    yield entry("detail.groups", {"group": group_id}, "among", ports=sum(bits.values()))
    for order, ports in enumerate(_orders(list(bits), random.Random(group_id))):
        for rank, port in enumerate(ports):
            selected = Ternary(bits[port], bits[port])
            match: dict[str, Match] = {"group": group_id, "order": order, "ports": selected}
            yield entry("detail.orders", match, "send", priority=len(ports) - rank, port=port)


def _orders(ports: list[int], generator: random.Random) -> list[list[int]]:
    """Shuffles, each in all of its rotations, so that every port comes first as often."""
    orders: list[list[int]] = []
    while len(orders) < _ORDERS:
        generator.shuffle(ports)
        orders += [ports[first:] + ports[:first] for first in range(len(ports))]
    return orders[:_ORDERS]

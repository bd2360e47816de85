"""How routing spreads traffic over a switch's next hops."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from p4fabric.connection import Capabilities
from p4fabric.entries import Entry
from p4fabric.topology import Port

Group = tuple[int, ...]  # port numbers; a port's weight is how often it occurs


@dataclass(frozen=True)
class Ways:
    """One switch's routes. A group has an id if it has more than one port."""

    switch: str
    capabilities: Capabilities
    to_leaf: Mapping[str, Group]
    group_ids: Mapping[Group, int]


class Balancer:
    """Equal shares, chosen by the flow's hash."""

    def groups(self, next_hops: Mapping[str, tuple[Port, ...]]) -> dict[str, Group]:
        """For each switch, from all switches' next hops to one leaf."""
        return {name: tuple(port.number for port in ports) for name, ports in next_hops.items()}

    def entries(self, ways: Ways) -> Iterable[Entry]:
        """What it needs beside the routes and buckets. They are replaced as routes change."""
        return ()

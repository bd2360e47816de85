"""What one switch may do with each packet, whichever way its hash or its balancer chooses."""

import struct
import zlib
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import groupby

from p4fabric.probing.datagrams import IP_IN_IP, PROBE_PORT
from p4fabric.verify.packets import UDP, Packet, Packets, PacketSpace
from p4fabric.verify.snapshot import DEFAULT_RANK, Row, Tables, is_on

# A port, and the MAC that is written there. No port means that the packet goes nowhere.
Way = tuple[int | None, int | None]
NOWHERE: Way = (None, None)
_LEAF_BITS, _NO_TREE = 16, 0xFF  # as in p4src/presto.p4


def outcomes(space: PacketSpace, rows: Iterable[Row]) -> Iterator[tuple[Row, Packets]]:
    """The packets that each call gets. Those that no row matches come last, as `NoAction`."""
    left = space.any
    ranked = sorted([*rows, Row("NoAction", rank=DEFAULT_RANK - 1)], key=lambda row: -row.rank)
    for _, alike in groupby(ranked, lambda row: row.rank):
        by_call: dict[object, list[Row]] = defaultdict(list)
        for row in alike:
            by_call[row.action, *row.params.values()].append(row)
        # Rows of one rank that overlap each get the packet, as a switch may pick either.
        matched = [
            (same[0], space.union(space.matching(row.match) for row in same))
            for same in by_call.values()
        ]
        yield from ((row, packets & left) for row, packets in matched)
        left &= ~space.union(packets for _, packets in matched)


def permitted_by(space: PacketSpace, rules: Iterable[Row]) -> Packets:
    return ~space.union(packets for row, packets in outcomes(space, rules) if row.action == "deny")


def hashed_bucket(packet: Packet, route: Row) -> int:
    """In the group to which a route leads, by the hash in routing.p4."""
    words = 0, packet.src, packet.dst, packet.ports, packet.proto
    flow = zlib.crc32(struct.pack(">5I", *words)) + route.params["switch_salt"]
    return zlib.crc32((flow % 2**32).to_bytes(4)) & route.params["mask"]


class Forwarding:
    """`ways` leaves out what the switch's ACL denies.

    If one of `tunnelled` arrives, any of `bounced` may take its place, and then goes these ways.
    """

    def __init__(self, space: PacketSpace, tables: Tables) -> None:
        self._space = space
        self._tables: defaultdict[str, Sequence[Row]] = defaultdict(tuple, tables)
        self._buckets = {
            (row.match["group"][0], row.match["bucket"][0]): row.params.get("port")
            for row in self._tables["routing.buckets"]
            if row.match
        }
        self._routes = list(outcomes(space, self._tables["routing.routes"]))
        self.is_hashed = not is_on(tables, "balancer.mode")
        self.permitted = permitted_by(space, self._tables["acl.rules"])
        self.ways: defaultdict[Way, Packets] = defaultdict(lambda: space.none)
        for route, packets in self._routes:
            for way in self._ways_of(route):
                self.ways[way] |= packets & self.permitted
        self._add_conga()
        if is_on(tables, "blink.mode"):
            self._add_blink()
        self.runs_presto = is_on(tables, "presto.mode")
        if self.runs_presto:
            self._add_labels()
        self._faulty = space.none
        self._add_faults()
        self.tunnelled = self.bounced = space.none
        self._add_bounces()

    def _ways_of(self, route: Row) -> set[Way]:
        if route.action != "to_group":
            return {(route.params.get("port"), route.params.get("mac"))}
        group, mask = route.params["id"], route.params["mask"]
        ports = {self._buckets.get((group, bucket & mask)) for bucket in range(mask + 1)}
        orders = self._tables["detail.orders"]
        ports |= {r.params["port"] for r in orders if r.params and r.match["group"][0] == group}
        return {(port, None) for port in ports}

    def _add_conga(self) -> None:
        forwarded = self._space.union(p for way, p in self.ways.items() if way != NOWHERE)
        uplinks: defaultdict[int, set[int]] = defaultdict(set)
        for row in self._tables["conga.uplinks"]:
            if row.action == "send":
                uplinks[row.match["leaf"][0]].add(row.params["port"])
        for leaf, packets in outcomes(self._space, self._tables["conga.leaves"]):
            for port in uplinks[leaf.params["leaf"]] if leaf.action == "remote" else ():
                self.ways[port, None] |= packets & forwarded

    def _add_blink(self) -> None:
        """Registers decide whether a backup is in use, so any of them may be."""
        self.is_hashed = False
        backups: defaultdict[int, set[int]] = defaultdict(set)
        for row in self._tables["blink.backups"]:
            if row.action == "divert":
                backups[row.match["prefix"][0]].add(row.params["port"])
        paths: defaultdict[int | None, list[Row]] = defaultdict(list)
        for row in self._tables["blink.paths"]:
            if match := dict(row.match):
                paths[match.pop("port")[0]].append(replace(row, match=match))
        for (port, mac), routed in list(self.ways.items()):
            for path, packets in outcomes(self._space, paths[port]):
                for backup in backups[path.params["first_path"]] if path.params else ():
                    self.ways[backup, mac] |= packets & routed

    def _add_labels(self) -> None:
        """A label that gives a way overrules any route. Failover's backups are left out."""
        self.is_hashed, space = False, self._space
        own_leaf = next(row.params["leaf"] for row in self._tables["presto.mode"] if row.params)
        is_routed = ("to_host", "to_switch", "to_group").__contains__
        led = space.union(packets for route, packets in self._routes if is_routed(route.action))
        led &= self.permitted & space.having(is_labelled=1)
        led &= ~space.matching({"label": (own_leaf, 2**_LEAF_BITS - 1)})
        by_port: defaultdict[int, Packets] = defaultdict(lambda: space.none)
        for row, packets in outcomes(space, self._tables["presto.labels"]):
            if row.action == "follow":
                by_port[row.params["port"]] |= packets
        overruled = led & space.union(by_port.values())
        for way in self.ways:
            self.ways[way] &= ~overruled
        for port, packets in by_port.items():
            self.ways[port, None] |= packets & led

    def labelled(self, host_ports: Iterable[int]) -> Packets:
        """What comes in at those ports, with each label that it may be given."""
        space = self._space
        unlabelled = space.having(is_labelled=0)
        if not self.runs_presto:
            return unlabelled
        known = {row.match["port"][0] for row in self._tables["presto.host_ports"] if row.match}
        if not known.issuperset(host_ports):
            return space.any  # as a host there may write its own
        trees = {
            (row.match["schedule"][0], row.match["turn"][0]): row.params["tree"]
            for row in self._tables["presto.schedules"]
            if row.action == "take"
        }
        found = space.none
        for row, packets in outcomes(space, self._tables["presto.destinations"]):
            labels = unlabelled
            if row.action == "label":
                turns = ((row.params["id"], turn) for turn in range(max(row.params["length"], 1)))
                labels = space.union(
                    space.matching({"label": (tree << _LEAF_BITS, -1 << _LEAF_BITS)})
                    for tree in {trees.get(turn, _NO_TREE) for turn in turns}
                )
                labels &= space.matching({"label": (row.params["leaf"], 2**_LEAF_BITS - 1)})
                labels &= ~unlabelled
            found |= packets & labels
        return found

    def _add_faults(self) -> None:
        for fault, packets in outcomes(self._space, self._tables["faults.destinations"]):
            if fault.action == "NoAction":
                continue
            self._faulty |= packets
            for way, held in list(self.ways.items()):
                if way != NOWHERE:
                    self.ways[way] &= ~packets
                    instead = (fault.params["port"], way[1]) if fault.params else NOWHERE
                    self.ways[instead] |= held & packets

    def _add_bounces(self) -> None:
        space = self._space
        for row in self._tables["bounce.mode"]:
            if row.action == "on":
                self.tunnelled = space.having(dst=row.params["address"], proto=IP_IN_IP)
                self.bounced = space.having(src=row.params["address"], proto=UDP, has_ports=1)
                self.bounced &= space.matching({"ports": (PROBE_PORT, 0xFFFF)})
                self.ways[NOWHERE] |= self.tunnelled

    def refuses(self, port: int, *, has_loss_tag: bool, has_int: bool) -> bool:
        """Whether its guards drop what comes in there with these headers."""
        guards = (row.match for row in self._tables["foreign_tags"] if row.action != "NoAction")
        if any((each["port"][0], each["tagged"][0]) == (port, has_loss_tag) for each in guards):
            return True
        trusted = (row.match["port"][0] for row in self._tables["int_guard.trusted"])
        return has_int and port not in trusted

    def would_choose(self, packet: Packet, port: int | None) -> bool:
        """Whether the hash in routing.p4 takes a port that this packet may take."""
        if self._space.contains(self._faulty, packet):
            return True
        route = next(row for row, packets in self._routes if self._space.contains(packets, packet))
        if route.action != "to_group":
            return True
        return self._buckets.get((route.params["id"], hashed_bucket(packet, route))) == port

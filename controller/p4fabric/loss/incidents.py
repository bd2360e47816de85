"""Gathers one link's losses into incidents, each with one cause, and puts them into words."""

from dataclasses import dataclass, field
from ipaddress import IPv4Address

from p4fabric.loss.causes import Cause
from p4fabric.loss.digest import Counts
from p4fabric.sketch import DST, PORTS, Words
from p4fabric.topology import Port
from p4fabric.units import format_time

_NAMED_DESTINATIONS = 3


def _plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


@dataclass
class Incident:
    link: Port
    cause: Cause
    first_ns: int
    last_ns: int = 0
    packets: int = 0
    flows: set[tuple[int, ...]] = field(default_factory=set)
    in_switch: bool = False  # whether packets were lost past the link, in the next switch
    unnamed: bool = False  # whether some of its packets could not be decoded
    # By the packets that the link had ever been given at the edge of a batch, the losses so far.
    _progress: dict[int, int] = field(default_factory=dict)

    def add(self, packets: int, items: Words, last_ns: int, batch: Counts, before: int) -> None:
        """`before` is how many packets the link had been given before this batch."""
        self.in_switch |= batch.lost_in_switch > 0
        self.last_ns = max(self.last_ns, last_ns)
        self.packets += packets
        self.unnamed |= len(items) < packets
        self.flows.update(zip(*items[:, : PORTS + 1].T.tolist(), strict=True))
        self._progress = dict(list(self._progress.items())[:2]) or {before: 0}
        self._progress[before + batch.sent] = self.packets

    @property
    def drop_rate(self) -> float:
        """The trouble began somewhere within the first batch, which is left out if it can be."""
        marks = list(self._progress.items())
        sent, lost = marks[1] if self.packets >= 2 * marks[1][1] else marks[0]
        return (self.packets - lost) / (marks[-1][0] - sent)

    def describe(self) -> str:
        match self.cause:
            case Cause.CONGESTION:
                trouble = "overflows its queue"
            case Cause.RANDOM:
                trouble = f"drops about {100 * self.drop_rate:.2g}% at random"
            case Cause.BLACKHOLE:
                where = f"inside {self.link.peer}" if self.in_switch else "on the link"
                trouble = f"is a black hole for {self._destinations()}, {where},"
            case Cause.LOOP:
                trouble = f"loses packets for {self._destinations()} whose TTL ran out"
            case Cause.UNKNOWN:
                trouble = "loses packets for more than one reason"
        flows = f"{'at least ' * self.unnamed}{_plural(len(self.flows) or 1, 'flow')}"
        return (
            f"{self.link.node} -> {self.link.peer} {trouble}"
            f" from {format_time(self.first_ns)} to {format_time(self.last_ns)}:"
            f" {_plural(self.packets, 'packet')}, {flows}"
        )

    def _destinations(self) -> str:
        addresses = sorted({flow[DST] for flow in self.flows})
        if len(addresses) > _NAMED_DESTINATIONS:
            return _plural(len(addresses), "destination")
        return ", ".join(str(IPv4Address(address)) for address in addresses) or "some destinations"


class IncidentLog:
    """An incident ends when its link has been free of its cause for `quiet_ns`."""

    def __init__(self, quiet_ns: int) -> None:
        self._quiet_ns = quiet_ns
        self._latest: dict[tuple[Port, Cause], Incident] = {}
        self.incidents: list[Incident] = []

    def incident_at(self, link: Port, cause: Cause, time_ns: int) -> Incident:
        incident = self._latest.get((link, cause))
        if incident is None or time_ns - incident.last_ns > self._quiet_ns:
            incident = self._latest[link, cause] = Incident(link, cause, time_ns)
            self.incidents.append(incident)
        return incident

"""Gathers losses into incidents: one for each thing that went wrong, on however many links."""

from collections import Counter
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field
from uuid import UUID, uuid4

import numpy as np

from p4fabric.acl_table import Headers
from p4fabric.loss.evidence import DST_COLUMN, Cause
from p4fabric.topology import Port

Flow = tuple[int, ...]  # a row of `Headers`

_MAIN_SHARE = 0.8
_RETRY_NS = 10 * 10**9  # within which a sender that a black hole has stalled tries again
_MOST_FLOWS = 200_000  # or one that never ends would fill a daemon's memory
_LEAST_FOR_A_RATE = 5
_MISSING_LOSSES = 14  # a gray link spares as many in a row once in a million


@dataclass(frozen=True)
class Losses:
    """Some of one link's, with one cause. `headers` has those that could be named."""

    link: Port
    cause: Cause
    packets: int
    headers: Headers
    first_ns: int
    last_ns: int
    sent: range  # how many the link had been given, before their batches and after
    switches: tuple[str, ...] = ()  # to blame, if the link is not: one, or a black box's
    by_pattern: bool = False  # they were lost in a black box
    wrong_denials: int = 0  # that switch's ACL has made so far


@dataclass
class Toll:
    """What an incident cost one link."""

    packets: int = 0
    example: Flow | None = None
    # By the packets that the link had ever been given at the edge of a batch, the losses so far.
    _progress: dict[int, int] = field(default_factory=dict)

    def add(self, losses: Losses) -> None:
        self.packets += losses.packets
        if len(losses.headers):
            self.example = tuple(losses.headers[-1].tolist())
        self._progress = dict(list(self._progress.items())[:2]) or {losses.sent.start: 0}
        self._progress[losses.sent.stop] = self.packets

    @property
    def has_rate(self) -> bool:
        return self.packets >= _LEAST_FOR_A_RATE

    def had_healed(self, sent: int) -> bool:
        """Whether a link that has been given `sent` packets would by now have lost more."""
        return self.has_rate and (sent - max(self._progress)) * self.drop_rate > _MISSING_LOSSES

    @property
    def drop_rate(self) -> float:
        """The trouble began somewhere within the first batch, which is left out if it can be."""
        marks = list(self._progress.items())
        sent, lost = marks[1] if self.packets >= 2 * marks[1][1] else marks[0]
        return (self.packets - lost) / (marks[-1][0] - sent)


@dataclass(eq=False)
class Incident:
    cause: Cause
    switches: tuple[str, ...]
    by_pattern: bool
    first_ns: int
    last_ns: int
    earlier_denials: int = 0
    wrong_denials: int = 0
    tolls: dict[Port, Toll] = field(default_factory=dict)
    flows: Counter[Flow] = field(default_factory=Counter)
    destinations: Counter[int] = field(default_factory=Counter)
    remedy: str = ""  # what has been done about it, in words
    identity: UUID = field(default_factory=uuid4)  # outlives it, as the key of its rows

    def add(self, losses: Losses) -> None:
        self.first_ns = min(self.first_ns, losses.first_ns)
        self.last_ns = max(self.last_ns, losses.last_ns)
        self.wrong_denials = max(self.wrong_denials, losses.wrong_denials - self.earlier_denials)
        self.tolls.setdefault(losses.link, Toll()).add(losses)
        self.flows.update(zip(*losses.headers.T.tolist(), strict=True))
        self.destinations.update(_destinations(losses))

    @property
    def packets(self) -> int:
        return sum(toll.packets for toll in self.tolls.values())

    @property
    def main_destination(self) -> int | None:
        return _main(self.destinations)


def _destinations(losses: Losses) -> Counter[int]:
    addresses, counts = np.unique(losses.headers[:, DST_COLUMN], return_counts=True)
    return Counter(dict(zip(addresses.tolist(), counts.tolist(), strict=True)))


def _main(destinations: Counter[int]) -> int | None:
    least = _MAIN_SHARE * destinations.total()
    return next((address for address, count in destinations.items() if count >= least), None)


class IncidentLog:
    """An incident ends when it has cost nothing for `quiet_ns`, unless little traffic met it."""

    def __init__(self, quiet_ns: int) -> None:
        self._quiet_ns = quiet_ns
        self._latest: dict[tuple[Cause, Hashable], Incident] = {}
        self._denials: Counter[tuple[str, ...]] = Counter()

    def add(self, losses: Losses) -> Incident:
        keys = [(losses.cause, mark) for mark in _marks(losses)]
        incident = next(self._kin(keys, losses), None) or Incident(
            losses.cause,
            losses.switches,
            losses.by_pattern,
            losses.first_ns,
            losses.last_ns,
            earlier_denials=self._denials[losses.switches],
        )
        incident.add(losses)
        self._latest |= dict.fromkeys(keys, incident)
        if losses.cause == Cause.BLACKHOLE:
            self._denials |= Counter({losses.switches: losses.wrong_denials})
        return incident

    def _kin(self, keys: list[tuple[Cause, Hashable]], losses: Losses) -> Iterator[Incident]:
        for cause, mark in keys:
            incident = self._latest.get((cause, mark))
            if incident is None or self._had_ended(incident, losses):
                continue
            is_same_incast = incident.main_destination == mark
            if cause != Cause.CONGESTION or not isinstance(mark, int) or is_same_incast:
                yield incident

    def _had_ended(self, incident: Incident, losses: Losses) -> bool:
        if len(incident.flows) > _MOST_FLOWS:
            return True
        pause_ns = losses.first_ns - incident.last_ns
        if pause_ns <= self._quiet_ns:
            return False
        if losses.cause == Cause.RANDOM and not losses.by_pattern:
            toll = incident.tolls.get(losses.link)
            return toll is not None and toll.had_healed(losses.sent.start)
        if losses.cause == Cause.CONGESTION or not (losses.switches or losses.cause == Cause.LOOP):
            return True
        return pause_ns > _RETRY_NS or not incident.destinations & _destinations(losses)

    def swallowed_by(self, switch: str) -> Counter[int]:
        """The destinations of its latest black hole."""
        incident = self._latest.get((Cause.BLACKHOLE, (switch,)))
        return incident.destinations if incident else Counter()


def _marks(losses: Losses) -> list[Hashable]:
    """Losses with one cause and any one of these in common are one incident."""
    link = losses.link
    if losses.cause == Cause.LOOP:
        return [*_destinations(losses), link]
    if losses.switches:
        return [losses.switches]
    if losses.cause == Cause.CONGESTION:
        # An incast overflows queues all along its way.
        main = _main(_destinations(losses))
        return [link] if main is None else [link, main]
    return [frozenset((link, link.reverse()))]

"""Runs a campaign of probes, and hands over its rounds once no more of them can arrive."""

from collections import defaultdict, deque
from collections.abc import AsyncIterator, Hashable, Iterable, Sequence
from itertools import count
from typing import Generic, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from p4fabric.app import Fabric
from p4fabric.entries import default_entry
from p4fabric.probing.agents import Agents, Arrivals, Assignment

Key = TypeVar("Key", bound=Hashable)

SPARE_PROBES = default_entry("probing.mode", "on")
_QUIET_SPANS = 3  # without a sign of an incident, after which it is over


class Batch(NamedTuple):
    """`sent` says in how many of its rounds each probe left."""

    first_round: int
    sent: NDArray[np.int64]
    arrivals: Arrivals


def assignment(
    senders: NDArray[np.integer], probes: Sequence[bytes], round_ns: float
) -> Assignment:
    datagrams = np.frombuffer(b"".join(probes), np.uint8).reshape(len(probes), -1)
    return Assignment(senders.astype(np.int64), datagrams, round_ns)


def _longest_trip_ns(fabric: Fabric, hops: int) -> float:
    """Behind a whole buffer at every hop."""
    target, links = next(iter(fabric.switches.values())).capabilities, fabric.topology.links
    hop_ns = max(link.delay_ns + target.buffer_bytes * 8e9 / link.rate_bps for link in links)
    return hops * (hop_ns + target.control_latency_ns)


async def batches(
    fabric: Fabric, agents: Agents, probes: Assignment, rounds: int, hops: int
) -> AsyncIterator[Batch]:
    """Of `rounds` rounds each. A probe that a host sends only after its batch's end is left out."""
    campaign, patience_ns = agents.assign(probes), _longest_trip_ns(fabric, hops)
    pending: deque[tuple[int, int, NDArray[np.int64]]] = deque()
    arrived: defaultdict[int, list[Arrivals]] = defaultdict(list)
    for newest in count():
        goes_on = await fabric.pause_until(round((newest + 1) * rounds * probes.round_ns))
        pending.append((newest, fabric.now_ns(), campaign.sent()))
        new = campaign.take_arrivals()
        numbers = new.round // rounds
        for number in np.union1d(numbers[numbers >= pending[0][0]], [newest]).tolist():
            arrived[number].append(new.where(numbers == number))
        while pending and (not goes_on or pending[0][1] + patience_ns <= fabric.now_ns()):
            number, _, sent = pending.popleft()
            arrivals = Arrivals._make(map(np.concatenate, zip(*arrived.pop(number), strict=True)))
            in_batch = np.clip(sent - number * rounds, 0, rounds)
            if in_batch.any():
                counted = arrivals.where(arrivals.round < sent[arrivals.probe])
                yield Batch(number * rounds, in_batch, counted)
        if not goes_on:
            return


class Incidents(Generic[Key]):
    """Tells what is new from what goes on, so that each incident is one finding."""

    def __init__(self) -> None:
        self._last_seen: dict[Key, int] = {}

    def new(self, span: int, keys: Iterable[Key]) -> list[Key]:
        """`span` numbers the epoch or interval in which they were seen."""
        fresh = []
        for key in keys:
            if key not in self._last_seen or span - self._last_seen[key] > _QUIET_SPANS:
                fresh.append(key)
            self._last_seen[key] = span
        return fresh

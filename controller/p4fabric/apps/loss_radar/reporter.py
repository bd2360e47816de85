"""Turns decoded batches into rows of `losses`, `gaps` and `findings`."""

import asyncio
from collections import deque
from dataclasses import dataclass

import numpy as np

from p4fabric.app import Fabric
from p4fabric.loss.causes import Cause, Evidence, Flags, classify, classify_unnamed
from p4fabric.loss.digest import Counts, Ints, LostPackets
from p4fabric.loss.incidents import IncidentLog
from p4fabric.sketch import PORTS, flow_columns
from p4fabric.topology import Port

_MIN_QUIET_NS = 100_000_000
_QUIET_EPOCHS = 10
_CAUSE_NAMES = np.array([cause.name.lower() for cause in Cause], object)


def link_name(link: Port) -> str:
    return f"{link.node}->{link.peer}"


@dataclass(frozen=True)
class Batch:
    link: Port
    opened_ns: int
    closed_ns: int
    sent_before: int
    counts: Counts
    lost: LostPackets
    time_ns: Ints


class Reporter:
    """A batch waits until heartbeats have had time to say whether its link was dead."""

    def __init__(self, fabric: Fabric, epoch_ns: int) -> None:
        self._fabric = fabric
        self._waiting: deque[tuple[int, Batch]] = deque()
        self._log = IncidentLog(max(_MIN_QUIET_NS, _QUIET_EPOCHS * epoch_ns))

    def add(self, batch: Batch) -> None:
        now_ns = self._fabric.now_ns()
        self._waiting.append((now_ns + self._fabric.links.detection_ns, batch))
        while self._waiting and self._waiting[0][0] <= now_ns:
            self._record(self._waiting.popleft()[1])

    async def finish(self) -> None:
        if self._waiting:
            await asyncio.sleep((self._waiting[-1][0] - self._fabric.now_ns()) / 1e9)
        while self._waiting:
            self._record(self._waiting.popleft()[1])
        for incident in self._log.incidents:
            self._fabric.recorder.add(
                "findings",
                time_ns=incident.first_ns,
                kind=_CAUSE_NAMES[incident.cause],
                place=link_name(incident.link),
                detail=incident.describe(),
            )

    def _record(self, batch: Batch) -> None:
        order = np.lexsort((batch.lost.serial, batch.time_ns))
        lost = LostPackets(batch.lost.items[order], batch.lost.complete)
        time_ns = batch.time_ns[order]
        causes = classify(self._evidence(batch.link, lost, time_ns), batch.counts)
        self._fabric.recorder.extend(
            "losses",
            {
                "time_ns": time_ns,
                "upstream": [batch.link.node] * len(order),
                "downstream": [batch.link.peer] * len(order),
                **flow_columns(lost.items, lost.proto),
                "ip_id": lost.ip_id,
                "cause": _CAUSE_NAMES[causes],
            },
        )
        for cause in map(Cause, np.unique(causes)):
            times = time_ns[causes == cause].tolist()
            incident = self._log.incident_at(batch.link, cause, times[0])
            items = lost.items[causes == cause]
            incident.add(len(items), items, times[-1], batch.counts, batch.sent_before)
        if not lost.complete:
            self._record_unnamed(batch, causes)

    def _record_unnamed(self, batch: Batch, causes: Ints) -> None:
        unnamed = batch.counts.lost - len(causes) if batch.counts.consistent else None
        place = link_name(batch.link)
        self._fabric.mark_gap("losses", place, batch.opened_ns, "undecoded", unnamed)
        if unnamed:
            was_silent = any(
                since_ns <= batch.closed_ns and batch.opened_ns <= until_ns
                for since_ns, until_ns in self._fabric.links.silences(batch.link)
            )
            cause = classify_unnamed(causes, batch.counts, was_silent)
            incident = self._log.incident_at(batch.link, cause, batch.opened_ns)
            no_items = batch.lost.items[:0]
            incident.add(unnamed, no_items, batch.closed_ns, batch.counts, batch.sent_before)

    def _evidence(self, link: Port, lost: LostPackets, time_ns: Ints) -> Evidence:
        five_tuples = np.column_stack([lost.items[:, : PORTS + 1], lost.proto.astype(np.uint32)])
        _, flow = np.unique(five_tuples.view("V16"), return_inverse=True)
        silent: Flags = np.zeros(len(time_ns), np.bool_)
        for since_ns, until_ns in self._fabric.links.silences(link):
            silent |= (since_ns <= time_ns) & (time_ns <= until_ns)
        # A host's packet is tagged by the switch that drops it, and any other a hop before.
        last_ttl = 2 if link.node in self._fabric.switches else 1
        return Evidence(time_ns, flow.ravel(), lost.ip_id, lost.ttl <= last_ttl, silent)

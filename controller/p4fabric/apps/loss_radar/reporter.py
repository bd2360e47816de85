"""Gives each decoded packet a cause, and turns batches into rows of `losses` and `gaps`."""

import asyncio
from dataclasses import dataclass, replace

import numpy as np

from p4fabric.app import Fabric
from p4fabric.apps.loss_radar.findings import Findings
from p4fabric.apps.loss_radar.mitigation import Mitigator
from p4fabric.clocks.switch_clock import Clock
from p4fabric.commands import COARSE_TICKS
from p4fabric.loss.causes import classify, classify_unnamed
from p4fabric.loss.digest import Counts, Flags, Ints, LostPackets
from p4fabric.loss.evidence import Cause, Evidence
from p4fabric.loss.incidents import Losses
from p4fabric.loss.outages import Outages
from p4fabric.loss.patterns import Thresholds, blame_congestion, classify_bursts, classify_long_term
from p4fabric.loss.plan import Plan
from p4fabric.sketch import flow_columns
from p4fabric.topology import Port

_LONG_TERM_EPOCHS = 10
_CAUSE_NAMES = np.array(list(map(str, Cause)), object)


@dataclass(frozen=True)
class Batch:
    link: Port
    opened_ns: int
    closed_ns: int
    sent: range  # how many the link had been given, before and after
    counts: Counts
    in_queue: LostPackets
    onward: LostPackets
    clock: Clock
    dropper: str  # the switch that `counts.lost_in_switch` were lost in
    wrong_denials: int  # that its ACL has made so far
    why_unnamed: str  # if the counts show more losses than are named


@dataclass
class _LongTerm:
    """What a link into a black box has lost since `batch`, with the causes found so far."""

    batch: Batch
    evidence: Evidence
    causes: Ints


def _overlaps(spans: list[tuple[float, float]], first_ns: float, last_ns: float) -> bool:
    return any(since_ns <= last_ns and first_ns <= until_ns for since_ns, until_ns in spans)


def _losses(batch: Batch, cause: Cause, lost: Evidence) -> Losses:
    span_ns = int(lost.time_ns[0]), int(lost.time_ns[-1])
    return Losses(batch.link, cause, len(lost), lost.headers, *span_ns, batch.sent)


class Reporter:
    """A batch that lost packets on its link waits for heartbeats to say whether that was dead."""

    def __init__(
        self, fabric: Fabric, plan: Plan, findings: Findings, mitigator: Mitigator | None
    ) -> None:
        self._fabric, self._findings, self._mitigator = fabric, findings, mitigator
        self._deployment = plan.deployment
        self._outages = Outages(fabric.topology, fabric.links)
        self._long_term_ns = _LONG_TERM_EPOCHS * plan.epoch_ns
        self._waiting: asyncio.Queue[tuple[int, Batch] | None] = asyncio.Queue()
        self._long_terms: dict[Port, _LongTerm] = {}
        self._congested_ns: dict[tuple[str, ...], Ints] = {}  # by black box, lately

    def add(self, batch: Batch) -> None:
        wait_ns = self._fabric.links.detection_ns if batch.counts.lost_on_link else 0
        self._waiting.put_nowait((self._fabric.now_ns() + wait_ns, batch))

    def close(self) -> None:
        self._waiting.put_nowait(None)

    async def run(self) -> None:
        while True:
            for link, term in list(self._long_terms.items()):
                if self._fabric.now_ns() - term.batch.opened_ns >= self._long_term_ns:
                    self._end_long_term(link)
            try:
                async with asyncio.timeout(self._long_term_ns / 1e9 if self._long_terms else None):
                    waiting = await self._waiting.get()
            except TimeoutError:
                continue
            if waiting is None:
                break
            await asyncio.sleep((waiting[0] - self._fabric.now_ns()) / 1e9)
            self._judge(waiting[1])
        for link in list(self._long_terms):
            self._end_long_term(link)

    def _judge(self, batch: Batch) -> None:
        evidence, counts = self._evidence(batch), batch.counts
        causes = classify(evidence, counts, self._findings.log.swallowed_by(batch.dropper))
        self._record_unnamed(batch, causes[~evidence.in_queue])
        if self._box_of(batch):
            causes[evidence.expiring & ~(evidence.in_queue | evidence.link_silent)] = Cause.LOOP
            in_box = ~(evidence.in_queue | evidence.link_silent) & (causes != Cause.LOOP)
            self._judge_by_pattern(batch, evidence[in_box])
            evidence, causes = evidence[~in_box], causes[~in_box]
        self._record(batch, evidence, causes)

    def _box_of(self, batch: Batch) -> tuple[str, ...]:
        """The switches without meters in which it lost packets."""
        box = self._deployment.boxes.get(batch.link.peer)
        return box.switches if box and batch.counts.lost_on_link else ()

    def _judge_by_pattern(self, batch: Batch, evidence: Evidence) -> None:
        if len(batch.onward) < batch.counts.lost_onward:  # a part has no pattern
            self._record(batch, evidence, np.full(len(evidence), Cause.UNKNOWN), by_pattern=True)
            return
        causes = classify_bursts(evidence, Thresholds.for_rate(batch.link.rate_bps))
        box = self._box_of(batch)
        earlier = self._congested_ns.get(box, evidence.time_ns[:0])
        self._congested_ns[box] = np.union1d(
            earlier[earlier > batch.opened_ns - 2 * self._long_term_ns],
            evidence.time_ns[causes == Cause.CONGESTION],
        )
        known = causes != Cause.UNKNOWN
        self._record(batch, evidence[known], causes[known], by_pattern=True)
        if term := self._long_terms.get(batch.link):
            sent = range(term.batch.sent.start, batch.sent.stop)
            batch = replace(batch, opened_ns=term.batch.opened_ns, sent=sent)
            evidence, causes = term.evidence + evidence, np.concatenate([term.causes, causes])
        self._long_terms[batch.link] = _LongTerm(batch, evidence, causes)

    def _end_long_term(self, link: Port) -> None:
        term = self._long_terms.pop(link)
        thresholds = Thresholds.for_rate(link.rate_bps)
        congested_ns = self._congested_ns[self._box_of(term.batch)]
        causes = blame_congestion(term.evidence, term.causes, congested_ns, thresholds)
        causes = classify_long_term(term.evidence, causes, thresholds)
        new = term.causes == Cause.UNKNOWN
        self._record(term.batch, term.evidence[new], causes[new], by_pattern=True)

    def _record(
        self, batch: Batch, evidence: Evidence, causes: Ints, *, by_pattern: bool = False
    ) -> None:
        if not len(evidence):
            return
        upstream, downstream = self._deployment.ends(batch.link)
        src, dst, proto, src_port, dst_port = evidence.headers.T
        self._fabric.recorder.extend(
            "losses",
            {
                "time_ns": evidence.time_ns,
                "upstream": [upstream] * len(evidence),
                "downstream": [downstream] * len(evidence),
                **flow_columns(np.column_stack([src, dst, src_port << 16 | dst_port]), proto),
                "ip_id": evidence.ip_id,
                "cause": _CAUSE_NAMES[causes],
                "tcp_syn": evidence.syn,
                "time_error_ns": [self._time_error_ns(batch, evidence)] * len(evidence),
            },
        )
        for cause in map(Cause, np.unique(causes)):
            some = evidence[causes == cause]
            if cause == Cause.BLACKHOLE and batch.counts.lost_in_switch and not by_pattern:
                some = self._blame_outages(batch, some)
            if len(some):
                self._blame(batch, _losses(batch, cause, some), by_pattern=by_pattern)

    def _time_error_ns(self, batch: Batch, lost: Evidence) -> int | None:
        """The greatest bound of the switch that tagged them, and what a tag rounds away."""
        time, link = self._fabric.time, batch.link
        if not time or batch.clock.anchor != time.anchor:
            return None
        tagger = link.node if link.node in self._fabric.switches else link.peer
        bound_ns = time.error_ns([tagger], int(lost.time_ns.min()), int(lost.time_ns.max()))
        return None if bound_ns is None else bound_ns + round(COARSE_TICKS / 2 * time.tick_ns)

    def _blame_outages(self, batch: Batch, lost: Evidence) -> Evidence:
        """Returns those that no dead link explains, which the switch must answer for."""
        cuts = self._outages.cuts(batch.dropper, lost)
        if batch.counts.lost_on_link:
            cuts = {batch.link: lost.link_silent | cuts.pop(batch.link, False)} | cuts
        unexplained = np.ones(len(lost), np.bool_)
        for link, cut_off in cuts.items():
            if len(some := lost[cut_off & unexplained]):
                losses = replace(_losses(batch, Cause.BLACKHOLE, some), link=link)
                since_ns = losses.first_ns - self._fabric.links.detection_ns
                dead = self._dead_end(link, since_ns, losses.last_ns)
                self._findings.add(replace(losses, switches=dead), batch.closed_ns)
            unexplained &= ~cut_off
        return lost[unexplained]

    def _record_unnamed(self, batch: Batch, onward_causes: Ints) -> None:
        counts, span_ns = batch.counts, (batch.opened_ns, batch.closed_ns)
        in_queue = counts.lost_in_queue - len(batch.in_queue)
        onward = counts.lost_onward - len(batch.onward)
        if counts.consistent and not in_queue + onward:
            return
        unnamed = in_queue + onward if counts.consistent else None
        place = self._deployment.place(batch.link)
        self._fabric.mark_gap("losses", place, batch.opened_ns, batch.why_unnamed, unnamed)
        was_silent = _overlaps(self._silences(batch.link), *span_ns)
        in_box = bool(self._box_of(batch)) and not was_silent
        onward_cause = (
            Cause.UNKNOWN if in_box else classify_unnamed(onward_causes, counts, was_silent)
        )
        no_headers = batch.onward.headers[:0]
        for cause, packets in ((Cause.CONGESTION, in_queue), (onward_cause, onward)):
            if unnamed and packets:
                losses = Losses(batch.link, cause, packets, no_headers, *span_ns, batch.sent)
                self._blame(batch, losses, by_pattern=in_box and cause == Cause.UNKNOWN)

    def _blame(self, batch: Batch, losses: Losses, *, by_pattern: bool) -> None:
        link, span_ns = batch.link, (losses.first_ns, losses.last_ns)
        is_silent = _overlaps(self._silences(link), *span_ns)
        if by_pattern:
            losses = replace(losses, switches=self._box_of(batch), by_pattern=True)
        elif losses.cause == Cause.BLACKHOLE and batch.counts.lost_in_switch:
            losses = replace(losses, switches=(batch.dropper,), wrong_denials=batch.wrong_denials)
        elif losses.cause == Cause.BLACKHOLE and is_silent:
            losses = replace(losses, switches=self._dead_end(link, *span_ns))
        incident = self._findings.add(losses, batch.closed_ns)
        if self._mitigator and not (by_pattern or is_silent):
            self._mitigator.consider(incident, losses)

    def _dead_end(self, link: Port, first_ns: int, last_ns: int) -> tuple[str, ...]:
        """The switch at one end of a silent link, if it was that and not the link that died."""
        ends = (link.peer, link.node)
        return tuple(end for end in ends if self._unheard_by(end, first_ns, last_ns) > 1)[:1]

    def _unheard_by(self, name: str, first_ns: float, last_ns: float) -> int:
        """How many switches neighbour this one, if none of them heard it, and else 0."""
        fabric = self._fabric
        outward = [
            port for port in fabric.topology.ports[name].values() if port.peer in fabric.switches
        ]
        silent = (_overlaps(fabric.links.silences(port), first_ns, last_ns) for port in outward)
        return len(outward) * all(silent)

    def _silences(self, link: Port) -> list[tuple[float, float]]:
        """A switch that is down cannot say that it hears nothing."""
        there, back = map(self._fabric.links.silences, (link, link.reverse()))
        return there + [span for span in back if self._unheard_by(link.peer, *span)]

    def _evidence(self, batch: Batch) -> Evidence:
        lost = LostPackets(np.concatenate([batch.in_queue.items, batch.onward.items]))
        time_ns = batch.clock.time_of(lost.coarse_time)
        silent: Flags = np.zeros(len(lost), np.bool_)
        for since_ns, until_ns in self._silences(batch.link):
            silent |= (since_ns <= time_ns) & (time_ns <= until_ns)
        # A host's packet is tagged by the switch that drops it, and any other a hop before.
        last_ttl = 2 if batch.link.node in self._fabric.switches else 1
        evidence = Evidence(
            time_ns=time_ns,
            headers=lost.headers,
            ip_id=lost.ip_id,
            serial=lost.serial,
            syn=lost.syn,
            expiring=lost.ttl <= last_ttl,
            in_queue=np.arange(len(lost)) < len(batch.in_queue),
            link_silent=silent,
        )
        return evidence[np.lexsort((lost.serial, time_ns))]

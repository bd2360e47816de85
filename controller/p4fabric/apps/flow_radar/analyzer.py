"""Turns flowlets into rows of `flow_losses` and `findings`."""

import math
from collections.abc import Mapping

import numpy as np
import pyarrow as pa

from p4fabric.acl_table import AclTable
from p4fabric.app import Fabric
from p4fabric.flows.flowlets import Flowlet, Flowlets, Sighting
from p4fabric.flows.troubles import Troubles
from p4fabric.sketch import DST, LABEL, PORTS, SRC, flow_columns
from p4fabric.tables import FLOW_FIELDS

FLOW_LOSSES = pa.schema(
    [
        ("time_ns", pa.int64()),
        ("until_ns", pa.int64()),
        ("upstream", pa.string()),
        ("downstream", pa.string()),
        *FLOW_FIELDS,
        ("packets", pa.int64()),
        ("lost", pa.int64()),
        ("exact", pa.bool_()),
    ]
)

_INCIDENT_QUIET_EPOCHS = 10
_CUT_SHORT = "fabric", "partial"
_PATIENCE_EPOCHS = 100  # for a switch that does not answer


class Analyzer:
    """Without `loss_findings`, the only finding is a loop that lost nothing. Without
    `sees_whole_flows`, packets may be on their way when the controller starts and when it stops.
    """

    def __init__(
        self, fabric: Fabric, epoch_ns: int, *, loss_findings: bool, sees_whole_flows: bool
    ) -> None:
        self._fabric, self._loss_findings = fabric, loss_findings
        self._sees_whole_flows = sees_whole_flows
        self._acl = AclTable(fabric.acl)
        self._flowlets = Flowlets(fabric.topology)
        buffer_bits = 8 * max(s.capabilities.buffer_bytes for s in fabric.switches.values())
        links = fabric.topology.links
        longest_hop_ns = max(buffer_bits * 10**9 // n.rate_bps + n.delay_ns for n in links)
        self._quiet_ns = max(epoch_ns // 2, longest_hop_ns)
        self._patience_ns = _PATIENCE_EPOCHS * epoch_ns
        self._troubles = Troubles(_INCIDENT_QUIET_EPOCHS * epoch_ns + self._quiet_ns)
        self._known_until_ns = dict.fromkeys(fabric.switches, 0)
        self._doubt_until_ns = -1 if sees_whole_flows else 0
        self._doubt = _CUT_SHORT

    def distrust(self, switch: str, reason: str) -> None:
        """Some of a switch's counts are missing, and would pass for losses."""
        self._doubt_until_ns = self._fabric.now_ns() + self._quiet_ns
        self._doubt = switch, reason

    def add_epoch(self, sightings: Mapping[str, Sighting], until_ns: Mapping[str, int]) -> None:
        if sightings:
            self._flowlets.add_epoch(sightings)
        self._known_until_ns.update(until_ns)
        last, known_ns = min(self._known_until_ns.items(), key=lambda item: item[1])
        if known_ns < max(until_ns.values()) - self._patience_ns:
            known_ns = min(until_ns.values())
            self.distrust(last, "unreachable")
        settled_ns = known_ns - self._quiet_ns
        self._judge_stalled(settled_ns)
        self._judge(self._flowlets.take_ended(settled_ns))
        self._report(known_ns)

    def finish(self) -> None:
        if self._sees_whole_flows:
            self._judge_stalled(math.inf)
        else:
            self.distrust(*_CUT_SHORT)
        self._judge(self._flowlets.take_ended(math.inf))
        self._report(math.inf)

    def _report(self, known_ns: float) -> None:
        troubles = self._troubles.take_over(known_ns)
        if self._loss_findings:
            troubles += self._troubles.current
        for trouble in troubles:
            if trouble.is_convincing and (self._loss_findings or not trouble.lost_packets):
                self._fabric.recorder.revise(
                    "findings",
                    ("flow_radar", trouble.number),
                    time_ns=trouble.start_ns,
                    kind="loop" if trouble.is_loop else "blackhole",
                    place=trouble.place,
                    detail=trouble.describe(self._fabric.format_moment),
                )

    def _judge_stalled(self, settled_ns: float) -> None:
        due = [
            flowlet
            for flowlet in self._flowlets.stalled.values()
            if flowlet.stalls[-1].first_end_ns <= settled_ns
            and flowlet.stalls[-1].end_ns > self._doubt_until_ns
        ]
        for flowlet in self._permitted(due):
            has_all_counts = flowlet.start_ns > self._doubt_until_ns
            self._troubles.judge_stall(flowlet, flowlet.stalls[-1], has_all_counts)

    def _permitted(self, flowlets: list[Flowlet]) -> list[Flowlet]:
        headers = [
            (key[SRC], key[DST], key[LABEL], *divmod(key[PORTS], 2**16))
            for key in (flowlet.key for flowlet in flowlets)
        ]
        denied = self._acl.denies(np.array(headers, np.uint32).reshape(-1, 5))
        return [flowlet for flowlet, deny in zip(flowlets, denied, strict=True) if not deny]

    def _judge(self, ended: list[Flowlet]) -> None:
        if doubted := [f.start_ns for f in ended if f.start_ns <= self._doubt_until_ns]:
            switch, reason = self._doubt
            self._fabric.mark_gap("flow_losses", switch, min(doubted), reason)
        uneven = self._permitted(
            [f for f in ended if f.start_ns > self._doubt_until_ns and not f.is_even]
        )
        for flowlet in uneven:
            self._troubles.judge_ended(flowlet)
        if rows := [(f, loss) for f in uneven for loss in self._flowlets.losses(f)]:
            flowlets, losses = zip(*rows, strict=True)
            keys = np.array([flowlet.key for flowlet in flowlets], np.uint32)
            columns = {
                "time_ns": [flowlet.start_ns for flowlet in flowlets],
                "until_ns": [flowlet.end_ns for flowlet in flowlets],
                **dict(zip(losses[0]._fields, zip(*losses, strict=True), strict=True)),
                **flow_columns(keys, keys[:, LABEL]),
                "exact": [not flowlet.met_expiry for flowlet in flowlets],
            }
            self._fabric.recorder.extend("flow_losses", columns)

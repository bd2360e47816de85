"""The `clocks` table: each node's own bound, beside how far its clock truly is from its root's.

Between two changes of a node's state both grow in a straight line, so a row at the end of each
state, and one at its start if the bound fails there, speak for every moment.
"""

import numpy as np
import pyarrow as pa

from p4fabric.apps.sundial import CLOCKS
from p4fabric.clocks.reading import Mode, root_number, ticks_between
from p4fabric.clocks.timing import EXPIRY_TICKS, Timing
from p4fabric.tables import SCHEMAS
from p4fabric_engine.network.link import PS_PER_NS
from p4fabric_lab.experiment import Experiment
from p4fabric_lab.faults import BrokenClock, failed_nodes
from p4fabric_lab.limits import MAX_TIME_NS
from p4fabric_lab.paths import Integers
from p4fabric_lab.targets.sim.clock_states import States
from p4fabric_lab.targets.sim.oscillators import Oscillators, error_ns

_MAX_ROWS = 1_000_000
_ROW = np.dtype([(n, np.int64) for n in ("time_ns", "node", "root", "bound", "offset", "mode")])


class ClockTable:
    """A tick is a nanosecond. Call `add` before each `retune` of the oscillators."""

    def __init__(
        self, experiment: Experiment, timing: Timing, oscillators: Oscillators, first: States
    ) -> None:
        topology = experiment.topology
        self._names = [*topology.switches, *topology.host_by_name]
        self._switch_count = len(topology.switches)
        self._timing, self._oscillators = timing, oscillators
        self._breaks = [fault for fault in experiment.faults if isinstance(fault, BrokenClock)]
        self._outages = [
            (self._names.index(name), fault.at_ns, fault.until_ns or MAX_TIME_NS)
            for fault in experiment.faults
            for name in failed_nodes(fault)
        ]
        self._step_ends, self._step_heights = np.array(timing.drift_steps).T
        self._origin_ps = int(first["time_ps"][0])
        self._root_offsets = np.zeros(self._switch_count, np.int64)  # as each last was a root
        self._offset_of_era: dict[int, int] = {}
        self._present = first
        self._note_roots(first)
        self._batches = [self._rows(first, first["time_ps"])]
        self._row_count, self._window_ns = 0, timing.interval_ns
        self._unbounded_ns: dict[int, int] = {}  # since when
        self._gaps: list[tuple[int, int, int]] = []
        self._note_gaps(first)

    def add(self, new: States, now_ps: int, *, is_last: bool) -> None:
        """A node whose state has not changed gets a row for now, as all do at the end."""
        self._note_roots(new)
        states = np.concatenate([self._present, new])
        states = states[np.argsort(states["node"], kind="stable")]
        has_ended = np.append(states["node"][1:] == states["node"][:-1], False)
        ends_ps = np.where(has_ended, np.roll(states["time_ps"], -1), now_ps)
        is_shown = has_ended | is_last | ~np.isin(states["node"], new["node"])
        self._present = states[~has_ended]
        starts = self._rows(new, new["time_ps"])
        self._keep(starts[abs(starts["offset"]) > starts["bound"]])
        self._keep(self._rows(states[is_shown], ends_ps[is_shown]))
        self._note_gaps(new)
        if is_last:
            end_ns = self._run_ns(now_ps)
            self._gaps += [(since, end_ns, node) for node, since in self._unbounded_ns.items()]

    def tables(self) -> dict[str, pa.Table]:
        rows = np.concatenate(self._batches)
        rows = rows[np.lexsort((rows["node"], rows["time_ns"]))]
        names, modes = pa.array(self._names), pa.array([mode.name.lower() for mode in Mode])
        nodes, roots = names.take(rows["node"]), names.take(rows["root"])
        columns = [rows["time_ns"], nodes, roots, rows["bound"], rows["offset"]]
        gaps = [
            {"time_ns": since, "until_ns": until, "place": self._names[node]}
            | {"table_name": "clocks", "reason": "no_bound"}
            for since, until, node in self._gaps
        ]
        return {
            "clocks": pa.table([*columns, modes.take(rows["mode"])], schema=CLOCKS),
            "gaps": pa.Table.from_pylist(gaps, SCHEMAS["gaps"]),
        }

    def _run_ns(self, time_ps: int) -> int:
        return (time_ps - self._origin_ps) // PS_PER_NS

    def _note_roots(self, states: States) -> None:
        roots = states[states["mode"] == Mode.ROOT]
        self._root_offsets[roots["node"]] = roots["offset"]
        for era in {*np.unique(states["root"]).tolist()} - self._offset_of_era.keys():
            self._offset_of_era[era] = self._root_offsets[root_number(era) % self._switch_count]

    def _note_gaps(self, states: States) -> None:
        has_bound = (states["trusted"] == 1) | (states["mode"] == Mode.ROOT)
        concerned = np.isin(states["node"], [*self._unbounded_ns, *states["node"][~has_bound]])
        for state, is_bounded in zip(states[concerned], has_bound[concerned], strict=True):
            node, time_ns = int(state["node"]), self._run_ns(int(state["time_ps"]))
            if not is_bounded:
                self._unbounded_ns.setdefault(node, time_ns)
            elif node in self._unbounded_ns:
                self._gaps.append((self._unbounded_ns.pop(node), time_ns, node))

    def _rows(self, states: States, times_ps: Integers) -> States:
        """One for each state in which a node that is up gives a bound."""
        nodes, is_root = states["node"], states["mode"] == Mode.ROOT
        leads_ps = self._oscillators.leads_ps(nodes, times_ps)
        ticks = (times_ps + leads_ps.astype(np.int64)) // PS_PER_NS
        ages = self._ages(states, ticks, times_ps)
        rows = np.zeros(len(states), _ROW)
        rows["time_ns"] = (times_ps - self._origin_ps) // PS_PER_NS
        rows["node"], rows["mode"] = nodes, states["mode"]
        rows["root"] = np.where(is_root, nodes, root_number(states["root"]) % self._switch_count)
        rows["bound"] = ~is_root * (states["base"] + self._drifts(nodes, ages))
        eras, which = np.unique(states["root"], return_inverse=True)
        root_offsets = np.array([self._offset_of_era[era] for era in eras.tolist()], np.int64)
        offsets = (leads_ps - self._oscillators.leads_ps(rows["root"], times_ps)) / PS_PER_NS
        offsets += ticks_between(root_offsets[which], states["offset"])
        has_expired = (ages >= EXPIRY_TICKS) & (nodes < self._switch_count)
        is_kept = is_root | (states["trusted"] == 1) & ~has_expired
        for fault in self._breaks:
            # A root's clock that breaks is wrong, and not the clocks that then ignore it.
            since = error_ns(fault, rows["time_ns"]) - error_ns(fault, rows["time_ns"] - ages)
            offsets += since * (rows["root"] == self._names.index(fault.node))
        for node, since_ns, until_ns in self._outages:
            is_kept &= (
                (nodes != node) | (rows["time_ns"] < since_ns) | (rows["time_ns"] >= until_ns)
            )
        rows["offset"] = ~is_root * offsets.round()
        return rows.compress(is_kept)

    def _ages(self, states: States, ticks: Integers, times_ps: Integers) -> Integers:
        """A register holds 32 bits of the time. Noise can put that a tick ahead."""
        held = (times_ps - states["time_ps"]) // PS_PER_NS
        ages: Integers = held + (ticks - held - states["synced_at"] + 2**31) % 2**32 - 2**31
        return ages.clip(0)

    def _drifts(self, nodes: Integers, ages: Integers) -> Integers:
        steps = np.searchsorted(self._step_ends[:-1], ages, side="right")
        of_nics = (ages * self._timing.max_drift + 0.5).astype(np.int64)
        return np.where(nodes < self._switch_count, self._step_heights[steps], of_nics)

    def _keep(self, rows: States) -> None:
        self._batches.append(rows)
        self._row_count += len(rows)
        if self._row_count > _MAX_ROWS:
            rows = np.concatenate(self._batches)
            while len(rows) > _MAX_ROWS // 2:
                self._window_ns *= 4
                rows = _worst_rows(rows, self._window_ns)
            self._batches, self._row_count = [rows], len(rows)


def _worst_rows(rows: States, window_ns: int) -> States:
    """For each node and window: that with the greatest bound, and that with the least to spare."""
    groups = rows["time_ns"] // window_ns * (rows["node"].max() + 1) + rows["node"]
    is_kept = np.zeros(len(rows), np.bool_)
    for badness in (rows["bound"], abs(rows["offset"]) - rows["bound"]):
        order = np.lexsort((-badness, groups))
        is_kept[order[np.append(True, np.diff(groups[order]) != 0)]] = True
    return rows[is_kept]

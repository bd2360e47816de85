"""Network-wide decoding: FlowDecode across switches (Algorithm 8), then CounterDecode at each.

Beyond the paper, a flow that a filter holds but whose key its table lacks stays among the unknowns.
If it solves to 0 it was never there, and otherwise the filter hid it, and it is recovered.
"""

from collections.abc import Iterable, Mapping

import numpy as np
from numpy.typing import NDArray

from p4fabric.flows.counters import Equations, sweep_together
from p4fabric.flows.flowset import ROWS, Decoded, Flowset, decode_flowset
from p4fabric.sketch import KEY_WORDS, TALLY, Indexes, Words, locate, peel_together


def decode_network(
    flowsets: Mapping[str, Flowset], neighbours: Mapping[str, Iterable[str]]
) -> dict[str, Decoded]:
    """The flowsets are of one size. Neighbours without a flowset are ignored."""
    if not flowsets:
        return {}
    keys, steps, has_all_keys = _decode_flows(flowsets, neighbours)
    order = np.argsort(steps[:, 0].astype(np.uint16), kind="stable")
    ends = np.bincount(steps[:, 0], minlength=len(flowsets)).cumsum()
    switches = [
        _Switch(flowset, keys, steps[own])
        for flowset, own in zip(flowsets.values(), np.split(order, ends[:-1]), strict=True)
    ]
    hints = np.zeros(len(keys), np.uint32)
    sweep_together([switch.equations for switch in switches], hints)
    decoded = {}
    for name, switch, is_whole in zip(flowsets, switches, has_all_keys, strict=True):
        if is_whole and switch.equations.unmet:
            switch.equations.solve_by_least_squares(hints)
        result = switch.result() if is_whole else None
        if result is None or not result.exact:
            alone = decode_flowset(flowsets[name].table, flowsets[name].salt)
            result = alone if result is None or alone.exact else result
        decoded[name] = result
    return decoded


def _decode_flows(
    flowsets: Mapping[str, Flowset], neighbours: Mapping[str, Iterable[str]]
) -> tuple[Words, Indexes, list[bool]]:
    number = {name: index for index, name in enumerate(flowsets)}
    adjacent = [[number[n] for n in neighbours[name] if n in number] for name in flowsets]
    tables = np.stack([flowset.table for flowset in flowsets.values()])
    keys, steps = peel_together(
        tables,
        np.stack([flowset.filter for flowset in flowsets.values()]),
        np.array([flowset.salt for flowset in flowsets.values()], np.uint32),
        np.cumsum([0, *map(len, adjacent)], dtype=np.int32),
        np.array([other for others in adjacent for other in others], np.int32),
    )
    emptied = [
        not table[..., TALLY].astype(np.uint16).any() and not table[..., :KEY_WORDS].any()
        for table in tables
    ]
    return keys, steps, emptied


def _places(cells: Indexes) -> NDArray[np.uint64]:
    """A flow's four cells, as one number."""
    return cells.astype(np.uint16).view(np.uint64).ravel()


class _Switch:
    def __init__(self, flowset: Flowset, keys: Words, steps: Indexes) -> None:
        _, ids, signs = steps.T
        width = flowset.table.shape[1]
        self._keys = keys[ids[signs > 0]]
        cells, _, checks = locate(self._keys, ROWS, width, flowset.salt)
        self.equations = Equations(flowset.table, cells, checks, ids[signs > 0])
        put_back = locate(keys[ids[signs < 0]], ROWS, width, flowset.salt)[0]
        self._stored = ~np.isin(_places(cells), _places(put_back))

    def result(self) -> Decoded:
        """No equation tells apart two flows with the same cells, or one that is listed twice."""
        packets = self.equations.packets
        places = np.sort(_places(self.equations.cells))
        exact = not self.equations.unmet and bool(
            packets[self._stored].all() and (places[1:] != places[:-1]).all()
        )
        counts = packets if exact else np.maximum(packets.astype(np.int32), 1).astype(np.uint32)
        flows = np.column_stack([self._keys, counts, np.ones_like(counts)])
        return Decoded(flows[packets > 0 if exact else self._stored], exact)

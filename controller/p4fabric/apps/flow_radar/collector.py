"""Gathers each epoch's read-outs, decodes together those that failed alone, and records them.

Epochs are decoded side by side, and recorded in order.
"""

import asyncio
from collections import deque
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from functools import partial

from p4fabric.app import Fabric
from p4fabric.apps.flow_radar.analyzer import Analyzer
from p4fabric.apps.flow_radar.records import Readout, Records
from p4fabric.decoding import FallenBehindError
from p4fabric.flows.flowset import Decoded, encode_flowset
from p4fabric.flows.network import decode_network
from p4fabric.paths import switch_graph
from p4fabric.readout.desk import Desk
from p4fabric.salts import salt

Readouts = dict[str, Readout]


@dataclass
class _Epoch:
    readouts: Readouts = field(default_factory=dict)
    held: ExitStack = field(default_factory=ExitStack)  # their place in the decoder's backlog
    closed_ns: int = 0


class Collector:
    """An epoch is closed once every switch that answers has gone past it.

    The analyzer must have been given `desk` as its fabric.
    """

    def __init__(self, fabric: Fabric, desk: Desk, analyzer: Analyzer, ipfix: str | None) -> None:
        self._fabric, self._desk, self._analyzer = fabric, desk, analyzer
        self._records = Records(desk, analyzer, ipfix)
        graph = switch_graph(fabric.topology)
        self._neighbours = {name: [port.peer for port in graph[name]] for name in graph}
        self._pending: dict[int, _Epoch] = {}
        self._next_epoch = dict.fromkeys(fabric.switches, 0)
        self._closed: asyncio.Queue[tuple[_Epoch, asyncio.Task[Readouts]] | None] = asyncio.Queue()
        self._given_up: deque[tuple[str, str]] = deque()

    def add(self, readout: Readout, next_epoch: int) -> None:
        epoch = self._pending.setdefault(readout.epoch, _Epoch())
        try:
            epoch.held.enter_context(self._fabric.decoder.holding(readout.size_bytes))
        except FallenBehindError:
            readout = readout.without_contents()
        epoch.readouts[readout.switch] = readout
        self._next_epoch[readout.switch] = next_epoch
        switches = self._fabric.switches
        awaited = [e for name, e in self._next_epoch.items() if switches[name].reachable.is_set()]
        self._close_before(min(awaited, default=next_epoch))

    def give_up(self, switch: str, reason: str) -> None:
        self._given_up.append((switch, reason))

    def finish(self) -> None:
        self._close_before(max(self._next_epoch.values()))
        self._closed.put_nowait(None)

    async def run(self) -> None:
        """Until all that came before `finish` is recorded."""
        while closed := await self._closed.get():
            epoch, decoding = closed
            with epoch.held:
                is_late = self._fabric.decoder.gives_up_after(
                    self._fabric.now_ns() - epoch.closed_ns
                )
                readouts = await decoding
                if is_late:
                    readouts = {name: each.without_contents() for name, each in readouts.items()}
                await self._distrust_given_up()
                await self._desk.work(partial(self._records.add_epoch, readouts))
        await self._distrust_given_up()
        await self._desk.work(self._analyzer.finish)

    def close(self) -> None:
        while not self._closed.empty():
            if closed := self._closed.get_nowait():
                closed[1].cancel()
        self._records.close()

    async def _distrust_given_up(self) -> None:
        while self._given_up:
            await self._desk.work(partial(self._analyzer.distrust, *self._given_up.popleft()))

    def _close_before(self, epoch: int) -> None:
        for ready in sorted(pending for pending in self._pending if pending < epoch):
            closed = self._pending.pop(ready)
            closed.closed_ns = self._fabric.now_ns()
            self._closed.put_nowait((closed, asyncio.create_task(self._decode(closed.readouts))))

    async def _decode(self, readouts: Readouts) -> Readouts:
        stuck = [name for name, readout in readouts.items() if readout.flowset]
        if not stuck:
            return readouts
        helpers = {other for name in stuck for other in self._neighbours[name]}
        needed = {name: each for name, each in readouts.items() if each.flowset or name in helpers}
        try:
            job = partial(_decode_together, needed, self._neighbours)
            decoded = await self._fabric.decoder.decode(job)
        except FallenBehindError:
            return readouts | {name: readouts[name].without_contents() for name in stuck}
        return readouts | {name: replace(readouts[name], decoded=decoded[name]) for name in stuck}


def _decode_together(
    readouts: Readouts, neighbours: Mapping[str, Sequence[str]]
) -> dict[str, Decoded]:
    """Those that did not decode alone, with the help of the others."""
    stuck = {name: readout.flowset for name, readout in readouts.items() if readout.flowset}
    cells = next(iter(stuck.values())).table.shape[1]
    helpers = {
        name: encode_flowset(readout.decoded.flows, cells, salt("flow_radar", name))
        for name, readout in readouts.items()
        if readout.decoded.exact
    }
    decoded = decode_network(stuck | helpers, neighbours)
    return {name: decoded[name] for name in stuck}

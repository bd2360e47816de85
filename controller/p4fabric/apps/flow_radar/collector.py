"""Gathers each epoch's read-outs, decodes together those that failed alone, and records them."""

import socket
import time
from dataclasses import dataclass, replace

import numpy as np

from p4fabric.app import Fabric
from p4fabric.apps.flow_radar.analyzer import Analyzer
from p4fabric.features.flow_radar import collector_address
from p4fabric.flows.flowlets import Sighting
from p4fabric.flows.flowset import Decoded, Flowset, encode_flowset, total_packets
from p4fabric.flows.ipfix import Exporter
from p4fabric.flows.network import decode_network
from p4fabric.paths import switch_graph
from p4fabric.salts import salt
from p4fabric.sketch import LABEL, VALUE, flow_columns

_LEAST_FRAME_BITS = 84 * 8  # with its preamble and gap
_WAYS_IN = 2  # for one flow into one switch: its path, and a loop


@dataclass(frozen=True)
class Readout:
    """A bank was opened at `start_ns` or later, and closed between `asked_ns` and `end_ns`."""

    switch: str
    epoch: int
    start_ns: int
    asked_ns: int
    end_ns: int
    decoded: Decoded
    flowset: Flowset | None = None  # if it did not decode alone
    expired_packets: int = 0


class Collector:
    """An epoch is closed once every switch that answers has gone past it."""

    def __init__(self, fabric: Fabric, analyzer: Analyzer, ipfix: str | None) -> None:
        self._fabric, self._analyzer = fabric, analyzer
        graph = switch_graph(fabric.topology)
        self._neighbours = {name: [port.peer for port in graph[name]] for name in graph}
        self._pending: dict[int, dict[str, Readout]] = {}
        self._next_epoch = dict.fromkeys(fabric.switches, 0)
        self._export = _Export(fabric, ipfix) if ipfix else None

    def add(self, readout: Readout, next_epoch: int) -> None:
        self._pending.setdefault(readout.epoch, {})[readout.switch] = readout
        self._next_epoch[readout.switch] = next_epoch
        switches = self._fabric.switches
        awaited = [e for name, e in self._next_epoch.items() if switches[name].reachable.is_set()]
        self._close_before(min(awaited, default=next_epoch))

    def give_up(self, switch: str, reason: str) -> None:
        self._analyzer.distrust(switch, reason)

    def finish(self) -> None:
        self._close_before(max(self._next_epoch.values()))
        self._analyzer.finish()

    def close(self) -> None:
        if self._export:
            self._export.socket.close()

    def _close_before(self, epoch: int) -> None:
        for ready in sorted(pending for pending in self._pending if pending < epoch):
            readouts = self._pending.pop(ready)
            together = self._decode_together(readouts)
            sightings = {}
            for name, readout in readouts.items():
                decoded = self._record(readout, together.get(name, readout.decoded))
                if decoded.exact:
                    sightings[name] = Sighting(
                        decoded.flows, readout.start_ns, readout.end_ns, readout.expired_packets
                    )
            self._analyzer.add_epoch(sightings, {n: r.asked_ns for n, r in readouts.items()})

    def _decode_together(self, readouts: dict[str, Readout]) -> dict[str, Decoded]:
        stuck = {name: readout.flowset for name, readout in readouts.items() if readout.flowset}
        if not stuck:
            return {}
        cells = next(iter(stuck.values())).table.shape[1]
        helpers = {other for name in stuck for other in self._neighbours[name]} - stuck.keys()
        flowsets = stuck | {
            name: encode_flowset(readout.decoded.flows, cells, salt("flow_radar", name))
            for name, readout in readouts.items()
            if name in helpers
        }
        decoded = decode_network(flowsets, self._neighbours)
        return {name: decoded[name] for name in stuck}

    def _record(self, readout: Readout, decoded: Decoded) -> Decoded:
        flows, switch = decoded.flows, readout.switch
        if readout.flowset and not decoded.exact:
            self._mark(readout, "undecoded", total_packets(readout.flowset.table))
        elif len(flows) and self._may_have_wrapped(readout):
            decoded = replace(decoded, exact=False)
            self._mark(readout, "wrapped", None)
        if len(flows):
            columns = {
                "epoch": np.full(len(flows), readout.epoch),
                "switch": [switch] * len(flows),
                **flow_columns(flows, proto=flows[:, LABEL]),
                "packets": flows[:, VALUE],
                "exact": np.full(len(flows), decoded.exact),
                "start_ns": np.full(len(flows), readout.start_ns),
                "end_ns": np.full(len(flows), readout.end_ns),
            }
            self._fabric.recorder.extend("flow_counts", columns)
            if self._export and decoded.exact:
                self._export.send(readout, decoded)
        return decoded

    def _mark(self, readout: Readout, reason: str, packets: int | None) -> None:
        self._fabric.mark_gap("flow_counts", readout.switch, readout.start_ns, reason, packets)
        self._analyzer.distrust(readout.switch, reason)

    def _may_have_wrapped(self, readout: Readout) -> bool:
        """A count that passes 32 bits leaves no trace, so a bank must not be open for that long."""
        ports = self._fabric.topology.ports[readout.switch].values()
        rate_bps = _WAYS_IN * max(port.rate_bps for port in ports)
        return rate_bps * (readout.end_ns - readout.start_ns) >= 2**32 * _LEAST_FRAME_BITS * 10**9


class _Export:
    def __init__(self, fabric: Fabric, collector: str) -> None:
        self._fabric = fabric
        family, self._address = collector_address(collector)
        self.socket = socket.socket(family, socket.SOCK_DGRAM)
        origin_ns = time.time_ns()
        self._exporters = {
            name: Exporter(domain, name, origin_ns)
            for domain, name in enumerate(sorted(fabric.switches), 1)
        }

    def send(self, readout: Readout, decoded: Decoded) -> None:
        exporter = self._exporters[readout.switch]
        try:
            for message in exporter.messages(decoded.flows, readout.start_ns, readout.end_ns):
                self.socket.sendto(message, self._address)
        except OSError:
            self._fabric.mark_gap("ipfix", readout.switch, readout.start_ns, "unreachable")

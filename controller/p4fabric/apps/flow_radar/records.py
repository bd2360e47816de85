"""Turns an epoch's decoded read-outs into rows, IPFIX records and the analyzer's input."""

import socket
import time
from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from p4fabric.app import Fabric
from p4fabric.apps.flow_radar.analyzer import Analyzer
from p4fabric.decoding import BEHIND
from p4fabric.features.flow_radar import collector_address
from p4fabric.flows.flowlets import Sighting
from p4fabric.flows.flowset import Decoded, Flowset, total_packets
from p4fabric.flows.ipfix import Exporter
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
    shed_packets: int | None = None  # all that it held, if there was no time to decode it

    @property
    def size_bytes(self) -> int:
        return self.decoded.flows.nbytes + (self.flowset.table.nbytes if self.flowset else 0)

    def shed(self, packets: int) -> "Readout":
        nothing = Decoded(self.decoded.flows[:0].copy(), exact=False)
        return replace(self, decoded=nothing, flowset=None, shed_packets=packets)

    def without_contents(self) -> "Readout":
        if self.flowset:
            return self.shed(total_packets(self.flowset.table))
        flows = self.decoded.flows
        return self.shed(int(flows[:, VALUE].sum(dtype=np.uint64))) if len(flows) else self


class Records:
    def __init__(self, fabric: Fabric, analyzer: Analyzer, ipfix: str | None) -> None:
        self._fabric, self._analyzer = fabric, analyzer
        self._export = _Export(fabric, ipfix) if ipfix else None

    def add_epoch(self, readouts: Mapping[str, Readout]) -> None:
        sightings = {}
        for name, readout in readouts.items():
            decoded = self._record(readout)
            if decoded.exact:
                sightings[name] = Sighting(
                    decoded.flows, readout.start_ns, readout.end_ns, readout.expired_packets
                )
        self._analyzer.add_epoch(sightings, {n: r.asked_ns for n, r in readouts.items()})

    def close(self) -> None:
        if self._export:
            self._export.socket.close()

    def _record(self, readout: Readout) -> Decoded:
        decoded, flows, switch = readout.decoded, readout.decoded.flows, readout.switch
        if readout.shed_packets is not None:
            self._mark(readout, BEHIND, readout.shed_packets)
        elif readout.flowset and not decoded.exact:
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

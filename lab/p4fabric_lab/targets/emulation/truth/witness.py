"""The truth about an emulation, from the frames that the engine dropped or passed on."""

from collections import Counter
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from p4fabric.topology import Port, switch_ports
from p4fabric_engine.hosts.traffic import Traffic
from p4fabric_engine.network.link import PS_PER_NS
from p4fabric_engine.network.world import DropReason
from p4fabric_lab.limits import MAX_HPCC_PATH_SWITCHES, MAX_QUEUE_ROWS
from p4fabric_lab.targets import EmulatorHealth
from p4fabric_lab.targets.clock import Clock
from p4fabric_lab.targets.emulation.fabrics.base import EmulatedFabric
from p4fabric_lab.targets.emulation.fabrics.testbed import FABRIC_MTU
from p4fabric_lab.targets.emulation.truth.frames import host_frames, identify
from p4fabric_lab.targets.emulation.truth.health import assess, drops_table
from p4fabric_lab.targets.emulation.truth.journeys import Journeys
from p4fabric_lab.targets.queues import queues_table
from p4fabric_lab.targets.reordering import buffer_tables
from p4fabric_lab.targets.truth import directed_links, true_losses_table

_GATHERING_PERIOD_REAL_NS = 100_000_000

_Columns = tuple[NDArray[Any], ...]


def _joined(batches: list[_Columns]) -> _Columns:
    return tuple(np.concatenate(column) for column in zip(*batches, strict=True))


class EmulatorWitness:
    """The engine's switches say what they drop, so frames are traced only to record queues."""

    traces_all = False

    def __init__(self, fabric: EmulatedFabric, clock: Clock) -> None:
        self._fabric, self._experiment, self._clock = fabric, fabric.experiment, clock
        self._links = directed_links(fabric.topology)
        self._numbers = {link: number for number, link in enumerate(self._links)}
        self._link_of_port = np.zeros(len(fabric.network.ports), np.int32)
        for interface, incoming in fabric.interfaces:
            self._link_of_port[interface.port.id] = self._numbers[incoming]
        for name, host in fabric.hosts.items():
            self._link_of_port[host.port.id] = self._numbers[fabric.topology.uplink(name)]
        for link, port in fabric.senders.items():
            self._link_of_port[port.id] = self._numbers[link]
            if self.traces_all or self._experiment.queue_sample_ns:
                fabric.network.trace(port)
        self._delays_ps = np.array([port.delay_ps for port in fabric.network.ports])
        self._ps_per_byte = np.array([port.ps_per_byte for port in fabric.network.ports])
        fabric.network.take_lost_frames()  # from before time 0
        self._lost: list[_Columns] = []
        self._traced: list[_Columns] = []
        self._stopped_ns = 0
        self._chatter = 0  # frames that reached a host and were no host's, such as clock messages
        self._gather_regularly()

    @property
    def switch_hops(self) -> int:
        return self._fabric.network.world.switch_hops

    async def await_last_packet(self) -> None:
        """Until none has been seen for as long as one takes to cross the fabric."""
        fabric, clock = self._fabric, self._clock
        self._stopped_ns = min(clock.now_ns, self._experiment.duration_ns or clock.now_ns)
        self._timer.cancel()
        hop_ns = max(link.delay_ns + FABRIC_MTU * 8e9 / link.rate_bps for link in self._links)
        hops = min(len(fabric.topology.switches), MAX_HPCC_PATH_SWITCHES) + 1
        before, seen = -1, self._sightings()
        while seen != before:
            await clock.sleep_until(clock.now_ns + fabric.jitter_ns + round(hops * hop_ns))
            before, seen = seen, self._sightings()

    def _gather_regularly(self) -> None:
        """The engine's records are several times larger than what is kept of them."""
        self._gather()
        later_ns = self._clock.now_ns + self._fabric.from_real_ns(_GATHERING_PERIOD_REAL_NS)
        self._timer = self._clock.call_at(later_ns, self._gather_regularly)

    def _gather(self) -> None:
        network, origin_ps = self._fabric.network, self._clock.origin_ps
        dropped = network.take_lost_frames()
        lost, traced = map(host_frames, (dropped, network.take_traced_frames()))
        unwanted = [(each["reason"] == DropReason.MISDELIVERED).sum() for each in (dropped, lost)]
        self._chatter += int(unwanted[0] - unwanted[1])
        self._lost.append((identify(lost, self._link_of_port, origin_ps), lost["reason"].copy()))
        port, lengths = traced["port"], traced["length"].astype(np.int64)
        flight_ps = np.rint(self._delays_ps[port] + self._ps_per_byte[port] * lengths)
        arrivals_ns = (traced["time_ps"] - origin_ps + flight_ps.astype(np.int64)) // PS_PER_NS
        self._traced.append((identify(traced, self._link_of_port, origin_ps), lengths, arrivals_ns))

    def _sightings(self) -> int:
        self._gather()
        fabric = self._fabric
        # The last interface on the way to a host is its own.
        last = {incoming.peer: face for face, incoming in fabric.interfaces}
        at_hosts = (last[name] for name in fabric.hosts)
        recorded = sum(len(packets) for packets, *_ in (*self._lost, *self._traced))
        return recorded + sum(face.counts().received for face in at_hosts) - self._chatter

    @cached_property
    def _journeys(self) -> Journeys:
        return Journeys(self._fabric.topology, *_joined(self._traced))

    def tables(self, traffic: Traffic) -> dict[str, pa.Table]:
        drops = self._fabric.emulator_drops()
        lost, reasons = self._losses(drops)
        order = np.argsort(lost["time_ns"], kind="stable")
        return {
            "true_losses": true_losses_table(self._experiment, lost[order], reasons[order]),
            "emulator_drops": drops_table(drops),
            **self._queues(),
            **buffer_tables(self._fabric.buffers),
        }

    def _losses(self, drops: Counter[Port]) -> tuple[NDArray[np.void], NDArray[np.integer]]:
        """Each packet, and its `DropReason`. `drops` are the emulator's own."""
        lost, reasons = _joined(self._lost)
        return lost, reasons

    def _queues(self) -> dict[str, pa.Table]:
        if not (period_ns := self._experiment.queue_sample_ns):
            return {}
        ports = switch_ports(self._fabric.topology)
        while self._stopped_ns // period_ns * len(ports) > MAX_QUEUE_ROWS:
            period_ns *= 2
        times_ns = np.arange(0, self._stopped_ns + 1, period_ns)
        backlogs = [self._journeys.backlog_bytes(self._numbers[port], times_ns) for port in ports]
        return {"queues": queues_table(self._fabric.topology, period_ns, np.stack(backlogs, 1))}

    def health(self) -> EmulatorHealth:
        return assess(self._fabric)

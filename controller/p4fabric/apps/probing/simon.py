"""Times probes between hosts, and works out from their waits how deep each queue was."""

import asyncio
import math
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from p4fabric.app import App, Fabric, first_of
from p4fabric.apps.probing.batches import SPARE_PROBES, Batch, Incidents, assignment, batches
from p4fabric.connection import SwitchUnreachableError
from p4fabric.features.probing import SimonSettings
from p4fabric.probing.datagrams import probe
from p4fabric.probing.lasso import indistinct_queues, mean_waits
from p4fabric.probing.mesh import ROUTING_TABLES, MeshPaths, draw_mesh, trace_mesh
from p4fabric.salts import salt
from p4fabric.switch import Switch
from p4fabric.topology import Topology, switch_ports
from p4fabric.units import format_size, format_time
from p4fabric.verify.snapshot import Tables, read_tables

TABLE = "queue_estimates"
_SCHEMA = pa.schema(
    [
        ("time_ns", pa.int64()),
        ("until_ns", pa.int64()),
        ("node", pa.string()),
        ("peer", pa.string()),
        ("wait_ns", pa.int64()),
        ("bytes", pa.int64()),
        ("probes", pa.int64()),
        ("ambiguous", pa.bool_()),
    ]
)
_NOISE_BYTES = 12_000  # how far the paper finds a queue to stray from its mean
_INTERVALS_A_BATCH = 10
_REROUTING_LATENCIES = 20


@dataclass
class _Routes:
    paths: MeshPaths
    since_ns: int
    until_ns: float = math.inf


class Simon(App):
    tables = {TABLE: _SCHEMA}  # noqa: RUF012

    def __init__(self, settings: SimonSettings, topology: Topology) -> None:
        self._settings, self._topology = settings, topology
        self._interval_ns = settings.interval_ns(topology)
        random = np.random.default_rng(salt("simon", "mesh"))
        self._mesh = draw_mesh(len(topology.hosts), settings.peers, random)
        self._phases = self._mesh.phases()
        self._ports = ports = switch_ports(topology)
        self._names = pa.array([p.node for p in ports]), pa.array([p.peer for p in ports])
        self._bytes_per_ns = np.array([port.rate_bps / 8e9 for port in ports])
        self._routes: list[_Routes] = []
        self._deep = Incidents[int]()

    async def install(self, fabric: Fabric) -> None:
        await fabric.on_each_switch(lambda switch: switch.set_default(SPARE_PROBES))

    async def serve(self, fabric: Fabric) -> None:
        """Reads the routes back whenever they may have changed."""
        latency_ns = max(each.capabilities.control_latency_ns for each in fabric.switches.values())
        since_ns = 0
        while fabric.agents:
            down, detours = fabric.links.down, fabric.detours.in_force
            tables = await self._read_routes(fabric)
            unread = [each for name, each in fabric.switches.items() if name not in tables]
            if (down, detours) == (fabric.links.down, fabric.detours.in_force):
                routes = _Routes(trace_mesh(self._topology, self._mesh, tables), since_ns)
                self._routes.append(routes)
                await first_of(
                    fabric.links.differs_from(down),
                    fabric.detours.differs_from(detours),
                    *(switch.reachable.wait() for switch in unread),
                )
                routes.until_ns = fabric.now_ns()
            await asyncio.sleep(_REROUTING_LATENCIES * latency_ns / 1e9)
            since_ns = fabric.now_ns()

    async def _read_routes(self, fabric: Fabric) -> dict[str, Tables]:
        tables: dict[str, Tables] = {}

        async def read(switch: Switch) -> None:
            with suppress(SwitchUnreachableError), switch.session() as client:
                tables[switch.name] = await read_tables(client, ROUTING_TABLES)

        await fabric.on_each_switch(read)
        return tables

    async def collect(self, fabric: Fabric) -> None:
        if not fabric.agents:
            await fabric.stopping.wait()
            fabric.mark_gap(TABLE, "hosts", 0, "no_agents")
            return
        mesh, addresses = self._mesh, [int(host.ip) for host in self._topology.hosts]
        rows = np.transpose(mesh).tolist()
        datagrams = [probe(addresses[src], addresses[dst], port) for src, dst, port in rows]
        probes = assignment(mesh.src, datagrams, self._interval_ns)
        hops = len(self._topology.switches)
        async for batch in batches(fabric, fabric.agents, probes, _INTERVALS_A_BATCH, hops):
            for interval, delays_ns in enumerate(_delays_ns(batch), batch.first_round):
                await self._reconstruct(fabric, interval, delays_ns)

    async def _reconstruct(
        self, fabric: Fabric, interval: int, delays_ns: NDArray[np.float64]
    ) -> None:
        start_ns, end_ns = interval * self._interval_ns, (interval + 1) * self._interval_ns
        known = (
            each for each in self._routes if each.since_ns <= start_ns < end_ns <= each.until_ns
        )
        if (routes := next(known, None)) is None:
            gap = {"table_name": TABLE, "place": "fabric", "reason": "rerouted", "packets": None}
            fabric.recorder.add("gaps", time_ns=start_ns, until_ns=end_ns, **gap)
            return
        queues, path_waits_ns = routes.paths.queues, delays_ns - routes.paths.idle_delay_ns
        noise_ns = _NOISE_BYTES / self._bytes_per_ns.max()
        job = partial(mean_waits, queues, self._phases, path_waits_ns, noise_ns)
        waits_ns = await fabric.decoder.analyze(job)
        is_measured, is_unknown = ~np.isnan(path_waits_ns), np.isnan(waits_ns)
        waits_ns = np.nan_to_num(waits_ns)
        depths = np.rint(waits_ns * self._bytes_per_ns).astype(np.int64)
        is_ambiguous = indistinct_queues(queues, is_measured)
        columns = {
            "time_ns": np.full(len(depths), start_ns),
            "until_ns": np.full(len(depths), end_ns),
            "node": self._names[0],
            "peer": self._names[1],
            "wait_ns": pa.array(np.rint(waits_ns).astype(np.int64), mask=is_unknown),
            "bytes": pa.array(depths, mask=is_unknown),
            "probes": queues.T @ is_measured,
            "ambiguous": is_ambiguous,
        }
        fabric.recorder.extend(TABLE, columns)
        deep = np.flatnonzero(depths >= self._settings.deep).tolist()
        for queue in self._deep.new(interval, deep):
            place = f"{self._ports[queue].node}->{self._ports[queue].peer}"
            doubt = ", or another queue that the same probes pass," if is_ambiguous[queue] else ""
            detail = (
                f"{place}{doubt} held about {format_size(depths[queue])} for "
                f"{format_time(self._interval_ns)}: probes waited {format_time(waits_ns[queue])}"
            )
            fabric.recorder.add(
                "findings", time_ns=start_ns, kind="standing_queue", place=place, detail=detail
            )


def _delays_ns(batch: Batch) -> NDArray[np.float64]:
    """By whole interval and probe, with NaN for those that were lost or untimed."""
    intervals = int(np.median(batch.sent + 0.5))
    arrivals = batch.arrivals
    arrivals = arrivals.where(arrivals.is_timed & (arrivals.round < batch.first_round + intervals))
    delays_ns = np.full((intervals, len(batch.sent)), np.nan)
    delays_ns[arrivals.round - batch.first_round, arrivals.probe] = arrivals.delay_ns
    return delays_ns

"""Routes probes up to the top switches, which bounce them, and blames links for those lost."""

from collections import defaultdict
from functools import partial
from math import inf

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from p4fabric.acl_table import AclTable
from p4fabric.app import App, Fabric
from p4fabric.apps.probing.batches import SPARE_PROBES, Incidents, assignment, batches
from p4fabric.entries import Entry, Prefix, default_entry, entry
from p4fabric.features.probing import NetBouncerSettings
from p4fabric.probing.agents import Arrivals
from p4fabric.probing.bounce_faults import Faults, find_faults
from p4fabric.probing.bounce_plan import BouncePlan, plan_bounces
from p4fabric.probing.datagrams import IP_IN_IP, PROBE_PORT, UDP, bouncing_probe, switch_address
from p4fabric.probing.overflows import lost_to_queues
from p4fabric.switch import Switch
from p4fabric.topology import Topology

TABLE = "link_probes"
_SCHEMA = pa.schema(
    [
        ("time_ns", pa.int64()),
        ("until_ns", pa.int64()),
        ("node", pa.string()),
        ("peer", pa.string()),
        ("sent", pa.int64()),
        ("returned", pa.int64()),
        ("loss", pa.float64()),
        ("faulty", pa.bool_()),
        ("congested", pa.bool_()),
    ]
)
_NAMES_LISTED = 4
# Each of seven queues that overflow together holds this share of their buffer.
_FULL_SHARE = 1 / 8

Counts = NDArray[np.int64]


def _blamed_links(plan: BouncePlan, faults: Faults) -> NDArray[np.bool_]:
    is_blamed = plan.links_of(faults.switches)
    is_blamed[faults.links] = True
    return is_blamed


def _judge(
    plan: BouncePlan,
    sent: Counts,
    returned: Counts,
    arrivals: Arrivals,
    slow_ns: NDArray[np.float64],
    threshold: float,
) -> tuple[Faults, NDArray[np.bool_]]:
    """The faults that full queues do not explain, and the links whose loss they do."""
    faults = lossy = find_faults(plan, sent, returned, threshold)
    if (excused := lost_to_queues(sent, arrivals, slow_ns)).any():
        faults = find_faults(plan, sent - excused, returned, threshold)
    is_faulty = _blamed_links(plan, faults)
    loss = np.where(is_faulty, faults.loss, lossy.loss)
    return faults._replace(loss=loss), _blamed_links(plan, lossy) & ~is_faulty


class NetBouncer(App):
    tables = {TABLE: _SCHEMA}  # noqa: RUF012

    def __init__(self, settings: NetBouncerSettings, topology: Topology) -> None:
        self._settings, self._topology = settings, topology
        self._plan = plan = plan_bounces(topology)
        self._hosts = np.array([int(host.ip) for host in topology.hosts])[plan.hosts]
        self._tops = switch_address(0) + plan.tops.astype(np.int64)
        self._switches, self._links, self._cut_off = (Incidents[int]() for _ in range(3))
        self._congested = Incidents[int]()

    async def install(self, fabric: Fabric) -> None:
        topology, tops = self._topology, set(self._plan.tops.tolist())
        routes: defaultdict[str, list[Entry]] = defaultdict(list)
        for switch, top, link in self._plan.ways.tolist():
            name, cable = topology.switches[switch], topology.links[link]
            port = cable.number if cable.node == name else cable.peer_number
            match = {"dst": Prefix(switch_address(top), 32)}
            routes[name].append(entry("routing.routes", match, "to_switch", port=port))
        addresses = {topology.switches[top]: switch_address(top) for top in tops}

        async def install(switch: Switch) -> None:
            await switch.install("routes to top switches", routes[switch.name])
            await switch.set_default(SPARE_PROBES)
            if address := addresses.get(switch.name):
                await switch.set_default(default_entry("bounce.mode", "on", address=address))

        await fabric.on_each_switch(install)

    async def collect(self, fabric: Fabric) -> None:
        plan, probed = self._plan, np.flatnonzero(self._is_permitted(fabric))
        if fabric.agents and len(probed):
            await self._probe(fabric, probed)
        else:
            await fabric.stopping.wait()
        if not fabric.agents:
            fabric.mark_gap(TABLE, "hosts", 0, "no_agents")
        for link in np.setdiff1d(plan.paths.indices, plan.paths[probed].indices).tolist():
            fabric.mark_gap(TABLE, self._place(link), 0, "denied")

    def _is_permitted(self, fabric: Fabric) -> NDArray[np.bool_]:
        """By path. What the ACL drops is no link's fault."""
        acl = AclTable(fabric.acl)
        there = self._hosts, self._tops, IP_IN_IP, 0, 0
        back = self._tops, self._hosts, UDP, PROBE_PORT, PROBE_PORT
        headers = (np.column_stack(np.broadcast_arrays(*each)) for each in (there, back))
        is_denied = [acl.denies(each.astype(np.uint32)) for each in headers]
        return ~(is_denied[0] | is_denied[1])

    async def _probe(self, fabric: Fabric, probed: NDArray[np.int64]) -> None:
        assert fabric.agents
        settings, plan = self._settings, self._plan
        rounds, epoch_ns = settings.probes_per_path(plan), settings.epoch_ns(self._topology, plan)
        ends = self._hosts[probed].tolist(), self._tops[probed].tolist()
        probes = assignment(plan.hosts[probed], [*map(bouncing_probe, *ends)], epoch_ns / rounds)
        hops = 2 * int(np.diff(plan.paths.indptr).max())
        slow_ns = self._slow_trips_ns(fabric)
        async for batch in batches(fabric, fabric.agents, probes, rounds, hops):
            sent = np.zeros(len(plan.hosts), np.int64)
            sent[probed] = batch.sent
            arrivals = batch.arrivals._replace(
                probe=probed[batch.arrivals.probe], round=batch.arrivals.round - batch.first_round
            )
            returned = np.bincount(arrivals.probe, minlength=len(sent))
            job = partial(_judge, plan, sent, returned, arrivals, slow_ns, settings.threshold)
            faults, is_congested = await fabric.decoder.analyze(job)
            epoch = batch.first_round // rounds
            span_ns = epoch * epoch_ns, epoch * epoch_ns + epoch_ns * int(sent.max()) // rounds
            self._record(fabric, span_ns, sent, returned, faults, is_congested)
            for kind, place, detail in self._news(epoch, sent, returned, faults, is_congested):
                fabric.recorder.add(
                    "findings", time_ns=span_ns[1], kind=kind, place=place, detail=detail
                )

    def _slow_trips_ns(self, fabric: Fabric) -> NDArray[np.float64]:
        """By path, the round trip of a probe that meets a queue which may be full."""
        target, links = next(iter(fabric.switches.values())).capabilities, self._topology.links
        full_bytes = min(target.buffer_bytes * _FULL_SHARE, (target.queue_limit_bytes or inf) / 2)
        idle_ns: NDArray[np.float64] = self._plan.paths @ np.array(
            [2.0 * x.delay_ns for x in links]
        )
        return idle_ns + full_bytes * 8e9 / max(link.rate_bps for link in links)

    def _record(
        self,
        fabric: Fabric,
        span_ns: tuple[int, int],
        sent: Counts,
        returned: Counts,
        faults: Faults,
        is_congested: NDArray[np.bool_],
    ) -> None:
        plan, links = self._plan, self._topology.links
        columns = {
            "time_ns": np.full(len(links), span_ns[0]),
            "until_ns": np.full(len(links), span_ns[1]),
            "node": [link.node for link in links],
            "peer": [link.peer for link in links],
            "sent": plan.by_link @ sent,
            "returned": plan.by_link @ returned,
            "loss": pa.array(faults.loss, from_pandas=True),
            "faulty": _blamed_links(plan, faults),
            "congested": is_congested,
        }
        fabric.recorder.extend(TABLE, columns)

    def _news(
        self,
        epoch: int,
        sent: Counts,
        returned: Counts,
        faults: Faults,
        is_congested: NDArray[np.bool_],
    ) -> list[tuple[str, str, str]]:
        plan, topology, news = self._plan, self._topology, []

        def tally(paths: NDArray[np.integer]) -> str:
            total = int(sent[paths].sum())
            return f"{total - int(returned[paths].sum()):,} of {total:,} probes were lost"

        for switch in self._switches.new(epoch, faults.switches):
            name, paths = topology.switches[switch], plan.paths_through(switch)
            detail = f"No link of {name} can be shown to be healthy: {tally(paths)} through it"
            news.append(("faulty_switch", name, detail))
        for link in self._links.new(epoch, faults.links):
            place, loss = self._place(link), 100 * faults.loss[link]
            detail = f"{place} loses about {loss:.3g}%, there and back: "
            news.append(("faulty_link", place, detail + tally(plan.paths_over(link))))
        for link in self._congested.new(epoch, np.flatnonzero(is_congested).tolist()):
            place = self._place(link)
            detail = f"{place} loses probes while others wait long, as when a queue overflows: "
            news.append(("congested_link", place, detail + tally(plan.paths_over(link))))
        dead = np.array(faults.dead_paths, int)
        for host in self._cut_off.new(epoch, np.unique(plan.hosts[dead]).tolist()):
            name, paths = topology.hosts[host].name, dead[plan.hosts[dead] == host]
            tops = [topology.switches[top] for top in plan.tops[paths]]
            listed = ", ".join(tops[:_NAMES_LISTED]) + (" and more" if tops[_NAMES_LISTED:] else "")
            detail = f"{name} hears nothing back from {listed}, and no link is to blame: "
            news.append(("dead_path", name, detail + tally(paths)))
        return news

    def _place(self, link: int) -> str:
        return f"{self._topology.links[link].node}->{self._topology.links[link].peer}"

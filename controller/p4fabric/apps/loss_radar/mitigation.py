"""Routes around a gray link or a black hole, and lets traffic back once probes get through."""

import asyncio
import math
from collections.abc import Awaitable, Callable, Hashable
from contextlib import suppress
from functools import partial
from ipaddress import IPv4Address
from uuid import uuid4

from p4fabric.app import Fabric
from p4fabric.apps.loss_radar.findings import Findings
from p4fabric.apps.loss_radar.probes import Prober
from p4fabric.connection import SwitchUnreachableError
from p4fabric.loss.evidence import DST_COLUMN, Cause
from p4fabric.loss.incidents import Flow, Incident, Losses
from p4fabric.paths import next_hops, switch_graph
from p4fabric.routing.detours import Detour
from p4fabric.topology import Port

_LEAST_RANDOM_LOSSES = 3  # so that one stray error takes no link out of use
_MISSED_FAULT_CHANCE = 1e-3
_MOST_PROBES = 20_000
_UDP, _DISCARD_PORT = 17, 9


class Mitigator:
    def __init__(self, fabric: Fabric, findings: Findings, probe_interval_ns: int) -> None:
        self._fabric, self._findings = fabric, findings
        self._probe_interval_ns = probe_interval_ns
        self._prober = Prober(fabric)
        topology = fabric.topology
        self._leaves = {int(host.ip): topology.uplink(host.name).peer for host in topology.hosts}
        self._tasks: dict[Hashable, asyncio.Task[None]] = {}
        self._restored_ns: dict[Hashable, int] = {}

    def consider(self, incident: Incident, losses: Losses) -> None:
        if self._fabric.stopping.is_set():
            return
        if losses.cause == Cause.RANDOM and incident.packets >= _LEAST_RANDOM_LOSSES:
            link = losses.link
            detour = Detour(frozenset((link, link.reverse())))
            probe = partial(self._link_is_sound, incident)
            self._begin(incident, losses, detour, (link.node, link.peer), None, probe)
        elif losses.cause == Cause.BLACKHOLE and losses.switches:
            (switch,) = losses.switches
            ports = self._fabric.topology.ports[switch].values()
            both_ways = frozenset(end for port in ports for end in (port, port.reverse()))
            for dst, row in {row[DST_COLUMN]: row for row in losses.headers.tolist()}.items():
                if row[0] in self._leaves and dst in self._leaves:
                    ends = self._leaves[row[0]], self._leaves[dst]
                    probe = partial(self._prober.switch_forwards, switch, tuple(row))
                    detour = Detour(both_ways, frozenset([ends[1]]))
                    self._begin(incident, losses, detour, ends, dst, probe)

    async def finish(self) -> None:
        await asyncio.gather(*self._tasks.values())

    def _begin(
        self,
        incident: Incident,
        losses: Losses,
        detour: Detour,
        ends: tuple[str, str],
        dst: int | None,
        probe: Callable[[], Awaitable[bool]],
    ) -> None:
        key = detour, dst
        if task := self._tasks.get(key):
            if not task.done():
                return
            task.result()
            if losses.last_ns < self._restored_ns[key]:  # news from before the detour
                return
        if self._connects(*ends, detour):
            self._fabric.detours.add(detour)
            self._tasks[key] = asyncio.create_task(self._avoid(incident, detour, dst, probe))
        elif not incident.remedy:
            self._say(incident, "There is no way around it")

    def _connects(self, source: str, destination: str, detour: Detour) -> bool:
        """A gray link is a way around a black hole, but not the reverse."""
        others = (
            other.ports
            for other in self._fabric.detours.in_force
            if other.applies_to(destination) and (other.leaves or not detour.leaves)
        )
        avoided = self._fabric.links.down.union(detour.ports, *others)
        return source in next_hops(switch_graph(self._fabric.topology, avoided), destination)

    async def _avoid(
        self,
        incident: Incident,
        detour: Detour,
        dst: int | None,
        probe: Callable[[], Awaitable[bool]],
    ) -> None:
        fabric, began_ns, failures = self._fabric, self._fabric.now_ns(), 0
        record = partial(
            fabric.recorder.revise,
            "detours",
            uuid4(),
            time_ns=began_ns,
            place=self._findings.wording.place(incident),
            dst_ip=None if dst is None else str(IPv4Address(dst)),
        )
        record(until_ns=None, failed_probes=0)
        avoided = f"Routed around at {fabric.format_moment(began_ns)}"
        self._say(incident, avoided)
        while await fabric.pause_until(fabric.now_ns() + self._probe_interval_ns):
            with suppress(SwitchUnreachableError):
                if await probe():
                    fabric.detours.remove(detour)
                    now_ns = self._restored_ns[detour, dst] = fabric.now_ns()
                    record(until_ns=now_ns, failed_probes=failures)
                    moment = fabric.format_moment(now_ns)
                    again = f"in use again at {moment}, when probes got through"
                    self._say(incident, f"{avoided}, and {again}")
                    return
            failures += not fabric.stopping.is_set()
            record(until_ns=None, failed_probes=failures)

    def _say(self, incident: Incident, remedy: str) -> None:
        incident.remedy = remedy
        self._findings.publish(incident)

    async def _link_is_sound(self, incident: Incident) -> bool:
        """Enough probes go each way that the link would lose one, were it as bad as before."""
        for link, toll in list(incident.tolls.items()):
            probes = min(math.ceil(-math.log(_MISSED_FAULT_CHANCE) / toll.drop_rate), _MOST_PROBES)
            flow = toll.example or self._any_flow(link)
            if not await self._prober.link_carries(link, flow, probes):
                return False
        return True

    def _any_flow(self, link: Port) -> Flow:
        address = next(address for address, leaf in self._leaves.items() if leaf != link.node)
        return address, address, _UDP, _DISCARD_PORT, _DISCARD_PORT

"""Starts the heartbeats, hears of links that fall silent, and says what is down."""

import asyncio
from functools import partial

from p4fabric.app import App, Fabric, all_but_stragglers
from p4fabric.commands import Op, Target, encode_command
from p4fabric.connection import Capabilities
from p4fabric.entries import entry
from p4fabric.paths import switch_graph
from p4fabric.switch import Switch
from p4fabric.topology import Port, Topology
from p4fabric.units import format_time

MISSES_ALLOWED = 8  # as in p4src/liveness.p4

_PERIOD_TICKS = 100_000  # 100 us on an ASIC's clock, and 100 ms on BMv2's
_HEARTBEAT_BITS = 64 * 8
_MAX_LINK_SHARE = 0.01
# The two ends of a link, and the neighbours of a switch, tick out of step.
_AGREEMENT_PERIODS = 3


def heartbeat_period_ns(topology: Topology, capabilities: Capabilities) -> int:
    """Long enough to cross any link, to use little of it, and for a report to be answered."""
    return max(
        round(_PERIOD_TICKS * capabilities.clock_tick_ns),
        2 * capabilities.control_latency_ns,
        *(link.delay_ns for link in topology.links),
        *(
            round(_HEARTBEAT_BITS * 1e9 / link.rate_bps / _MAX_LINK_SHARE)
            for link in topology.links
        ),
    )


class Liveness(App):
    def __init__(self, topology: Topology) -> None:
        self._topology = topology
        self._graph = switch_graph(topology)
        self._period_ns = 0
        self._silent = {name: {p.number: 0 for p in ports} for name, ports in self._graph.items()}
        self._reports: dict[str, asyncio.Queue[tuple[int, ...]]] = {}

    async def install(self, fabric: Fabric) -> None:
        self._period_ns = max(
            heartbeat_period_ns(self._topology, capabilities)
            for capabilities in {switch.capabilities for switch in fabric.switches.values()}
        )
        # The misses allowed, the one too many, the wait for the first, and the report's journey.
        fabric.links.detection_ns = (MISSES_ALLOWED + 3) * self._period_ns

        async def install(switch: Switch) -> None:
            await self._acknowledge(switch, self._silent[switch.name])
            self._reports[switch.name] = await switch.subscribe("link_report_t")

        if fabric.is_adopted:
            await all_but_stragglers(self._recall(fabric, s) for s in fabric.switches.values())
        await fabric.on_each_switch(install)

    async def _recall(self, fabric: Fabric, switch: Switch) -> None:
        """A switch holds what the last controller believed of its links."""
        known = await switch.inherited("liveness.known")
        for port in self._graph[switch.name]:
            if {"port": port.number, "silent": 1} in known:
                self._silent[switch.name][port.number] = 1
                fabric.links.report(port.reverse(), True, 0)

    async def serve(self, fabric: Fabric) -> None:
        await fabric.on_each_switch(partial(self._listen, fabric))

    async def _listen(self, fabric: Fabric, switch: Switch) -> None:
        incoming = {port.number: port.reverse() for port in self._graph[switch.name]}
        if not incoming:
            return
        ticks = [encode_command(Op.TICK, Target.NONE, number) for number in incoming]
        generate = partial(switch.driver.generate, ticks, self._period_ns)
        await fabric.insist(switch, partial(switch.keep, "ticks", generate))
        silent, reports = self._silent[switch.name], self._reports[switch.name]
        while True:
            number, is_silent, _ = await reports.get()
            if number not in self._topology.ports[switch.name] or is_silent not in (0, 1):
                switch.counts["malformed_digests"] += 1
            elif number in incoming:  # a probe of the cabling is reported from hosts' ports too
                silent[number] = is_silent
                fabric.links.report(incoming[number], bool(is_silent), fabric.now_ns())
            if reports.empty():
                await fabric.insist(switch, partial(self._acknowledge, switch, silent))

    @staticmethod
    async def _acknowledge(switch: Switch, silent: dict[int, int]) -> None:
        known = [entry("liveness.known", {"port": n, "silent": s}) for n, s in silent.items()]
        await switch.install("liveness", known)

    async def collect(self, fabric: Fabric) -> None:
        # What is down already was reported by the controller that found it so.
        down = fabric.links.down
        failures = dict.fromkeys(
            await self._failures(fabric, down) if down else (), 0
        )  # since when
        while await fabric.wait_for(fabric.links.differs_from(down)):
            noticed_ns = fabric.now_ns()
            await asyncio.sleep(_AGREEMENT_PERIODS * self._period_ns / 1e9)
            down = fabric.links.down
            found = await self._failures(fabric, down)
            for failure in [failure for failure in failures if failure not in found]:
                _record(fabric, failure, noticed_ns, down_since_ns=failures.pop(failure))
            for failure in found:
                if failure not in failures:
                    failures[failure] = noticed_ns
                    _record(fabric, failure, noticed_ns, down_since_ns=None)

    async def _failures(self, fabric: Fabric, down: frozenset[Port]) -> list[str | Port]:
        """The switches that are down, and the links that are down for another reason."""
        cut_off = [name for name, ports in self._graph.items() if ports and down.issuperset(ports)]
        answers = await asyncio.gather(*(fabric.switches[name].answers() for name in cut_off))
        dead = [name for name, answer in zip(cut_off, answers, strict=True) if not answer]
        links = [
            link
            for link in self._topology.links
            if link in down and link.node not in dead and link.peer not in dead
        ]
        return [*dead, *links]


def _record(fabric: Fabric, failure: str | Port, time_ns: int, down_since_ns: int | None) -> None:
    if isinstance(failure, Port):
        kind, place = "link", f"{failure.node}->{failure.peer}"
        subject = f"the link between {failure.node} and {failure.peer}"
    else:
        kind, place, subject = "switch", failure, failure
    if down_since_ns is None:
        state, news = "down", "is down: its heartbeats stopped, and routes now avoid it"
    else:
        state, news = "up", f"is up again after {format_time(time_ns - down_since_ns)}"
    fabric.recorder.add(
        "findings", time_ns=time_ns, kind=f"{kind}_{state}", place=place, detail=f"{subject} {news}"
    )

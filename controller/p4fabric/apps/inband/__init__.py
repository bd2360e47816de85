"""In-band network telemetry: sets the switches up, and collects their reports."""

import sys
from collections.abc import Iterator
from ipaddress import IPv4Address

from p4fabric.acl import acl_entries
from p4fabric.app import App, Fabric
from p4fabric.apps.inband.collector import Collector
from p4fabric.apps.inband.tables import SCHEMAS, Tables, node_ids
from p4fabric.entries import Entry, default_entry, entry
from p4fabric.features.inband import IntSettings
from p4fabric.inband.instructions import bitmap, hop_words
from p4fabric.inband.plan import Plan, max_hops, mtu_bytes, plan_switch
from p4fabric.switch import Switch
from p4fabric.topology import CPU_PORT, Topology

# Reports never leave the CPU port, so they use the addresses that RFC 2544 keeps for tests.
SWITCH_ADDRESSES = IPv4Address("198.18.0.0")
COLLECTOR_ADDRESS = IPv4Address("198.19.255.254")
_REPORT_SESSION = 1


def _port_entries(topology: Topology, switch: str) -> Iterator[Entry]:
    for number, port in topology.ports[switch].items():
        if port.peer in topology.host_by_name:
            yield entry("int_ingress.entrances", {"port": number}, "enter")
            yield entry("int_ingress.exits", {"port": number}, "leave")
        else:
            yield entry("int_guard.trusted", {"port": number})


def _level_entries(plan: Plan) -> Iterator[Entry]:
    for level, prefix in enumerate(plan.latency_levels()):
        yield entry("latency_levels", {"latency": prefix}, "set_level", number=level)
    for level, depths in plan.depth_levels().items():
        yield entry("depth_levels", {"depth": depths}, "set_level", priority=level, number=level)


class Int(App):
    tables = SCHEMAS

    def __init__(self, settings: IntSettings) -> None:
        self._settings = settings
        self._collectors: dict[str, Collector] = {}

    async def install(self, fabric: Fabric) -> None:
        settings, topology = self._settings, fabric.topology
        rules = [match.rule(topology, deny=True) for match in settings.ignore]
        rules += [match.rule(topology, deny=False) for match in settings.watch]
        watch_list = list(acl_entries(rules, "watch_list", deny="NoAction", permit="watch"))
        # A daemon's tables do not stay in memory.
        room = sys.maxsize if fabric.is_adopted else settings.max_reports
        tables, ids = Tables(fabric, room), node_ids(topology)
        self._tables = tables

        async def install(switch: Switch) -> None:
            plan = plan_switch(settings, topology, switch.name, switch.capabilities)
            self._collectors[switch.name] = Collector(fabric, switch, plan, tables)
            await switch.set_clone_session(_REPORT_SESSION, [CPU_PORT])
            await switch.install(
                "int", [*watch_list, *_port_entries(topology, switch.name), *_level_entries(plan)]
            )
            for default in self._defaults(ids[switch.name], plan):
                await switch.set_default(default)

        async def begin(switch: Switch) -> None:
            mask = self._collectors[switch.name].plan.period_mask
            await switch.set_default(default_entry("int_ingress.mode", "on", mask=mask))

        # No source may start before every sink is ready.
        await fabric.on_each_switch(install)
        await fabric.on_each_switch(begin)

    def _defaults(self, node: int, plan: Plan) -> Iterator[Entry]:
        settings, mask = self._settings, plan.period_mask
        yield default_entry(
            "int_report.collector",
            "address",
            node=node,
            src=int(SWITCH_ADDRESSES) + node,
            dst=int(COLLECTOR_ADDRESS),
            mask=mask,
            budget=settings.budget,
        )
        yield default_entry(
            "source.request",
            "begin",
            instructions=bitmap(settings.instructions),
            hop_words=hop_words(settings.instructions),
            max_hops=max_hops(settings),
        )
        yield default_entry(
            "int_egress.mode",
            "on",
            node=node,
            mtu=mtu_bytes(settings),
            mask=mask,
            quiet=plan.quiet_depth,
        )

    async def collect(self, fabric: Fabric) -> None:
        await fabric.on_each_switch(lambda switch: self._collectors[switch.name].run())
        if fabric.time:
            await fabric.time.read_all()
            self._tables.flush(is_last=True)

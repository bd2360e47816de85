"""Adopting a switch of the engine's that holds something already."""

import asyncio
from contextlib import asynccontextmanager

import pytest
from finsy.proto import p4r

from p4fabric.app import App
from p4fabric.apps.routing import Routing
from p4fabric.connection import Connection
from p4fabric.controller import Controller
from p4fabric.entries import Prefix, default_entry, entry
from p4fabric.paths import leaf_prefixes, next_hops, switch_graph
from p4fabric.pipeline import fabric_pipeline
from p4fabric.reconcile import difference
from p4fabric.routing.ways import WayFinder, members
from p4fabric.topology import CPU_PORT
from p4fabric_engine.network.network import Network
from p4fabric_engine.switch.switch import Switch, SwitchSettings
from p4fabric_lab.inputs.scenario import scenario_from
from p4fabric_lab.targets.sim.connection import SimulatedConnection
from support.waiting import until
from unit.controller.fakes import FakeSwitch, leaf_spine

ONE_SWITCH = leaf_spine(1, 0)
EXPEDITE = default_entry("ack_priority.treatment", "expedite")


def threshold(port, depth):
    return entry("ecn.thresholds", {"port": port}, "mark_from", depth=depth)


class Wants(App):
    def __init__(self, *entries):
        self._entries = entries

    async def install(self, fabric):
        for each in self._entries:
            await fabric.switches["leaf1"].install(each.key, [each])
        await fabric.switches["leaf1"].set_clone_session(1, [CPU_PORT])


@pytest.fixture
def channel():
    switch = Switch("leaf1", [1, 2], SwitchSettings())
    return SimulatedConnection(Network([switch]), switch, 1000)


@asynccontextmanager
async def adopted(channel, *entries):
    controller = Controller(ONE_SWITCH, {"leaf1": Connection(channel, channel)}, [Wants(*entries)])
    await controller.adopt()
    switch = controller.fabric.switches["leaf1"]
    await until(switch.reachable.is_set)
    yield switch
    await controller.finish()


def test_each_controller_writes_only_the_difference(channel):
    async def writes(*entries):
        async with adopted(channel, *entries) as switch:
            return switch.counts["pipelines_pushed"], switch.counts["entries_written"]

    async def scenario():
        first = threshold(1, 10), threshold(2, 20), threshold(3, 30), EXPEDITE
        assert await writes(*first) == (1, 4)
        assert await writes(*first) == (0, 0)
        # One is modified, one inserted, one deleted, and the default is reset.
        second = threshold(1, 10), threshold(2, 25), threshold(4, 40)
        assert await writes(*second) == (0, 4)
        assert await writes(*second) == (0, 0)

    asyncio.run(scenario())


def test_an_audit_undoes_what_was_changed_behind_its_back(channel):
    async def scenario():
        async with adopted(channel, threshold(1, 10)) as switch:
            changes = ("DELETE", threshold(1, 10)), ("INSERT", threshold(2, 20))
            channel.write_at_once([fabric_pipeline().update(*each) for each in changes])
            await switch.audit()
            query = p4r.TableEntry(table_id=fabric_pipeline().id_of("tables", "ecn.thresholds"))
            return await channel.read([p4r.Entity(table_entry=query)])

    assert asyncio.run(scenario()) == [fabric_pipeline().update("INSERT", threshold(1, 10)).entity]


def test_a_full_table_is_reported_and_the_rest_is_written(channel):
    async def scenario():
        size = fabric_pipeline().tables[fabric_pipeline().id_of("tables", "routing.routes")].size
        routes = [
            entry("routing.routes", {"dst": Prefix(n, 32)}, "to_switch", port=1)
            for n in range(size + 1)
        ]
        async with adopted(channel, *routes, *(threshold(n, 1) for n in range(300))) as switch:
            assert "routing.routes is full" in switch.refusal
            query = p4r.TableEntry(table_id=fabric_pipeline().id_of("tables", "ecn.thresholds"))
            assert len(await channel.read([p4r.Entity(table_entry=query)])) == 300

    asyncio.run(scenario())


def test_apps_get_a_restarted_switch_back_only_after_its_kept_calls(channel):
    async def scenario():
        async with adopted(channel) as switch:
            was_reachable = []

            async def call():
                await switch.read_counter("drops.packets", [1])
                was_reachable.append(switch.reachable.is_set())

            await switch.keep("set-up", call)
            channel.restart()
            await until(lambda: switch.counts["pipelines_pushed"] == 2)
            await switch.reachable.wait()
            return was_reachable

    assert asyncio.run(scenario()) == [True, False]


def test_padding_and_the_order_of_fields_make_no_difference():
    wanted = entry("routing.buckets", {"group": 1, "bucket": 2}, "to_switch", port=3)
    padded = p4r.TableEntry()
    padded.CopyFrom(fabric_pipeline().update("INSERT", wanted).entity.table_entry)
    padded.match.reverse()
    padded.match[0].exact.value = b"\0\2"
    padded.action.action.params[0].value = b"\0\3"
    assert difference(fabric_pipeline(), [wanted], [padded]) == []


def test_routes_do_not_depend_on_the_failures_that_came_before():
    async def held(*failures):
        topology = leaf_spine(3, 4)
        fakes = {name: FakeSwitch() for name in topology.switches}
        connections = {name: fake.connection for name, fake in fakes.items()}
        controller = Controller(topology, connections, [Routing(topology)])
        await controller.program()
        controller.start()
        for leaf, port, silent in failures:
            written = len(fakes[leaf].updates)
            controller.fabric.links.report(topology.ports[leaf][port], silent, 0)
            await until(lambda: len(fakes[leaf].updates) > written)  # noqa: B023
            for _ in range(50):
                await asyncio.sleep(0)
        await controller.finish()
        return {name: fake.entries for name, fake in fakes.items()}

    history = ("leaf1", 3, True), ("leaf2", 4, True), ("leaf1", 3, False)
    assert asyncio.run(held(*history)) == asyncio.run(held(("leaf2", 4, True)))


@pytest.mark.parametrize("step", [3, 5, 7, 100])
def test_the_search_from_all_leaves_agrees_with_a_search_from_each(step):
    keys = {"topology": {"fat_tree": {"k": 4, "rate": "1Gbps", "delay": "1us"}}, "duration": "1s"}
    topology = scenario_from(keys, "test").experiment.topology
    down = frozenset(end for link in topology.links[::step] for end in (link, link.reverse()))
    leaves = list(leaf_prefixes(topology))
    finder = WayFinder(topology, leaves)
    assert {
        (name, leaves[leaf]): ports
        for name, ways in finder.find(down, ()).items()
        for ports, served in finder.groups(name, ways).items()
        for leaf in members(served)
    } == {
        (name, leaf): tuple(port.number for port in ports)
        for leaf in leaves
        for name, ports in next_hops(switch_graph(topology, down), leaf).items()
    }

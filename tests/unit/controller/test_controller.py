import asyncio
import subprocess
import sys
from ipaddress import IPv4Network

import pytest

from p4fabric.acl import AclRule
from p4fabric.app import App, first_of
from p4fabric.controller import Controller
from p4fabric.features import Features, fabric_apps
from p4fabric.tables import SCHEMAS
from support.waiting import until
from unit.controller.fakes import FakeSwitch, leaf_spine

TOPOLOGY = leaf_spine(3, 2)  # a leaf's ports 3 and 4 lead to the spines


async def started(extra_apps=(), **options):
    fakes = {name: FakeSwitch() for name in TOPOLOGY.switches}
    apps = [*fabric_apps(TOPOLOGY, Features(), **options), *extra_apps]
    controller = Controller(TOPOLOGY, {n: fake.connection for n, fake in fakes.items()}, apps)
    await controller.program()
    controller.start()
    return fakes, controller


def ports_towards(fake, leaf):
    def params(entry):
        return [int.from_bytes(param.value) for param in entry.action.action.params]

    (route,) = (e for e in fake.table("routes") if e.match[0].lpm.value == bytes([10, 0, leaf, 0]))
    if len(params(route)) == 1:
        return set(params(route))
    group = params(route)[0]
    return {
        params(e)[0]
        for e in fake.table("buckets")
        if int.from_bytes(e.match[0].exact.value) == group
    }


def findings(controller):
    return [(row["kind"], row["place"]) for row in controller.tables()["findings"].to_pylist()]


def test_a_silent_link_is_routed_around_and_used_again():
    async def scenario():
        fakes, controller = await started()
        assert ports_towards(fakes["leaf1"], 2) == {3, 4}
        fakes["spine2"].updates.clear()
        fakes["leaf2"].report_link(3, silent=1)
        await until(lambda: findings(controller) and ports_towards(fakes["leaf1"], 2) == {4})
        assert ports_towards(fakes["leaf1"], 3) == {3, 4}
        fakes["leaf2"].report_link(3, silent=0)
        await until(lambda: len(findings(controller)) == 2)
        await until(lambda: ports_towards(fakes["leaf1"], 2) == {3, 4})
        await controller.finish()
        assert findings(controller) == [
            ("link_down", "leaf2->spine1"),
            ("link_up", "leaf2->spine1"),
        ]
        assert fakes["spine2"].updates == []

    asyncio.run(scenario())


def test_a_dead_switch_is_one_finding_and_holds_up_no_other():
    async def scenario():
        fakes, controller = await started()
        await until(lambda: fakes["spine1"].generated)
        fakes["spine1"].down = True
        for leaf in ("leaf1", "leaf2", "leaf3"):
            fakes[leaf].report_link(3, silent=1)
        await until(lambda: findings(controller) and not fakes["leaf1"].table("buckets"))
        await controller.finish()
        assert ports_towards(fakes["leaf1"], 3) == {4}
        assert findings(controller) == [("switch_down", "spine1")]
        assert controller.tables()["gaps"]["place"].to_pylist() == ["spine1"]

    asyncio.run(scenario())


def test_earlier_acl_rules_have_higher_priority_and_wildcards_are_left_out():
    async def scenario():
        rules = [AclRule(False, dst_port=22), AclRule(True, IPv4Network("10.0.1.0/24"))]
        fakes, controller = await started(acl=[*rules, AclRule(True, IPv4Network("0.0.0.0/0"))])
        await controller.finish()
        return sorted(fakes["leaf1"].table("acl.rules"), key=lambda entry: -entry.priority)

    assert [
        [(m.ternary.value, m.ternary.mask) for m in e.match] for e in asyncio.run(scenario())
    ] == [
        [(b"\1", b"\1"), (bytes([22]), b"\xff\xff")],
        [(bytes([10, 0, 1, 0]), b"\xff\xff\xff\0")],
        [],
    ]


def test_every_table_is_there_even_if_empty():
    async def scenario():
        _, controller = await started()
        await controller.finish()
        assert len(asyncio.all_tasks()) == 1
        return controller.tables()

    tables = asyncio.run(scenario())
    assert {name: (table.schema, len(table)) for name, table in tables.items()} == {
        name: (schema, 0) for name, schema in SCHEMAS.items()
    }


@pytest.mark.parametrize("method", ["serve", "collect"])
def test_an_apps_crash_is_raised_at_the_end(method):
    async def crash(self, fabric):
        raise ZeroDivisionError

    async def scenario():
        _, controller = await started([type("Broken", (App,), {method: crash})()])
        await controller.finish()

    with pytest.raises(ZeroDivisionError):
        asyncio.run(scenario())


def test_reading_settings_loads_nothing_heavy():
    code = "import sys, p4fabric.features; print({'numba', 'finsy', 'numpy'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


def test_a_job_that_crashes_is_not_taken_for_one_that_ended():
    async def crash():
        raise ZeroDivisionError

    with pytest.raises(ZeroDivisionError):
        asyncio.run(first_of(asyncio.Event().wait(), crash()))

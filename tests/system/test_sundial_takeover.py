"""A controller that takes over switches as it finds them."""

import asyncio

import pyarrow.compute as pc

from p4fabric.controller import Controller
from p4fabric.features import fabric_apps
from p4fabric_engine.network.virtual_time import VirtualTimeLoop
from p4fabric_lab.inputs.scenario import scenario_from
from p4fabric_lab.targets.clock import Clock
from p4fabric_lab.targets.sim.fabric import SimulatedFabric

SCENARIO = {
    "topology": {"fat_tree": {"k": 4, "rate": "25Gbps", "delay": "1us"}},
    "duration": "1ms",
    "features": {"sundial": {}},
}


async def serve_a_term(experiment, fabric):
    apps = fabric_apps(experiment.topology, experiment.features)
    controller = Controller(experiment.topology, fabric.connect(), apps)
    await controller.adopt()
    controller.start()
    await asyncio.sleep(0.01)
    await controller.finish()
    return controller


def test_ticks_that_stop_between_two_controllers_elect_no_second_root():
    experiment = scenario_from({**SCENARIO, "control_latency": "100us"}, "s").experiment
    fabric = SimulatedFabric(experiment)

    async def serve_two():
        await serve_a_term(experiment, fabric)
        for switch in fabric.switches.values():
            for stream in list(switch._templates):
                switch.generate([], 1, 0, stream)
        await asyncio.sleep(0.001)
        return await serve_a_term(experiment, fabric)

    with asyncio.Runner(loop_factory=lambda: VirtualTimeLoop(fabric.network)) as runner:
        tables = runner.run(serve_two()).tables()
    assert tables["findings"].to_pylist() == []
    assert len(set(tables["clocks"]["root"].to_pylist())) == 1
    last_modes = {row["node"]: row["mode"] for row in tables["clocks"].to_pylist()}
    assert sorted(last_modes.values()) == [*["primary"] * 19, "root"]


def test_a_cold_start_elects_no_second_root_and_a_takeover_disturbs_no_clock():
    experiment = scenario_from(SCENARIO, "s").experiment
    fabric = SimulatedFabric(experiment)

    async def serve_two():
        first = await serve_a_term(experiment, fabric)
        fabric.timekeeping.start(Clock(fabric.network))
        await asyncio.sleep(0.001)
        second = await serve_a_term(experiment, fabric)
        fabric.timekeeping.stop()
        return first, second

    with asyncio.Runner(loop_factory=lambda: VirtualTimeLoop(fabric.network)) as runner:
        first, second = runner.run(serve_two())
    assert [len(each.tables()["findings"]) for each in (first, second)] == [0, 0]
    assert [name for name, s in second.fabric.switches.items() if s.counts["entries_written"]] == []
    clocks, gaps = fabric.timekeeping.tables().values()
    assert len(gaps) == 0
    assert len(set(clocks["root"].to_pylist())) == 1
    assert "backup" not in clocks["mode"].to_pylist()
    deepest = pc.max(first.tables()["clock_plans"]["depth"]).as_py()
    # The root's ticks start again, which can hold one message back by 5 us.
    assert pc.max(clocks["bound_ns"]).as_py() <= 5 * deepest + 18 + 1


def test_a_switch_that_misses_the_last_reading_leaves_a_gap():
    experiment = scenario_from(SCENARIO, "s").experiment
    fabric = SimulatedFabric(experiment)

    async def serve():
        apps = fabric_apps(experiment.topology, experiment.features)
        controller = Controller(experiment.topology, fabric.connect(), apps)
        await controller.program()
        controller.start()
        await asyncio.sleep(0.001)
        controller.fabric.switches["core4"].reachable.clear()
        await controller.finish()
        return controller.tables()["gaps"].to_pylist()

    with asyncio.Runner(loop_factory=lambda: VirtualTimeLoop(fabric.network)) as runner:
        gaps = [gap for gap in runner.run(serve()) if gap["table_name"] == "clocks"]
    assert [(gap["place"], gap["reason"]) for gap in gaps] == [("core4", "unreachable")]

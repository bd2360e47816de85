"""Sundial under `p4fabric serve`, over gRPC, against the engine's switches."""

import time

from p4fabric.planner import plan_clocks
from p4fabric_lab.benchmarks._daemon_process import daemon_process, write_config
from p4fabric_lab.benchmarks._rig import on_rig, set_loss
from p4fabric_lab.inputs.scenario import scenario_from
from real_time.test_sundial import SUNDIAL
from support.radar_runs import leaf_spine
from support.serve_story import PATIENT, POLL_S, stored

FABRIC = {"topology": leaf_spine("10Mbps", leaves=2, spines=2), "features": {"sundial": SUNDIAL}}


def test_a_daemon_synchronizes_every_switch_and_plans_around_a_cut_link(tmp_path):
    experiment = scenario_from({**FABRIC, "duration": "600s"}, "story").experiment
    topology = experiment.topology
    plan = plan_clocks(topology)
    name = max(topology.switches, key=lambda each: plan.nodes[each].depth)
    node = plan.nodes[name]

    async def rows_since(table, time_ns):
        rows = (row for row in await stored(tmp_path, table) if row["time_ns"] > time_ns)
        return sorted(rows, key=lambda row: row["time_ns"])

    async def in_step_since(time_ns):
        latest = {row["node"]: row for row in await rows_since("clocks", time_ns)}.values()
        modes = sorted(row["mode"] for row in latest)
        return len({row["root"] for row in latest}) == 1 and modes == [*["primary"] * 3, "root"]

    async def moves_since(time_ns):
        plans = await rows_since("clock_plans", time_ns)
        return [
            p["time_ns"] for p in plans if (p["node"], p["parent"]) == (name, node.backup_parent)
        ]

    async def story(rig, switches):
        write_config(tmp_path / "serve.json", {**FABRIC, "switches": switches, **PATIENT})
        began_ns = time.time_ns()
        async with daemon_process(tmp_path / "serve.json", tmp_path / "log") as daemon:
            await daemon.until(daemon.is_ready, POLL_S)
            await daemon.until(lambda: in_step_since(began_ns), POLL_S)
            set_loss(
                rig, next(p for p in topology.ports[name].values() if p.peer == node.parent), 1
            )
            cut_ns = time.time_ns()
            await daemon.until(lambda: moves_since(cut_ns), POLL_S)
            moved_ns, *_ = await moves_since(cut_ns)
            await daemon.until(lambda: in_step_since(moved_ns), POLL_S)
            return (await daemon.totals())["app_crashes"]

    assert on_rig("engine", experiment, story) == 0

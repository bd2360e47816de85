"""Sundial under `p4fabric serve`, over gRPC, against the engine's switches."""

import time

from p4fabric.planner import plan_clocks
from p4fabric_lab.benchmarks._daemon_process import daemon_process, write_config
from p4fabric_lab.benchmarks._rig import on_rig, set_loss
from p4fabric_lab.inputs.scenario import scenario_from
from p4fabric_lab.results.stored import open_result
from real_time.test_sundial import SUNDIAL
from support.radar_runs import leaf_spine
from support.serve_story import PATIENT

FABRIC = {"topology": leaf_spine("10Mbps", leaves=2, spines=2), "features": {"sundial": SUNDIAL}}


def test_a_daemon_synchronizes_every_switch_and_plans_around_a_cut_link(tmp_path):
    experiment = scenario_from({**FABRIC, "duration": "600s"}, "story").experiment
    topology, store = experiment.topology, tmp_path / "p4fabric-store"
    plan = plan_clocks(topology)
    name = max(topology.switches, key=lambda each: plan.nodes[each].depth)
    node = plan.nodes[name]

    def rows(sql):
        return open_result(store).rows(sql) if store.exists() else []

    def in_step_since(time_ns):
        latest = f"""SELECT arg_max(root, time_ns) AS root, arg_max(mode, time_ns) AS mode
                     FROM clocks WHERE time_ns > {time_ns} GROUP BY node ORDER BY mode"""
        nodes = rows(latest)
        modes = [each["mode"] for each in nodes]
        return len({each["root"] for each in nodes}) == 1 and modes == [*["primary"] * 3, "root"]

    async def story(rig, switches):
        write_config(tmp_path / "serve.json", {**FABRIC, "switches": switches, **PATIENT})
        began_ns = time.time_ns()
        async with daemon_process(tmp_path / "serve.json", tmp_path / "log") as daemon:
            await daemon.until(daemon.is_ready, 0.1)
            await daemon.until(lambda: in_step_since(began_ns), 0.25)
            set_loss(
                rig, next(p for p in topology.ports[name].values() if p.peer == node.parent), 1
            )
            cut_ns = time.time_ns()
            moved = f"""FROM clock_plans WHERE time_ns > {cut_ns} AND node = '{name}'
                        AND parent = '{node.backup_parent}'"""
            await daemon.until(lambda: rows(moved), 0.25)
            await daemon.until(lambda: in_step_since(rows(moved)[0]["time_ns"]), 0.25)
            return (await daemon.totals())["app_crashes"]

    assert on_rig("engine", experiment, story) == 0

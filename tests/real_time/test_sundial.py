"""Sundial on `live` and on stock BMv2."""

from p4fabric.planner import plan_clocks
from p4fabric_lab.inputs.scenario import scenario_from
from support.emulation import emulate, on_both_targets
from support.radar_runs import leaf_spine

# A machine would have to stall for 400 ms to cause a time-out of its own.
SUNDIAL = {"interval": "100ms", "timeout": "500ms", "second_timeout": "500ms", "hop_error": "100ms"}
SCENARIO = {
    "topology": leaf_spine("10Mbps", leaves=2, spines=2),
    "duration": "3s",
    "features": {"sundial": {**SUNDIAL, "replan": False}},
}


@on_both_targets
def test_a_cut_link_moves_a_switch_to_its_backup_with_the_planner_stopped(target):
    topology = scenario_from(SCENARIO, "s").experiment.topology
    plan = plan_clocks(topology)
    name = max(topology.switches, key=lambda each: plan.nodes[each].depth)
    faults = [
        {"link_down": {"link": [name, plan.nodes[name].parent], "at": "100ms"}},
        {"controller_down": {"at": "50ms", "until": "900ms"}},
    ]
    outcome = emulate(target, **SCENARIO, faults=faults)
    tables, lag_ns = outcome.tables, outcome.emulator.lag_ns

    clocks = tables["clocks"].to_pylist()
    last = [row for row in clocks if row["node"] == name][-1]
    assert (last["mode"], last["root"]) == ("backup", plan.root)
    # Without the backup's messages it would have drifted for 2.9 s at 200 ppm.
    peak_ns = max(row["bound_ns"] for row in clocks if row["node"] == name)
    base_ns = plan.nodes[name].backup_depth * 100_000_000
    assert 500e6 * 200e-6 <= peak_ns - base_ns < (1300e6 + lag_ns) * 200e-6
    others = [row for row in clocks if plan.nodes[row["node"]].depth == 1]
    assert (
        100e6 * 200e-6 <= max(row["bound_ns"] for row in others) - 100e6 < (550e6 + lag_ns) * 200e-6
    )
    assert set(tables["clock_plans"]["time_ns"].to_pylist()) == {0}

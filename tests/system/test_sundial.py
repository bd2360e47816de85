"""Sundial on `sim`. Expected bounds are equation 3.1's: 5 ns a hop, and 200 ppm of the wait."""

import random
from itertools import pairwise

import duckdb
import pytest

from p4fabric.planner import plan_clocks
from p4fabric_lab.errors import BadInputError
from p4fabric_lab.inputs.scenario import scenario_from
from p4fabric_lab.reproductions.sundial.testbed import ROOT, paper_fabric
from p4fabric_lab.targets.sim import clock_table
from p4fabric_lab.targets.sim.connection import SimulatedConnection
from support.radar_runs import findings, leaf_spine, simulate, udp

FAT_TREE = {"fat_tree": {"k": 4, "rate": "25Gbps", "delay": "1us"}}
LEAF_SPINE = leaf_spine(leaves=4, spines=3)
CONTROLLER_DOWN = {"controller_down": {}}


def topology_of(topology):
    return scenario_from({"topology": topology, "duration": "1ms"}, "s").experiment.topology


def keep_time(*faults, topology=FAT_TREE, duration="8ms", sundial=None, features=None, **more):
    features = {"sundial": sundial or {}, **(features or {})}
    return simulate(
        topology=topology, duration=duration, features=features, faults=list(faults), **more
    )


def query(tables, sql):
    with duckdb.connect() as database:
        for name, table in tables.items():
            database.register(name, table)
        return database.sql(sql).fetchall()


def value(tables, sql):
    ((only,),) = query(tables, sql)
    return only


def violations(tables):
    assert len(tables["clocks"]) > 0
    return query(tables, "SELECT node, time_ns FROM clocks WHERE abs(true_offset_ns) > bound_ns")


def at_the_end(tables):
    """Each node's root, bound and mode."""
    last = "SELECT * FROM clocks WHERE time_ns = (SELECT max(time_ns) FROM clocks)"
    rows = query(tables, f"SELECT node, root, bound_ns, mode FROM ({last})")
    return {node: rest for node, *rest in rows}


def roots_at_the_end(tables):
    return {root for root, _, _ in at_the_end(tables).values()}


def link_down(one, other, **times):
    return {"link_down": {"link": [one, other], "at": "1ms", **times}}


@pytest.fixture(scope="module")
def plan():
    return plan_clocks(topology_of(FAT_TREE))


def test_each_steady_bound_is_equation_3_1s_and_clocks_truly_drift(plan):
    tables = keep_time(duration="3ms")
    peaks = dict(query(tables, "SELECT node, max(bound_ns) FROM clocks GROUP BY node"))
    assert peaks == {
        name: 5 * node.depth + 18 if node.depth else 0 for name, node in plan.nodes.items()
    }
    assert violations(tables) == []
    assert value(tables, "SELECT max(abs(true_offset_ns)) FROM clocks") >= 5
    assert findings(tables) == tables["gaps"].to_pylist() == []


def test_the_bound_holds_under_heavy_traffic_on_long_links():
    topology = {"fat_tree": {"k": 4, "rate": "1Gbps", "delay": "40us"}}
    traffic = [udp(f"h{n}", "h1", "1Gbps") for n in range(5, 17)]
    tables = keep_time(topology=topology, traffic=traffic, oscillators={"wander": "100ppm"})
    assert violations(tables) == findings(tables) == []


@pytest.mark.parametrize("rate", ["100Mbps", "1Gbps"])
def test_jumbo_frames_break_no_bound_and_cause_no_time_out(rate):
    tables = keep_time(
        topology=leaf_spine(rate, leaves=4),
        duration="200ms" if rate == "100Mbps" else "20ms",
        transport={"kind": "cubic", "payload": "9000B"},
        traffic=[
            {"flow": {"src": f"h{n + 1}", "dst": f"h{(n + 3) % 8 + 1}", "size": "3MB"}}
            for n in range(8)
        ],
    )
    assert violations(tables) == findings(tables) == tables["gaps"].to_pylist() == []
    assert "backup" not in tables["clocks"]["mode"].to_pylist()


def peak_of_the_connected(tables, *cut_off, since_us=0, until_us=10**9):
    span = f"time_ns BETWEEN {since_us * 1000} AND {until_us * 1000}"
    rows = query(tables, f"SELECT node, max(bound_ns) FROM clocks WHERE {span} GROUP BY node")
    return max(bound for node, bound in rows if node not in cut_off)


def test_the_papers_figures_hold_at_depth_5_and_backup_depth_6():
    """Section 3.6.1: 43 ns, 84 ns and 103 ns. The backup root looks at its timer every 5 us."""
    fabric = paper_fabric(pods=2)
    topology = topology_of(fabric)
    plan = plan_clocks(topology, root=ROOT)
    assert max((node.depth, node.backup_depth) for node in plan.nodes.values()) == (5, 6)
    top = next(name for name, n in plan.nodes.items() if (n.depth, n.backup_depth) == (5, 6))
    while plan.nodes[top].depth > 1:
        top = plan.nodes[top].parent
    faults = link_down(ROOT, top, until="2ms"), {"root_down": {"at": "8ms"}}
    tables = keep_time(*faults, topology=fabric, duration="9ms", sundial={"root": ROOT})
    stranded = [port.peer for port in topology.ports[ROOT].values() if port.peer[0] == "h"]
    assert violations(tables) == []
    assert peak_of_the_connected(tables, until_us=1000) == 43
    assert 79 <= peak_of_the_connected(tables, until_us=8000) <= 84
    assert 98 <= peak_of_the_connected(tables, *stranded, since_us=8000) <= 103 + 1


def test_a_switch_turns_to_its_backup_parent_with_the_controller_dead(plan):
    switches = topology_of(FAT_TREE).switches
    for name in (plan.backup_root, *random.Random(1).sample(sorted({*switches} - {plan.root}), 1)):
        tables = keep_time(
            CONTROLLER_DOWN, link_down(name, plan.nodes[name].parent), duration="2ms"
        )
        assert violations(tables) == []
        assert roots_at_the_end(tables) == {plan.root}
        assert at_the_end(tables)[name][2] == "backup"
        peak = value(tables, f"SELECT max(bound_ns) FROM clocks WHERE node = '{name}'")
        assert peak == pytest.approx(5 * plan.nodes[name].backup_depth + 54, abs=2)


def test_the_backup_root_takes_over_with_the_controller_dead(plan):
    tables = keep_time(CONTROLLER_DOWN, {"root_down": {"at": "1ms"}}, duration="2ms")
    assert violations(tables) == []
    assert roots_at_the_end(tables) == {plan.backup_root}
    deepest = max(node.backup_depth or 0 for node in plan.nodes.values())
    assert value(tables, "SELECT max(bound_ns) FROM clocks") <= 5 * deepest + 73 + 3


def test_a_bound_grows_while_no_plan_covers_the_failures_and_falls_once_one_does():
    plan = plan_clocks(topology_of(LEAF_SPINE))
    name = next(n for n in ("leaf4", "leaf3") if n not in (plan.root, plan.backup_root))
    node = plan.nodes[name]
    cuts = link_down(name, node.parent), link_down(name, node.backup_parent)
    tables = keep_time(
        {"controller_down": {"until": "6ms"}}, *cuts, topology=LEAF_SPINE, duration="12ms"
    )
    assert violations(tables) == []
    peak = value(tables, f"SELECT max(bound_ns) FROM clocks WHERE node = '{name}'")
    assert 5e6 * 200e-6 < peak < 10e6 * 200e-6
    assert max(bound for _, bound, _ in at_the_end(tables).values()) <= 5 * 5 + 18


@pytest.mark.parametrize("seed", range(2))
def test_the_bound_holds_through_random_concurrent_failures(seed):
    topology, draw = topology_of(FAT_TREE), random.Random(seed)

    def times():
        at_us = draw.randrange(6000)
        return {"at": f"{at_us}us", "until": f"{at_us + draw.randrange(50, 4000)}us"}

    faults = [link_down(p.node, p.peer, **times()) for p in draw.sample(topology.links, 12)]
    faults += [
        {"switch_down": {"switch": name, **times()}} for name in draw.sample(topology.switches, 3)
    ]
    faults += [{"root_down": times()}, {"controller_down": times()}]
    tables = keep_time(*faults, duration="18ms", seed=seed)
    assert violations(tables) == []
    assert len(roots_at_the_end(tables)) == 1
    assert {node: mode != "backup" for node, (_, _, mode) in at_the_end(tables).items()} == (
        dict.fromkeys(topology.ports, True)
    )


def test_an_isolated_backup_root_is_a_second_root_until_the_controller_deposes_it(plan):
    name = plan.backup_root
    ports = topology_of(FAT_TREE).ports[name].values()
    tables = keep_time(*(link_down(name, port.peer) for port in ports))
    assert violations(tables) == []
    assert value(tables, f"SELECT count(*) FROM clocks WHERE root = '{name}'") > 0
    assert findings(tables).count(("two_roots", name)) == 1
    assert roots_at_the_end(tables) == {plan.root}


def test_a_failure_rewrites_only_the_switches_that_change_and_parents_first(plan, monkeypatch):
    written = []
    write = SimulatedConnection.write

    async def note(self, updates):
        if any(len(u.entity.table_entry.action.action.params) == 11 for u in updates):
            written.append(self._switch.name)
        await write(self, updates)

    monkeypatch.setattr(SimulatedConnection, "write", note)
    name = max(topology_of(FAT_TREE).switches, key=lambda each: plan.nodes[each].depth)
    tables = keep_time(link_down(name, plan.nodes[name].parent))
    changed = query(tables, "SELECT node FROM clock_plans WHERE time_ns > 0 AND node NOT LIKE 'h%'")
    first, again = written[:20], written[20:]
    assert sorted(again) == sorted(node for (node,) in changed)
    assert 0 < len(again) < 20
    depths = dict(query(tables, "SELECT node, arg_max(depth, time_ns) FROM clock_plans GROUP BY 1"))
    assert all(depths[one] <= depths[other] for one, other in pairwise(again))
    assert all(plan.nodes[one].depth <= plan.nodes[other].depth for one, other in pairwise(first))


@pytest.mark.parametrize("how", [{"drift": "-2000ppm"}, {"jump": "1us"}])
def test_a_broken_clock_is_wrong_only_until_its_next_message_and_harms_no_other(plan, how):
    name = next(node.parent for node in plan.nodes.values() if node.depth == 3)
    tables = keep_time({"broken_clock": {"node": name, "at": "1ms", **how}}, duration="4ms")
    assert {node for node, _ in violations(tables)} == {name}
    assert max(time_ns for _, time_ns in violations(tables)) <= 1_000_000 + 2 * 90_000
    assert ("broken_clock", name) in findings(tables)
    assert query(tables, "SELECT place, reason FROM gaps") == [(name, "no_bound")]


def test_a_long_table_is_thinned_to_its_worst_rows(monkeypatch):
    fault = {"broken_clock": {"node": "h3", "at": "1ms", "jump": "1us"}}
    whole = keep_time(fault, topology=LEAF_SPINE)
    monkeypatch.setattr(clock_table, "_MAX_ROWS", 400)
    thinned = keep_time(fault, topology=LEAF_SPINE)
    assert len(thinned["clocks"]) <= 400 < len(whole["clocks"])
    worst = "SELECT node, max(bound_ns), max(abs(true_offset_ns) - bound_ns) FROM clocks GROUP BY 1"
    assert sorted(query(thinned, worst)) == sorted(query(whole, worst))


def test_a_mended_clock_is_taken_back():
    fault = {"broken_clock": {"node": "core4", "at": "1ms", "until": "6ms"}}
    tables = keep_time(fault, duration="30ms")
    assert findings(tables) == [("broken_clock", "core4"), ("clock_mended", "core4")]
    assert at_the_end(tables)["core4"][2] == "primary"
    assert all(time_ns < 1_200_000 for _, time_ns in violations(tables))


def test_a_root_whose_clock_breaks_is_replaced_and_evicted(plan):
    tables = keep_time({"broken_clock": {"node": plan.root, "at": "1ms", "drift": "5000ppm"}})
    assert violations(tables) == []
    assert roots_at_the_end(tables) == {plan.backup_root}
    assert {("two_roots", plan.root), ("broken_clock", plan.root)} <= {*findings(tables)}


def test_a_host_whose_clock_breaks_gives_no_bound():
    tables = keep_time({"broken_clock": {"node": "h3", "at": "1ms"}}, duration="2ms")
    assert "h3" not in at_the_end(tables)
    assert query(tables, "SELECT place, reason FROM gaps") == [("h3", "no_bound")]


def test_corrupted_messages_are_dropped_and_their_link_is_avoided(plan):
    name = plan.backup_root
    faults = [{"corrupt_sync": {"link": [plan.root, name], "rate": "60%"}}]
    faults += [{"corrupt_sync": {"link": ["edge1", "h1"], "rate": "50%"}}]
    tables = keep_time(*faults, duration="12ms")
    assert violations(tables) == []
    assert ("clock_link", f"{plan.root}->{name}") in findings(tables)
    assert value(tables, "SELECT sum(packets) FROM drops WHERE reason = 'malformed'") > 10
    assert at_the_end(tables)[name][2] == "primary"


@pytest.mark.parametrize(
    "topology", [FAT_TREE, {"star": {"hosts": 2, "rate": "1Gbps", "delay": "1us"}}]
)
def test_a_root_that_restarts_is_brought_back_into_step(topology):
    root = plan_clocks(topology_of(topology)).root
    fault = {"switch_down": {"switch": root, "at": "1ms", "until": "3ms", "restart": True}}
    tables = keep_time(fault, topology=topology, duration="25ms")
    assert violations(tables) == []
    assert at_the_end(tables).keys() == topology_of(topology).ports.keys()
    assert max(bound for _, bound, _ in at_the_end(tables).values()) < 60


def test_one_way_delays_and_loss_times_are_within_their_error_bars():
    tables = keep_time(
        {"blackhole": {"switch": "leaf2", "dst": "h4"}},
        topology=LEAF_SPINE,
        duration="2ms",
        features={"int": {}, "loss_radar": {}},
        traffic=[udp("h1", "h3", "100Mbps"), udp("h5", "h4", "100Mbps", start="40us")],
        oscillators={"drift": "0ppm"},
    )
    # Two links of 1 us, and on each a frame of 1,042 bytes with its tag and its INT headers.
    true_ns = 2 * 1000 + (2 * (1042 + 8 + 24) + 24 + 48) * 8 / 10
    delays = query(tables, "SELECT source, sink, delay_ns, error_ns FROM int_delays")
    assert {(source, sink) for source, sink, *_ in delays} == {("leaf1", "leaf2")}
    assert all(abs(delay - true_ns) <= error < 100 for *_, delay, error in delays)
    lost = query(
        tables,
        "SELECT t.time_ns - l.time_ns, time_error_ns FROM losses l JOIN true_losses t USING(ip_id)",
    )
    assert len(lost) == len(tables["true_losses"]) > 0
    last_hop_ns = 1000 + (1042 + 8 + 24 + 48) * 8 / 10
    assert all(abs(later - last_hop_ns) <= error < 200 for later, error in lost)


def test_the_api_gives_an_interval_that_holds_the_roots_time(tmp_path, plan):
    (tmp_path / "ask.py").write_text(
        """
import asyncio
import pyarrow as pa
from p4fabric.app import App

class Ask(App):
    tables = {"asked": pa.schema({"early": pa.int64(), "late": pa.int64(), "root": pa.string()})}

    async def collect(self, fabric):
        await fabric.pause_until(500_000)
        for early, late, root in await asyncio.gather(*map(fabric.time.now, fabric.switches)):
            fabric.recorder.add("asked", early=early, late=late, root=root)
"""
    )
    tables = keep_time(duration="1ms", apps=[str(tmp_path / "ask.py")])
    # All are asked at one instant, and the root's own interval is one tick wide.
    ((early, late),) = query(tables, "SELECT early, late FROM asked WHERE late - early = 1")
    holding = f"early <= {early} AND late >= {late} AND late - early < 100 AND root = '{plan.root}'"
    assert value(tables, f"SELECT count(*) FROM asked WHERE {holding}") == 20


@pytest.mark.parametrize("setting", [{"hop_error": "4ns"}, {"max_drift": "199ppm"}])
def test_a_bound_that_allows_for_less_than_the_oscillators_do_gets_a_note(setting):
    keys = {"topology": FAT_TREE, "duration": "1ms", "features": {"sundial": setting}}
    [note] = scenario_from(keys, "s").notes
    assert f"sundial.{next(iter(setting))}" in note
    assert "bounds may fail" in note


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"features": {"sundial": {"root": "h1"}}}, "sundial.root: h1 is a host"),
        ({"features": {"sundial": {"interval": "1s"}}}, "from 2 us to 200 ms"),
        ({"features": {"sundial": {"interval": "1ms", "timeout": "1ms"}}}, "longer than"),
        ({"features": {"sundial": {"max_drift": 200}}}, "write it like 100ppm"),
        ({"faults": [{"root_down": {}}]}, "need `features.sundial`"),
        ({"faults": [{"domain_down": {"domain": "pod9"}}]}, "unknown domain 'pod9'"),
        ({"faults": [{"broken_clock": {"node": "x"}}]}, "unknown node 'x'"),
    ],
)
def test_bad_settings_are_refused(keys, message):
    with pytest.raises(BadInputError, match=message):
        scenario_from({"topology": FAT_TREE, "duration": "1ms", **keys}, "s")

"""The verifier, against planted faults and against what the engine does with its packets."""

import asyncio
import json
import re
from dataclasses import replace
from itertools import pairwise

import pytest
from scapy.layers.inet import IP, UDP
from scapy.layers.l2 import Ether
from typer.testing import CliRunner

from p4fabric.pipeline import fabric_pipeline
from p4fabric.verify.big_switch import verify
from p4fabric.verify.changes import compare
from p4fabric.verify.snapshot import TABLES, Row
from p4fabric_engine.network.virtual_time import VirtualTimeLoop
from p4fabric_lab.cli.verify import app
from p4fabric_lab.errors import BadInputError
from p4fabric_lab.inputs.scenario import scenario_from
from p4fabric_lab.snapshots import open_source, simulated_snapshot, snapshot_text
from p4fabric_lab.targets.clock import Clock
from p4fabric_lab.targets.course import capture_links, program_fabric
from p4fabric_lab.targets.faults import Injector
from p4fabric_lab.targets.sim.fabric import SimulatedFabric
from support.radar_runs import leaf_spine

FABRIC = {
    "topology": {"fat_tree": {"k": 4, "rate": "10Gbps", "delay": "1us"}},
    "acl": [{"deny": {"src": "h1", "dst": "h2", "proto": "udp", "dst_port": 53}}],
}
LOOP = {"loop": {"switches": ["agg3", "core2"], "dst": "h16"}}
BLACK_HOLE = {"blackhole": {"switch": "core4", "dst": "h9"}}
LEAK = {"flipped_bit": {"switch": "edge1", "rule": 1, "field": "action"}}
PCAP_HEADER_BYTES = 24
SMALL = leaf_spine("10Gbps", leaves=2, spines=2)


def experiment(*faults, **more):
    return scenario_from(
        {**FABRIC, "duration": "1ms", "faults": list(faults), **more}, "verify"
    ).experiment


def snapshot(*faults, **more):
    return simulated_snapshot(experiment(*faults, **more))


def places(verdict):
    return {(each.kind, each.place) for each in verdict.violations}


def with_rows(held, switch, table, change):
    tables = {**held.switches[switch], table: change(list(held.switches[switch][table]))}
    return replace(held, switches={**held.switches, switch: tables})


@pytest.fixture(scope="module")
def sound():
    return snapshot()


def links_crossed(planted, packet, folder):
    fabric = SimulatedFabric(planted)
    frame = Ether(src="02:00:00:00:00:01", dst="02:00:00:00:00:02")
    frame /= IP(src=packet.src_ip, dst=packet.dst_ip) / UDP(
        sport=packet.src_port, dport=packet.dst_port
    )

    async def send():
        await program_fabric(planted, fabric, has_cables=False)
        clock, network = Clock(fabric.network), fabric.network
        Injector(planted.faults, fabric, clock)
        capture_links(fabric, clock, folder)
        uplink = planted.topology.uplink(packet.path[0])
        switch = fabric.switches[uplink.peer]
        switch.receive(network.world, uplink.peer_number, bytes(frame), network.now_ps)
        await clock.sleep_until(500_000)
        network.flush_captures()

    with asyncio.Runner(loop_factory=lambda: VirtualTimeLoop(fabric.network)) as runner:
        runner.run(send())
    used = (file for file in folder.iterdir() if file.stat().st_size > PCAP_HEADER_BYTES)
    return {tuple(file.stem.split("_to_")) for file in used}


def test_a_sound_fabric_is_proved(sound):
    assert verify(sound).count == 0


@pytest.mark.parametrize(
    ("fault", "kind", "nodes"),
    [
        (LOOP, "loop", {"agg3", "core2"}),
        (BLACK_HOLE, "blackhole", {"core4"}),
        (LEAK, "acl_leak", {"edge1", "h2"}),
    ],
)
def test_a_planted_fault_is_found_with_a_packet_that_meets_it(fault, kind, nodes, tmp_path):
    [found] = verify(snapshot(fault)).violations
    assert (found.kind, set(found.place.split("->"))) == (kind, nodes)
    path = (*found.packet.path[1:], *(["h2"] if kind == "acl_leak" else []))
    assert found.packet.is_certain
    crossed = links_crossed(experiment(fault), found.packet, tmp_path)
    assert crossed == set(pairwise(path))


def test_a_rule_that_denies_too_much_is_found_where_packets_meet_it():
    flipped = {"switch": "core1", "rule": 1, "field": "dst_port", "bit": 0}
    [found] = verify(snapshot({"flipped_bit": flipped})).violations
    assert (found.kind, found.place, found.packet.dst_port) == ("acl_block", "core1", 52)
    # h1 and h2 share a switch, so only a forged packet gets that far.
    assert found.packet.path[0] not in ("h1", "h2", "h3", "h4")


def test_a_leak_that_another_switch_stops_is_none():
    assert verify(snapshot({"flipped_bit": LEAK["flipped_bit"] | {"switch": "agg1"}})).count == 0


def test_one_missing_bucket_is_a_black_hole(sound):
    broken = with_rows(sound, "agg5", "routing.buckets", lambda rows: rows[1:])
    assert places(verify(broken)) == {("blackhole", "agg5")}


def test_a_wrong_mac_is_a_misdelivery(sound):
    def spoil(rows):
        return [replace(r, params={**r.params, "mac": 1}) if "mac" in r.params else r for r in rows]

    found = places(verify(with_rows(sound, "edge2", "routing.routes", spoil)))
    assert found == {("misdelivery", "edge2->h3"), ("misdelivery", "edge2->h4")}


def test_a_default_route_that_traps_only_strangers_is_a_loop_too(sound):
    for switch, peer in (("edge1", "agg1"), ("agg1", "edge1")):
        [port] = (n for n, port in sound.topology.ports[switch].items() if port.peer == peer)
        default = Row("to_switch", {"port": port})
        sound = with_rows(sound, switch, "routing.routes", lambda rows, new=default: [*rows, new])
    [found] = verify(sound).violations
    assert found.kind == "loop"
    assert found.packet.dst_ip not in {str(host.ip) for host in sound.topology.hosts}


def test_a_switch_that_was_not_read_is_no_proof_unless_routes_avoid_it(sound):
    others = {name: tables for name, tables in sound.switches.items() if name != "core1"}
    assert places(verify(replace(sound, switches=others))) == {("unread", "core1")}
    avoided = snapshot({"switch_down": {"switch": "core1"}})
    assert "core1" not in avoided.switches
    assert verify(avoided).count == 0


@pytest.mark.parametrize("kind", ["scatter", "conga"])
def test_a_balancer_leaves_the_path_open(kind):
    held = snapshot(
        {"blackhole": {"switch": "spine2", "dst": "h4"}},
        topology={
            "leaf_spine": {
                **{"leaves": 2, "spines": 2, "hosts_per_leaf": 2},
                **{"rate": "10Gbps", "delay": "1us"},
            }
        },
        transport="dctcp",
        features={"load_balancer": {"kind": kind}},
    )
    [found] = verify(held).violations
    assert (found.place, found.packet.is_certain) == ("spine2", False)


PRESTO = {"transport": "cubic", "features": {"load_balancer": "presto"}}


@pytest.fixture(scope="module")
def presto():
    return snapshot(**PRESTO)


def leading_to(held, switch, peer, chosen):
    """With those of a switch's labels that `chosen` picks by tree and leaf sent to `peer`."""
    [port] = (n for n, port in held.topology.ports[switch].items() if port.peer == peer)

    def change(rows):
        return [
            replace(row, params={**row.params, "port": port})
            if row.match and chosen(*divmod(row.match["label"][0], 2**16))
            else row
            for row in rows
        ]

    return with_rows(held, switch, "presto.labels", change)


def test_presto_is_proved_before_and_after_a_failure_which_changes_no_fate(presto):
    after = snapshot({"link_down": {"link": ["agg1", "core1"]}}, **PRESTO)
    assert verify(presto).count == verify(after).count == 0
    changes = compare(presto, after)
    assert changes.fates == []
    assert {each.after for each in changes.reroutings if each.switch == "agg1"} == {("core2",)}


def test_a_label_that_leads_back_is_a_loop_though_the_routes_are_sound(presto):
    broken = leading_to(presto, "core1", "agg1", lambda _, leaf: leaf == 7)
    [found] = verify(broken).violations
    assert (found.kind, set(found.place.split("->"))) == ("loop", {"agg1", "core1"})
    hosts = {str(host.ip): host.name for host in presto.topology.hosts}
    assert hosts[found.packet.dst_ip] in ("h15", "h16")
    [fate] = compare(presto, broken).fates
    assert (fate.hosts, fate.before, fate.after) == (("h15", "h16"), "always", "sometimes")


def test_a_broken_tree_that_no_leaf_gives_a_turn_is_no_fault():
    avoided = snapshot({"link_down": {"link": ["agg7", "core1"]}}, **PRESTO)
    assert verify(leading_to(avoided, "core1", "agg1", lambda _, leaf: leaf == 7)).count == 0


def test_a_black_hole_on_one_of_prestos_trees_is_found():
    assert places(verify(snapshot(BLACK_HOLE, **PRESTO))) == {("blackhole", "core4")}


def test_every_table_that_is_modelled_is_the_programs():
    """One that was renamed would be passed over, as those that a Tofino profile lacks are."""
    assert len({fabric_pipeline().id_of("tables", name) for name in TABLES}) == len(TABLES)


@pytest.mark.parametrize(
    "features",
    [
        {"blink": {}, "netbouncer": {}},
        {"load_balancer": {"kind": "conga"}},
        {"load_balancer": {"kind": "detail"}},
        {"loss_radar": {"host_meters": True}},
    ],
)
def test_a_feature_that_chooses_ports_neither_makes_a_fault_nor_hides_one(features, tmp_path):
    held = snapshot(topology=SMALL, transport="dctcp", features=features)
    assert verify(held).count == 0
    broken = with_rows(held, "spine2", "routing.routes", lambda rows: [])
    assert places(verify(broken)) == {("blackhole", "spine2")}
    (file := tmp_path / "tables").write_bytes(snapshot_text(held))
    assert open_source(str(file), ())() == held


def test_a_guard_that_drops_the_fabrics_own_packets_is_found():
    held = snapshot(topology=SMALL, features={"int": {}, "loss_radar": {}})

    def guarded(switch, peer, tagged):
        [port] = (n for n, port in held.topology.ports[switch].items() if port.peer == peer)
        row = Row("refuse_header", match={"port": (port, 511), "tagged": (tagged, 1)})
        tables = {**held.switches[switch], "foreign_tags": [row]}
        return replace(held, switches={**held.switches, switch: tables})

    assert places(verify(guarded("spine1", "leaf2", 1))) == {("refusal", "leaf2->spine1")}
    assert places(verify(guarded("leaf1", "h1", 0))) == {("refusal", "h1->leaf1")}
    wary = with_rows(held, "leaf1", "int_guard.trusted", lambda rows: [])
    assert places(verify(wary)) == {("refusal", "spine1->leaf1"), ("refusal", "spine2->leaf1")}
    assert [fate.before for fate in compare(held, wary).fates] == ["always"]


def test_a_failed_link_moves_next_hops_and_no_packets_fate(sound):
    changes = compare(sound, snapshot({"link_down": {"link": ["edge1", "agg1"]}}))
    assert changes.fates == []
    [moved] = (each for each in changes.reroutings if each.switch == "edge1")
    assert (moved.before, moved.after) == (("agg1", "agg2"), ("agg2",))
    assert moved.hosts == tuple(f"h{number}" for number in range(3, 17))


def test_a_black_hole_on_one_path_makes_delivery_a_matter_of_luck(sound):
    [fate] = compare(sound, snapshot(BLACK_HOLE)).fates
    assert (fate.hosts, fate.before, fate.after) == (("h9",), "always", "sometimes")


def test_a_saved_snapshot_is_the_same_when_read_again(sound, tmp_path):
    (file := tmp_path / "tables.json").write_bytes(snapshot_text(sound))
    assert open_source(str(file), ())() == sound
    file.write_text(json.dumps(dict(reversed(json.loads(file.read_text()).items())), indent=1))
    assert open_source(str(file), ())() == sound
    file.write_bytes(snapshot_text(sound)[:500])
    with pytest.raises(BadInputError, match=r"tables\.json.*not a snapshot"):
        open_source(str(file), ())


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"core1":{', '"core9":{', "switches: the topology has no switch 'core9'"),
        ('"acl.rules"', '"acl.rule"', "'acl.rule' is not among acl.rules"),
        ('"action":"deny"', '"action":"drop"', "acl.rules.0: action: 'drop' is not among"),
        ('"match":{"dst"', '"match":{"dest"', "match: 'dest' is not among dst"),
        ('"match"', '"mtach"', "mtach"),
        ('"params":{"port"', '"params":{"prot"', "params: 'prot' is not among port"),
        ('"mask":', '"mask":9999999', "mask does not fit in 16 bits"),
        ('"dst_port":53', '"dst_port":-1', "acl.0: dst_port does not fit"),
        ('"peer":"edge1"', '"peer":"edge0"', "a link ends at 'edge0'"),
        ('"ip":"10.0.1.2"', '"ip":"10.0.1.1"', "10.0.1.1 is there twice"),
    ],
)
def test_a_snapshot_that_was_edited_wrongly_is_refused(sound, tmp_path, old, new, message):
    (file := tmp_path / "tables.json").write_text(
        snapshot_text(sound).decode().replace(old, new, 1)
    )
    with pytest.raises(BadInputError, match=re.escape(message)):
        open_source(str(file), ())


def test_the_command_compares_with_a_snapshot_and_never_saves_over_other_files(tmp_path):
    (scenario := tmp_path / "s.yaml").write_text(json.dumps(FABRIC))
    saved, run = str(tmp_path / "before.json"), CliRunner().invoke
    assert run(app, ["verify", str(scenario), "--save", saved]).exit_code == 0
    faulty = ["--set", f"faults=[{json.dumps(BLACK_HOLE)}]", "--before", saved]
    after = run(app, ["verify", str(scenario), *faulty, "--format", "json"])
    answer = json.loads(after.stdout)
    assert (after.exit_code, answer["proved"], answer["fates"][0]["hosts"]) == (1, False, ["h9"])
    refused = run(app, ["verify", saved, "--save", str(scenario)])
    assert "is not a snapshot" in str(refused.exception)
    assert json.loads(scenario.read_text()) == FABRIC

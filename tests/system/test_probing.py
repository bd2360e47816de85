"""NetBouncer and SIMON, from a scenario to its tables."""

import json
from dataclasses import replace

import pytest

from p4fabric.verify.big_switch import verify
from p4fabric.verify.snapshot import Row
from p4fabric_lab.errors import BadInputError
from p4fabric_lab.inputs.scenario import scenario_from
from p4fabric_lab.results.database import Database
from p4fabric_lab.results.queue_errors import queue_errors
from p4fabric_lab.serve.config import load_config
from p4fabric_lab.snapshots import simulated_snapshot
from support.radar_runs import PACKET, findings, leaf_spine, rows, simulate, udp

FAT_TREE = {"fat_tree": {"k": 4, "rate": "10Gbps", "delay": "1us"}}
BOUNCER = {"netbouncer": {"probes": 200, "epoch": "2ms"}}
# h1's port gets 11 Gb/s for 4 ms, and then just what it can send: 500 KB stay there.
STANDING = [
    udp("h3", "h1", "5Gbps"),
    udp("h5", "h1", "5Gbps"),
    udp("h2", "h1", "1Gbps", stop="4ms"),
]


def lossy(*link, rate=0.05, **more):
    return {"random_drop": {"link": link, "rate": rate, **more}}


def bounced(*faults, **more):
    keys = {"topology": FAT_TREE, "duration": "4ms", "features": BOUNCER, **more}
    return simulate(**keys, faults=faults)


def test_a_link_that_loses_in_one_direction_is_one_finding_among_traffic():
    traffic = [{"poisson": {"sizes": "web_search", "load": 0.2}}]
    tables = bounced(lossy("core2", "agg3", one_way=True), traffic=traffic)
    assert findings(tables) == [("faulty_link", "agg3->core2")]
    faulty = Database(tables).rows("SELECT sent, loss FROM link_probes WHERE faulty")
    assert faulty == [{"sent": 800, "loss": pytest.approx(0.05, abs=0.025)}] * 2


def test_a_dead_host_link_is_found_though_it_has_no_heartbeats():
    tables = bounced({"link_down": {"link": ["h7", "edge4"]}})
    assert findings(tables) == [("faulty_link", "h7->edge4")]


def test_a_switch_whose_links_all_lose_is_one_finding():
    tables = bounced(*(lossy("agg1", peer) for peer in ("edge1", "edge2", "core1", "core2")))
    assert findings(tables) == [("faulty_switch", "agg1")]


def test_a_black_hole_for_one_host_blames_no_link():
    tables = bounced({"blackhole": {"switch": "core1", "dst": "h5"}})
    assert findings(tables) == [("dead_path", "h5")]


def test_probes_that_wait_for_longer_than_an_epoch_are_not_lost():
    traffic = [udp(f"h{n}", "h1", "10Gbps", stop="3ms") for n in (2, 3, 5)]
    tables = bounced(traffic=traffic, duration="6ms")
    assert findings(tables) == []
    assert tables["link_probes"]["sent"] == tables["link_probes"]["returned"]


@pytest.mark.parametrize("limit", [{"buffer": "500KB"}, {"queue_limit": "100KB"}])
def test_a_queue_that_overflows_is_not_a_faulty_link_and_hides_none(limit):
    traffic = [udp(f"h{n}", "h1", "7Gbps") for n in (2, 3)]
    tables = bounced(lossy("agg5", "core1"), traffic=traffic, **limit)
    assert findings(tables) == [("congested_link", "h1->edge1"), ("faulty_link", "agg5->core1")]


def test_probes_that_the_acl_denies_leave_a_gap_and_no_finding():
    tables = bounced(acl=[{"deny": {"dst": "h1"}}])
    assert findings(tables) == []
    assert rows(tables["gaps"], "place", "reason") == {("h1->edge1", "denied"): 1}


def test_the_radars_and_int_see_traffic_as_if_there_were_no_probes():
    features = {**BOUNCER, "simon": {}, "loss_radar": {}, "flow_radar": {}, "int": {}}
    traffic = [udp("h1", "h3", "1Gbps")] * 4
    tables = bounced(
        lossy("leaf1", "spine1"), topology=leaf_spine(), features=features, traffic=traffic
    )
    assert len(tables["losses"]) > 0
    assert rows(tables["losses"], *PACKET) == rows(tables["true_losses"], *PACKET)
    assert set(tables["flow_counts"]["dst_port"].to_pylist()) == {5001}
    assert ("faulty_link", "leaf1->spine1") in findings(tables)


def test_threads_do_not_change_what_probes_find():
    keys = {"features": {**BOUNCER, "simon": {}}, "traffic": STANDING, "duration": "2ms"}
    one, two = (bounced(lossy("agg3", "core2"), **keys, threads=n) for n in (1, 2))
    assert [one[name] == two[name] for name in ("link_probes", "queue_estimates")] == [True] * 2


def estimated(**more):
    keys = {"duration": "8ms", "features": {"simon": {}}, "traffic": STANDING, **more}
    return simulate(**{"topology": FAT_TREE, **keys})


def test_a_standing_queue_is_placed_and_measured_on_clocks_that_start_far_apart():
    tables = estimated(
        record=["queues"], traffic=[udp("h2", "h1", "10Gbps"), udp("h9", "h1", "1Gbps", stop="4ms")]
    )
    assert findings(tables) == [("standing_queue", "edge1->h1")]
    database = Database(tables)
    late = database.rows("FROM queue_estimates WHERE time_ns >= 5e6 AND bytes > 2000")
    assert [(row["peer"], row["bytes"]) for row in late] == [("h1", pytest.approx(5e5, 0.02))] * 3
    assert queue_errors(database)["error_bytes"] < 2000


def test_after_a_failure_probes_are_followed_along_their_new_paths():
    traffic = [udp(f"h{n}", f"h{n + 4}", "5.5Gbps") for n in (1, 2)]
    faults = [{"link_down": {"link": ["edge1", "agg1"], "at": "1ms"}}]
    tables = estimated(traffic=traffic, faults=faults, record=["queues"])
    assert set(rows(tables["gaps"], "table_name", "reason")) == {("queue_estimates", "rerouted")}
    database = Database(tables)
    last = "FROM queue_estimates WHERE time_ns = 7e6 AND node = 'edge1'"
    assert database.row(f"{last} AND peer = 'agg1'")["bytes"] is None
    errors = queue_errors(database, "time_ns >= 4e6")
    assert errors["busy_error_bytes"] < 0.05 * errors["busy_zeros_error_bytes"]


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"features": {"simon": {}, "sundial": False}}, "cannot be off"),
        ({"features": {"simon": {}, "load_balancer": "flowlet"}}, "path from its hash"),
        ({"features": {"simon": {}, "scheduler": {}}}, "wait behind all of it"),
        ({"features": {"simon": {}}, "pfc": True}, "this pauses ports"),
        ({"features": {"simon": {"interval": "10us"}}}, "`interval` at least 10.24 us"),
        ({"features": {"netbouncer": {"epoch": "1ms"}}}, "`epoch` at least 1.344 ms"),
        ({"features": {"netbouncer": {"threshold": 0}}}, "threshold"),
    ],
)
def test_what_cannot_work_is_refused(keys, cause):
    with pytest.raises(BadInputError, match=cause):
        scenario_from({"topology": FAT_TREE, "duration": "1ms", **keys}, "s")


def test_a_daemon_says_that_it_has_no_agents(tmp_path):
    def load(feature):
        keys = {"topology": {"star": {"hosts": 2, "rate": "1Gbps", "delay": "1us"}}}
        keys |= {"switches": {"s1": "127.0.0.1:9559"}, "features": {feature: {}}}
        (tmp_path / "c.yaml").write_text(json.dumps(keys))
        return load_config(tmp_path / "c.yaml")

    assert "agents of your own" in load("netbouncer").notes[-1]
    with pytest.raises(BadInputError, match="no agents"):
        load("simon")


@pytest.fixture(scope="module")
def bouncing():
    keys = {"topology": leaf_spine(spines=1), "duration": "1ms", "features": BOUNCER}
    keys["acl"] = [{"deny": {"dst": "h1", "proto": "udp"}}]
    return simulated_snapshot(scenario_from(keys, "s").experiment)


def changed(snapshot, table, **by_switch):
    switches = {n: {**snapshot.switches[n], table: each} for n, each in by_switch.items()}
    return replace(snapshot, switches={**snapshot.switches, **switches})


def test_a_fabric_that_bounces_is_still_one_big_switch(bouncing):
    assert verify(bouncing).count == 0


def test_verify_follows_what_a_switch_bounces(bouncing):
    """No leaf lets a host forge the spine's address, so only a bounce meets this black hole."""
    spine = bouncing.switches["spine1"]["bounce.mode"][0].params["address"]
    from_spine = {"src": (spine, 2**32 - 1)}
    rules = [Row("deny", match=from_spine, rank=9), *bouncing.switches["leaf1"]["acl.rules"]]
    held = changed(bouncing, "acl.rules", leaf1=rules, leaf2=rules, leaf3=rules)
    held = changed(held, "faults.destinations", spine1=[Row("swallow", match=from_spine)])
    (hole,) = (each for each in verify(held).violations if each.kind == "blackhole")
    assert (hole.place, hole.packet.path, hole.packet.dst_port) == ("spine1", ("spine1",), 4799)


def test_verify_finds_a_switch_that_takes_a_hosts_tunnels_for_its_own(bouncing):
    mode = Row("on", {"address": int(bouncing.topology.host_by_name["h3"].ip)}, rank=-1)
    (hole,) = verify(changed(bouncing, "bounce.mode", spine1=[mode])).violations
    assert (hole.kind, hole.place, hole.packet.proto) == ("blackhole", "spine1", 4)

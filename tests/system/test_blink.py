"""Blink on `sim`, against the simulator's losses, and under `verify`."""

from collections import Counter
from dataclasses import replace

import pytest

from p4fabric.features.blink import BlinkSettings
from p4fabric.verify.big_switch import verify
from p4fabric_lab.errors import BadInputError
from p4fabric_lab.inputs.scenario import scenario_from
from p4fabric_lab.snapshots import simulated_snapshot
from support.radar_runs import findings, leaf_spine, simulate

# The hosts' time-out is 1 ms, so a second wave comes a little over 3 ms after a fault.
BASE = {
    "topology": leaf_spine("1Gbps", leaves=2, spines=3),
    "transport": "cubic",
    "features": {"blink": {}},
    "traffic": [{"flow": {"src": "h1", "dst": "h3", "size": "100KB"}}] * 30,
    "duration": "80ms",
    "end_early": True,
}


def hole(switch, dst="h3", **more):
    return {"blackhole": {"switch": switch, "dst": dst, "at": "3ms", **more}}


def run(*faults, **more):
    return simulate(**{**BASE, "faults": list(faults), **more})


def unfinished(tables):
    return tables["flows"]["fct_ns"].null_count


def events(tables):
    return [(row["event"], row["next_hop"]) for row in tables["reroutes"].to_pylist()]


def test_flows_that_a_black_hole_would_stop_finish_on_both_backups():
    assert unfinished(run(hole("spine2"), features={})) > 0
    tables = run(hole("spine2"))
    assert unfinished(tables) == 0
    assert findings(tables) == [("reroute", "leaf1->spine2")]
    assert sorted(events(tables)[1:]) == [("backup_works", "spine1"), ("backup_works", "spine3")]
    assert max(tables["true_losses"]["time_ns"].to_pylist()) < 8_000_000


def test_it_reroutes_while_the_controller_is_down():
    assert unfinished(run(hole("spine2"), {"controller_down": {"at": "1ms"}})) == 0


def test_it_works_beside_features_that_add_headers():
    features = {"blink": {}, "int": {}, "loss_radar": {}}
    assert unfinished(run(hole("spine2"), features=features)) == 0


def test_a_dead_backup_is_given_up_too():
    tables = run(hole("spine1"), hole("spine2"))
    assert unfinished(tables) == 0
    assert {hop for event, hop in events(tables) if event == "backup_works"} == {"spine3"}


def test_a_fault_that_no_path_avoids_is_reported_as_that_and_leaves_no_trace():
    tables = run(hole("leaf2", until="15ms"))
    assert [kind for kind, _ in findings(tables)] == ["no_backup", "reroute", "reroute"]
    assert (events(tables)[-1], unfinished(tables)) == (("return", None), 0)


def test_a_link_that_routing_has_left_is_no_backup():
    tables = run({"link_down": {"link": ["spine3", "leaf2"]}}, hole("spine1", at="8ms"))
    assert unfinished(tables) == 0
    assert events(tables) == [("reroute", "spine1"), ("backup_works", "spine2")]


def test_traffic_returns_after_the_hold():
    tables = run(hole("spine2", until="9ms"), features={"blink": {"hold": "10ms"}})
    first, *_, last = tables["reroutes"].to_pylist()
    assert (first["event"], last["event"]) == ("reroute", "return")
    assert last["time_ns"] - first["time_ns"] == pytest.approx(10e6, abs=0.5e6)  # a bin is 0.4 ms


def test_random_loss_moves_nothing():
    noise = [{"random_drop": {"link": ["leaf1", f"spine{n}"], "rate": 0.03}} for n in (1, 2, 3)]
    tables = run(*noise)
    assert len(tables["true_losses"]) > 100
    assert events(tables) == []


INCAST = {
    "topology": {
        "leaf_spine": {
            **{"leaves": 4, "spines": 3, "hosts_per_leaf": 32},
            **{"rate": "10Gbps", "delay": "5us"},
        }
    },
    "traffic": [{"incast": {"senders": 90, "size": "300KB", "dst": "h33"}}],
    "buffer": "300KB",
    "duration": "200ms",
}


def test_a_next_hop_whose_flows_an_incast_starves_is_taken_back_and_not_blamed():
    tables = run(**INCAST)
    assert {kind for kind, _ in findings(tables)} == {"stalled_flows"}
    counts = Counter(event for event, _ in events(tables))
    assert counts["acquitted"] == counts["reroute"] + counts["backup_failed"] > 0


def test_an_acquitted_next_hop_carries_traffic_again_and_is_given_up_when_it_does_fail():
    """Were it still avoided, the black hole would swallow nothing."""
    sound = run(**INCAST)["reroutes"].to_pylist()
    switch, spine = next((row["switch"], row["next_hop"]) for row in sound)
    tables = run(hole(spine, dst="h33", at="8ms"), **INCAST)
    blamed = {place for kind, place in findings(tables) if kind != "stalled_flows"}
    assert f"{switch}->{spine}" in blamed
    assert {place.split("->")[1] for place in blamed} == {spine}


def test_lost_acks_blame_no_next_hop():
    tables = run(hole("leaf1", dst="h1", until="15ms"))
    assert findings(tables) == [("stalled_flows", "leaf1")]


def test_a_loop_that_defeats_every_backup_is_one_finding_for_each_next_hop():
    tables = run(
        {"loop": {"switches": ["agg1", "core1"], "dst": "h16", "at": "3ms"}},
        topology={"fat_tree": {"k": 4, "rate": "1Gbps", "delay": "1us"}},
        traffic=[{"flow": {"src": "h1", "dst": "h16", "size": "100KB"}}] * 40,
    )
    assert len(findings(tables)) == len(set(findings(tables)))
    assert (("reroute", "edge1->agg1") in findings(tables), unfinished(tables)) == (True, 0)


def test_only_the_listed_destinations_are_watched():
    assert events(run(hole("spine2"), features={"blink": {"destinations": ["h4"]}})) == []


@pytest.mark.parametrize(("k", "first"), [(4, "h3"), (10, "edge2")])
def test_prefixes_are_hosts_where_those_fit(k, first):
    """At k=10 an edge switch has five next hops to each of 245 hosts, on 49 switches."""
    keys = {"topology": {"fat_tree": {"k": k, "rate": "1Gbps", "delay": "1us"}}, "duration": "1ms"}
    topology = scenario_from(keys, "test").experiment.topology
    assert BlinkSettings().watched(topology)["edge1"][0].name == first


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"transport": "dcqcn"}, "features.blink needs reliable flows to be TCP"),
        ({"features": {"blink": {}, "load_balancer": "flowlet"}}, "keep to one path"),
        ({"features": {"blink": {"destinations": ["leaf1"]}}}, "destinations.0: leaf1 is a switch"),
        ({"topology": leaf_spine(spines=1)}, "no switch has a second equal-cost next hop"),
        ({"topology": leaf_spine(spines=33)}, "33 next hops"),
        ({"topology": leaf_spine(leaves=18, spines=32)}, "over 512 pairs"),
    ],
)
def test_what_cannot_work_is_refused(change, cause):
    with pytest.raises(BadInputError, match=cause):
        scenario_from({**BASE, **change}, "test")


def test_verify_follows_the_backups():
    sound = simulated_snapshot(scenario_from(BASE, "test").experiment)
    assert verify(sound).count == 0
    tables = sound.switches["leaf1"]
    to_h1 = [
        replace(row, params={**row.params, "port": 1}) if row.params else row
        for row in tables["blink.backups"]
    ]
    switches = {**sound.switches, "leaf1": {**tables, "blink.backups": to_h1}}
    (violation,) = verify(replace(sound, switches=switches)).violations
    assert (violation.kind, violation.place) == ("misdelivery", "leaf1->h1")

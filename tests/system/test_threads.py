"""A simulation gives the same tables on any number of threads."""

import pytest

from p4fabric_lab.inputs.scenario import scenario_from
from p4fabric_lab.progress import Phases
from p4fabric_lab.targets import load_target
from p4fabric_lab.targets.sim.fabric import SimulatedFabric
from p4fabric_lab.targets.sim.sharding import divide

FAT_TREE = {"fat_tree": {"k": 4, "rate": "10Gbps", "delay": "1us"}}
BUSY = {
    "topology": FAT_TREE,
    "duration": "2ms",
    "buffer": "300KB",
    "traffic": [
        {"poisson": {"sizes": "hadoop", "load": 0.5}},
        {"incast": {"senders": 12, "size": "100KB"}},
    ],
}
SCENARIOS = {
    "losses": {
        "transport": "dctcp",
        "features": {"loss_radar": {}, "flow_radar": {}, "int": {}},
        "faults": [
            {"random_drop": {"link": ["agg1", "core2"], "rate": 0.02}},
            {"link_down": {"link": ["agg7", "core1"], "at": "1ms"}},
        ],
    },
    "clocks": {"features": {"sundial": {}}, "faults": [{"root_down": {"at": "1ms"}}]},
    "pauses": {"transport": "dcqcn", "pfc": True},
    "flows": {
        "transport": "reno",
        "pfc": True,
        "features": {"load_balancer": "detail"},
        "traffic": [
            *BUSY["traffic"],
            {"request_response": {"per_second": 9000, "size": "32KB", "priority": "high"}},
        ],
    },
}


def tables(keys, threads):
    experiment = scenario_from({**BUSY, **keys, "threads": threads}, "threads").experiment
    with Phases() as phases:
        return load_target("sim").run(experiment, phases).tables


@pytest.mark.parametrize("name", SCENARIOS)
def test_three_threads_give_the_tables_of_one(name):
    alone, shared = tables(SCENARIOS[name], 1), tables(SCENARIOS[name], 3)
    assert alone[name].num_rows > 0
    assert alone.keys() == shared.keys()
    assert [table for table in alone if not alone[table].equals(shared[table])] == []


def test_two_threads_take_two_pods_and_two_cores_each():
    topology = scenario_from(BUSY, "threads").experiment.topology
    first, second = map(set, divide(topology, 2))
    assert first >= {*topology.domains["pod1"], *topology.domains["pod2"], "h1", "h8"}
    assert len(first) == len(second) == 8 + 10


def test_a_shard_that_only_sends_gets_its_memory_back():
    fabric = SimulatedFabric(scenario_from({**BUSY, "threads": 2}, "threads").experiment)
    network, [near, far] = fabric.network, fabric.network.worlds
    near.header_packets.in_use, far.header_packets.in_use = 100, -100
    network.run_for(10**6)
    assert (near.header_packets.in_use, far.header_packets.in_use) == (0, 0)

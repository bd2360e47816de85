"""The controller is given one topology, and the switches are cabled as another."""

import asyncio
import json
from dataclasses import replace

import pytest

from p4fabric.apps.discovery import Discovery
from p4fabric.controller import Controller
from p4fabric_engine.network.virtual_time import VirtualTimeLoop
from p4fabric_lab.inputs.scenario import load_scenario
from p4fabric_lab.targets.sim.fabric import SimulatedFabric
from support.radar_runs import leaf_spine


@pytest.fixture
def experiment(tmp_path):
    path = tmp_path / "scenario.yaml"
    path.write_text(json.dumps({"topology": leaf_spine(leaves=2), "duration": "1ms"}))
    return load_scenario(str(path)).experiment


def discover(experiment, swapped=(), dead=None):
    """`swapped` names two of leaf1's neighbours, whose cables have changed places there."""
    topology = experiment.topology
    at_leaf = {port.peer: port for port in topology.ports["leaf1"].values()}
    moved = {
        at_leaf[one]: replace(at_leaf[one], number=at_leaf[other].number)
        for one, other in zip(swapped, reversed(swapped), strict=True)
    }
    links = tuple(moved.get(link) or moved.get(link.reverse(), link) for link in topology.links)
    fabric = SimulatedFabric(replace(experiment, topology=replace(topology, links=links)))
    if dead:
        fabric.link_at(at_leaf[dead]).loss_probability = 1
    discovery = Discovery()

    async def program():
        controller = Controller(topology, fabric.connect(), [discovery])
        await controller.program()
        return controller.tables()["findings"].to_pylist()

    with asyncio.Runner(loop_factory=lambda: VirtualTimeLoop(fabric.network)) as runner:
        findings = runner.run(program())
    return discovery.seen, {row["place"]: row["detail"] for row in findings}


def test_right_cabling_is_confirmed_from_both_ends_of_every_link(experiment):
    seen, findings = discover(experiment)
    assert findings == {}
    assert len(seen) == 2 * 4
    assert all(seen[other] == one for one, other in seen.items())


def test_swapped_uplinks_are_named_with_where_they_lead(experiment):
    _, findings = discover(experiment, swapped=("spine1", "spine2"))
    assert set(findings) == {"leaf1->spine1", "leaf1->spine2", "spine1->leaf1", "spine2->leaf1"}
    assert findings["leaf1->spine1"] == (
        "port 3 of leaf1 should lead to port 1 of spine1, and leads to port 1 of spine2"
    )


def test_a_switch_on_a_host_s_port_is_found(experiment):
    _, findings = discover(experiment, swapped=("h1", "spine1"))
    assert set(findings) == {"leaf1->h1", "leaf1->spine1", "spine1->leaf1"}


def test_a_link_that_is_dead_one_way_is_found(experiment):
    _, findings = discover(experiment, dead="spine2")
    assert list(findings) == ["leaf1->spine2"]
    assert findings["leaf1->spine2"].endswith("leads to no switch that answers")

"""Presto's trees, backups and schedules."""

from collections import Counter

import pytest

from p4fabric.balancing.spanning_trees import backups, check_size, schedule, spanning_trees
from p4fabric.paths import leaf_prefixes, switch_graph
from p4fabric_lab.inputs.scenario import scenario_from


def fabric(kind, **shape):
    keys = {"topology": {kind: {**shape, "rate": "10Gbps", "delay": "1us"}}, "duration": "1ms"}
    topology = scenario_from(keys, "test").experiment.topology
    return switch_graph(topology), list(leaf_prefixes(topology))


def clos(spines=4, leaves=4):
    return fabric("leaf_spine", leaves=leaves, spines=spines, hosts_per_leaf=1)


def test_a_clos_has_a_tree_for_each_spine_and_they_share_no_link():
    graph, leaves = clos()
    trees = spanning_trees(graph, leaves)
    assert [tree.root for tree in trees] == ["spine1", "spine2", "spine3", "spine4"]
    uses = Counter(port for tree in trees for port in tree.ports)
    assert uses == Counter(port for ports in graph.values() for port in ports)


def test_a_fat_trees_links_are_covered_equally_in_each_tier():
    graph, leaves = fabric("fat_tree", k=6)
    trees = spanning_trees(graph, leaves)
    uses = Counter(port for tree in trees for port in tree.up.values())
    tiers = Counter((port.node.rstrip("0123456789"), count) for port, count in uses.items())
    assert tiers == {("edge", 3): 54, ("agg", 1): 54}


@pytest.mark.parametrize("shape", [clos(), fabric("fat_tree", k=4), fabric("jupiter", radix=4)])
def test_a_backup_leads_onto_a_tree_without_the_link(shape):
    graph, leaves = shape
    trees = spanning_trees(graph, leaves)
    for port, choices in backups(graph, trees).items():
        assert choices
        for other, number in choices:
            assert other.node == port.node
            assert other != port
            assert other.peer in trees[number]
            assert port not in trees[number].ports


def test_a_lone_tree_has_no_backup():
    graph, leaves = clos(spines=1)
    assert not any(backups(graph, spanning_trees(graph, leaves)).values())


@pytest.mark.parametrize(
    ("weights", "turns"),
    [
        ([0.25, 0.5, 0.25], (0, 1, 2, 1)),  # the paper's example
        ([0, 21 / 64, 22 / 64, 21 / 64], (1, 2, 3)),
        ([0.4, 0.6], (0, 1, 1, 0, 1)),
        ([0, 0], ()),
    ],
)
def test_a_tree_has_turns_by_its_weight(weights, turns):
    assert schedule(weights) == turns


def test_more_trees_than_a_label_names_are_refused():
    check_size(*clos(spines=255, leaves=2))
    with pytest.raises(ValueError, match="255 spanning trees, not 256"):
        check_size(*clos(spines=256, leaves=2))

"""The planner, against a brute force that shares nothing with it or with its verifier."""

from dataclasses import replace
from ipaddress import IPv4Address
from itertools import pairwise
from pathlib import Path
from random import Random

import pytest

from p4fabric.planner import plan_clocks
from p4fabric.planner.plan import NodePlan, Plan
from p4fabric.planner.verify import BadPlanError, verify_plan
from p4fabric.topology import Host, Port, Topology
from p4fabric_lab.inputs.place import Place
from p4fabric_lab.inputs.topologies import load_topology


def generated(kind, **shape):
    value = {kind: {"rate": "10Gbps", "delay": "1us", **shape}}
    return load_topology(value, Path(), Place.of(""), [])[0]


def graph(pairs, domains=None):
    """Switches by number, and a host on the first."""
    links = [Port(f"s{a}", n, f"s{b}", n, 1, 1) for n, (a, b) in enumerate(pairs, 2)]
    switches = tuple(f"s{n}" for n in sorted({0, *(end for pair in pairs for end in pair)}))
    named = {name: tuple(f"s{n}" for n in each) for name, each in (domains or {}).items()}
    host = Host("h", IPv4Address("10.0.0.1"), 1)
    return Topology((host,), switches, (*links, Port("h", 0, "s0", 1, 1, 1)), named)


def ring(nodes):
    return list(pairwise([*nodes, nodes[0]]))


def random_regular(size, degree, seed):
    """A union of random cycles through every switch, with racks of two as domains."""
    random, pairs = Random(seed), set()
    while len(pairs) < size * degree // 2:
        cycle = {frozenset(pair) for pair in ring(random.sample(range(size), size))}
        if not cycle & pairs:
            pairs |= cycle
    return graph(sorted(map(sorted, pairs)), {f"rack{n}": (n, n + 1) for n in range(0, size, 2)})


def single_failures(topology):
    yield from ((set(), {link.node, link.peer}) for link in topology.links)
    yield from (({node}, set()) for node in topology.ports)
    yield from ((set(members), set()) for members in topology.domains.values())


def synchronized(plan, dead, cut):
    """Runs the protocol's two time-outs. Returns each root, with its followers' depths."""
    source = {name: node.parent for name, node in plan.nodes.items() if name not in dead}

    def flood(root):
        depths = {root: 0} if root in source else {}
        while new := {
            name: depths[parent] + 1
            for name, parent in source.items()
            if name not in depths and parent in depths and {name, parent} != cut
        }:
            depths |= new
        return depths

    for name in source.keys() - flood(plan.root).keys():
        source[name] = plan.nodes[name].backup_parent or source[name]
    trees = {plan.root: flood(plan.root)} if plan.root in source else {}
    if plan.backup_root in source and plan.backup_root not in trees.get(plan.root, ()):
        trees[plan.backup_root] = flood(plan.backup_root)
    return trees


def connected(topology, root, dead, cut):
    reached = {root}
    while new := {
        port.peer
        for node in reached
        for port in topology.ports[node].values()
        if port.peer not in dead | reached and {node, port.peer} != cut
    }:
        reached |= new
    return reached


def ancestors(plan, name):
    while name := plan.nodes[name].parent:
        yield name


REDUNDANT = {
    "fat tree 4": lambda: generated("fat_tree", k=4),
    "fat tree 6": lambda: generated("fat_tree", k=6, hosts_per_edge=1),
    "leaf-spine 2x2": lambda: generated("leaf_spine", leaves=2, spines=2, hosts_per_leaf=1),
    "leaf-spine 8x3": lambda: generated("leaf_spine", leaves=8, spines=3, hosts_per_leaf=2),
    "jupiter": lambda: generated("jupiter", radix=4, hosts_per_tor=1),
    **{f"4-regular {n}": lambda n=n: random_regular(20 + 4 * n, 4, n) for n in range(5)},
    "6-regular": lambda: random_regular(40, 6, 1),
    "ring": lambda: graph(ring(range(30))),
}


@pytest.mark.parametrize("name", REDUNDANT)
def test_every_surviving_switch_is_synchronized_after_every_single_failure(name):
    topology = REDUNDANT[name]()
    plan = plan_clocks(topology)
    assert set(plan.unprotected) == set(topology.host_by_name)
    for dead, cut in single_failures(topology):
        ((root, depths),) = synchronized(plan, dead, cut).items()
        assert root == (plan.backup_root if plan.root in dead else plan.root)
        assert depths.keys() >= set(topology.switches) - dead, (dead, cut)
        for node, depth in depths.items():
            assert depth == plan.nodes[node].depth or depth <= plan.nodes[node].backup_depth


@pytest.mark.parametrize("name", REDUNDANT)
def test_a_whole_plan_has_the_papers_five_properties(name):
    topology = REDUNDANT[name]()
    plan = plan_clocks(topology)

    def domains(*nodes):
        return {name for name, members in topology.domains.items() if set(nodes) & set(members)}

    for switch in set(topology.switches) - {plan.root}:
        backup, above = plan.nodes[switch].backup_parent, list(ancestors(plan, switch))
        assert backup not in above
        if switch != plan.backup_root:  # which needs no parent once the root's domain has failed
            assert domains(*above) & domains(backup) <= domains(switch)
        path = [switch, backup]
        while path[-1] != plan.backup_root:
            path.append(plan.nodes[path[-1]].backup_parent)
            assert len(path) <= len(topology.switches)
        if switch == plan.backup_root:
            assert len({[node, *ancestors(plan, node)][-2] for node in path}) > 1
    assert plan.nodes[plan.backup_root].parent == plan.root


@pytest.mark.parametrize("seed", range(8))
def test_on_any_graph_only_what_is_cut_off_or_named_is_lost(seed):
    random = Random(seed)
    for _ in range(20):
        size = random.randint(2, 14)
        pairs = {(random.randrange(n), n) for n in range(1, size)}
        pairs |= {tuple(sorted(random.sample(range(size), 2))) for _ in range(size * seed // 6)}
        domains = {f"d{n}": random.sample(range(size), 2) for n in range(random.randint(0, 3))}
        topology = graph(sorted(pairs), domains)
        plan, ever_lost = plan_clocks(topology), set()
        for dead, cut in single_failures(topology):
            trees = synchronized(plan, dead, cut)
            assert len(trees) <= 1
            ever_lost |= topology.ports.keys() - dead - set().union(*trees.values())
            if len(dead) <= 1:
                for root, depths in trees.items():
                    assert depths.keys() == connected(topology, root, dead, cut)
        assert ever_lost == set(plan.unprotected)


def test_a_partial_plan_gives_each_reason():
    topology = graph([*ring([0, 1, 2, 3, 4]), *ring([2, 5, 6]), (4, 7)], {"rack": (1, 4)})
    plan = plan_clocks(topology, root="s0")
    assert plan.unprotected == {
        "h": "a host has only one link",
        "s2": "it has no backup that avoids the domain rack",
        "s3": "it has no backup that avoids the domain rack",
        "s5": "every path to the root passes s2",
        "s6": "every path to the root passes s2",
        "s7": "every path to the root takes its one link to s4",
    }


def test_a_tree_has_no_backups():
    plan = plan_clocks(generated("leaf_spine", leaves=3, spines=1, hosts_per_leaf=1))
    assert (plan.root, plan.backup_root) == ("spine1", None)
    assert plan.nodes["h3"] == NodePlan("leaf3", None, 2, None)
    assert set(plan.unprotected) == plan.nodes.keys() - {"spine1"}


def test_planning_again_keeps_the_root_and_most_parents():
    topology, random = generated("fat_tree", k=8, hosts_per_edge=1), Random(1)
    links = [link for link in topology.links if link.node in topology.switches]
    plan, down, changes = plan_clocks(topology), [], 0
    assert plan_clocks(topology, previous=plan) == plan
    for _ in range(20):
        down.append(random.choice(links))
        old, plan = plan, plan_clocks(topology, down, previous=plan)
        assert plan.root == old.root
        changes += sum(
            (plan.nodes[s].parent, plan.nodes[s].backup_parent)
            != (old.nodes[s].parent, old.nodes[s].backup_parent)
            for s in topology.switches
        )
    assert changes < 20 * len(topology.switches) / 10


def test_the_backup_root_succeeds_a_root_whose_links_are_all_down():
    topology = generated("fat_tree", k=4)
    old = plan_clocks(topology)
    plan = plan_clocks(topology, list(topology.ports[old.root].values()), ["h1"], old, old.root)
    assert plan.root == old.backup_root
    assert plan.nodes[old.root] == plan.nodes["h1"] == NodePlan(None, None, None, None)
    assert plan.unprotected[old.root] == "it has no path to the root"


# On the ring s0 s1 s2 s3 with the chord s1-s3, worked by hand.
GOOD = Plan(
    "s0",
    "s1",
    {
        "s0": NodePlan(None, None, 0, None),
        "s1": NodePlan("s0", "s2", 1, 3),
        "s2": NodePlan("s3", "s1", 2, 2),
        "s3": NodePlan("s0", "s2", 1, 3),
        "h": NodePlan("s0", None, 1, None),
    },
    {"h": "one link"},
)


@pytest.mark.parametrize(
    ("name", "change", "domains", "flaw"),
    [
        ("s2", {"backup_parent": "s3"}, {}, "is not synchronized|elects itself"),
        ("s2", {"parent": "s1"}, {}, "elects itself beside the root"),
        ("s3", {"backup_parent": None}, {}, "s3 is not synchronized"),
        ("s3", {"backup_depth": 2}, {}, "deeper than its backup depth"),
        ("s2", {"backup_parent": "s0"}, {}, "no working link"),
        ("s3", {"parent": "s2"}, {}, "one hop deeper"),
        ("s2", {}, {"rack": (1, 3)}, "domain rack fails, s2 is not synchronized"),
    ],
)
def test_the_verifier_refuses_a_flawed_plan(name, change, domains, flaw):
    pairs = [*ring(range(4)), (1, 3)]
    verify_plan(GOOD, graph(pairs))
    flawed = replace(GOOD, nodes={**GOOD.nodes, name: replace(GOOD.nodes[name], **change)})
    with pytest.raises(BadPlanError, match=flaw):
        verify_plan(flawed, graph(pairs, domains))

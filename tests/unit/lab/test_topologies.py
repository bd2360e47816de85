import json
from collections import Counter
from ipaddress import IPv4Address, IPv4Network

import pytest

LINK = "rate: 10Gbps, delay: 1us"
HPCC = (
    "5 2 4\n3 4\n0 3 100Gbps 0.001ms 0\n1 3 100Gbps 1000ns 0\n2 4 25Gbps 1us 0\n3 4 400Gbps 2us 0\n"
)


def peers(topology, node):
    return [port.peer for port in topology.ports[node].values()]


def graph(*links, hosts="h1, h2", switches="s1, s2"):
    listed = ", ".join(f"{{ends: [{ends}], {LINK}}}" for ends in links)
    return f"topology={{hosts: [{hosts}], switches: [{switches}], links: [{listed}]}}"


def chain(switches):
    names = [f"s{number}" for number in range(switches)]
    cables = [f"{a}, {b}" for a, b in zip(["h1", *names], [*names, "h2"], strict=True)]
    return graph(*cables, switches=", ".join(names))


def tutorial(**changes):
    hosts = {
        "h1": {"ip": "10.0.1.1/24", "mac": "08:00:00:00:01:11", "commands": ["touch ran"]},
        "h2": {"ip": "10.0.2.2/24", "mac": "08:00:00:00:02:22"},
    }
    links = [["h1", "s1-p7"], ["s2-p1", "h2"], ["s1-p2", "s2-p3", "2", 0.5]]
    return json.dumps({"hosts": hosts, "switches": {"s1": {}, "s2": {}}, "links": links} | changes)


@pytest.mark.parametrize("k", [2, 4, 6])
def test_a_fat_tree_has_the_shape_in_its_paper(load, k):
    topology = load(f"topology={{fat_tree: {{k: {k}, {LINK}}}}}").experiment.topology
    assert (len(topology.hosts), len(topology.switches)) == (k**3 // 4, 5 * k**2 // 4)
    assert {len(topology.ports[switch]) for switch in topology.switches} == {k}
    pod_of = {switch: pod for pod, members in topology.domains.items() for switch in members}
    for core in set(topology.switches) - set(pod_of):
        assert len({pod_of[agg] for agg in peers(topology, core)}) == k


def test_hosts_are_numbered_leaf_by_leaf(load):
    topology = load("topology.leaf_spine.uplink_rate=40Gbps").experiment.topology
    assert peers(topology, "leaf2") == ["h3", "h4", "spine1", "spine2"]
    assert Counter(link.rate_bps for link in topology.links) == {10**10: 4, 4 * 10**10: 4}


@pytest.mark.parametrize(("per_leaf", "length"), [(254, 24), (300, 23)])
def test_each_leaf_has_a_prefix_of_its_own(load, per_leaf, length):
    topology = load(f"topology.leaf_spine.hosts_per_leaf={per_leaf}").experiment.topology
    pairs = {
        (topology.uplink(host.name).peer, IPv4Network((host.ip, length), strict=False))
        for host in topology.hosts
    }
    assert len(pairs) == len({prefix for _, prefix in pairs}) == 2
    assert (
        len({h.ip for h in topology.hosts}) == len({h.mac for h in topology.hosts}) == 2 * per_leaf
    )


@pytest.mark.parametrize(
    ("override", "cause"),
    [
        (graph("h1, s1", "s1, s2"), "topology.hosts.1: h2 is not connected"),
        (graph("h1, s1", "h2, s2"), "h2 is not connected to h1"),
        (graph("h1, s1", "h1, s2"), "a host has one link"),
        (graph("h1, h2"), "both hosts"),
        (graph("s1, s1"), "to itself"),
        (graph("s1, s2", "s2, s1"), "parallel links"),
        (graph("h1, S1"), "unknown node 'S1'; did you mean 's1'?"),
        (graph("h1, s1", switches="s1, h1"), "h1 is used twice"),
        (graph("h1, s1", hosts="'<b>'"), "'<b>' is not a name"),
        (f"topology={{star: {{hosts: 510, {LINK}}}}}", "ports 1 to 509"),
        (f"topology={{fat_tree: {{k: 5, {LINK}}}}}", "k must be even"),
        (f"topology={{fat_tree: {{k: 1000000, {LINK}}}}}", "hosts are over the limit"),
        (f"topology={{fattree: {{k: 4, {LINK}}}}}", "did you mean 'fat_tree'?"),
        ("topology.leaf_spine.leaves=4095", "4,097 switches are over the limit"),
        ("topology.leaf_spine.delay=9ns", "9 ns is outside the limits"),
        ("topology.leaf_spine.rate=10", "has no unit"),
        ("topology=absent.yaml", "cannot read absent.yaml"),
    ],
)
def test_a_fabric_that_cannot_run_is_refused(refusal, override, cause):
    assert cause in refusal(override)


def test_seventeen_link_rates_are_refused(refusal):
    text = "18 1 17\n0\n" + "".join(f"0 {n} {n}Gbps 1us 0\n" for n in range(1, 18))
    assert refusal("topology=t.txt", files={"t.txt": text}).startswith("t.txt:19: a topology is")


def test_hpcc_crosses_fifteen_switches_and_udp_more(load, refusal):
    flow = "traffic=[flow: {src: h1, dst: h2, size: 1KB}]"
    assert len(load(chain(15), flow).experiment.workload) == 1
    assert "limit of 15 switches" in refusal(chain(16), flow)
    assert len(load(chain(16), "traffic=[udp: {src: h1, dst: h2, rate: 1Gbps}]").ideal_fct_ns) == 1


@pytest.mark.parametrize(
    "text",
    [
        HPCC,
        "\ufeff" + HPCC.replace("\n", "\r\n\r\n").replace(" ", "\t"),
        HPCC + "0 4 1Gbps 1us 0\n\nThe first line counts the nodes.",
        HPCC.replace("5 2 4", "5 2 1 4").replace("25Gbps", "25000000000.0"),
    ],
    ids=["plain", "windows", "surplus", "powertcp"],
)
def test_hpcc_topologies_load_in_each_dialect(load, text):
    topology = load("topology=t.txt", files={"t.txt": text}).experiment.topology
    assert [(k.node, k.peer, k.rate_bps // 10**9, k.delay_ns) for k in topology.links] == [
        ("h0", "s3", 100, 1000),
        ("h1", "s3", 100, 1000),
        ("h2", "s4", 25, 1000),
        ("s3", "s4", 400, 2000),
    ]


def test_an_error_rate_becomes_a_fault_in_both_directions(load):
    text = HPCC.replace("2us 0", "2us 0.01")
    [fault] = load("topology=t.txt", files={"t.txt": text}).experiment.faults
    assert ([port.node for port in fault.ports], fault.rate) == (["s3", "s4"], 0.01)


def test_an_hpcc_topology_cut_anywhere_is_refused(refusal):
    for length in range(len(HPCC) - 1):
        assert refusal("topology=t.txt", files={"t.txt": HPCC[:length]}).startswith("t.txt")


def test_a_tutorial_topology_keeps_its_ports_and_addresses(load, tmp_path):
    topology = load("topology=t.json", files={"t.json": tutorial()}).experiment.topology
    assert (topology.hosts[1].ip, topology.hosts[1].mac) == (
        IPv4Address("10.0.2.2"),
        0x080000000222,
    )
    assert topology.uplink("h1").peer_number == 7
    trunk = topology.ports["s1"][2]
    assert (trunk.peer_number, trunk.delay_ns, trunk.rate_bps) == (3, 2_000_000, 500_000)
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (tutorial()[:-20], "cut short"),
        (tutorial().replace("10.0.2.2", "10.0.1.1"), "hosts.h2.ip: h1 has the same address"),
        (tutorial().replace('"h2": {', '"h1": {'), "'h1' appears twice"),
        (tutorial().replace("s1-p2", "s1-p7"), "links.2: port 7 of s1 is already linked"),
    ],
)
def test_a_broken_tutorial_topology_is_refused(refusal, text, cause):
    assert cause in refusal("topology=t.json", files={"t.json": text})

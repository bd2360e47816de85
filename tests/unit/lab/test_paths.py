from ipaddress import IPv4Address
from itertools import pairwise

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from p4fabric.topology import Host, Port, Topology
from p4fabric_lab.paths import ideal_fct_ns, shortest_paths

links = st.tuples(st.sampled_from([10**9, 10**10, 4 * 10**10, 10**11]), st.integers(10, 5000))
sizes = st.integers(1, 6000)


def ideal(first, branches, last, size_bytes):
    """From h1 to h2, through any one of the `branches` between their switches."""
    cables = [("h1", "a", first), ("h2", "b", last)]
    for index, branch in enumerate(branches):
        nodes = ["a", *(f"s{index}_{hop}" for hop in range(len(branch) - 1)), "b"]
        cables += [(*ends, link) for ends, link in zip(pairwise(nodes), branch, strict=True)]
    ports = [
        Port(node, 0 if node[0] == "h" else number, peer, number, *link)
        for number, (node, peer, link) in enumerate(cables, 1)
    ]
    hosts = tuple(Host(f"h{n}", IPv4Address(n), n) for n in (1, 2))
    topology = Topology(hosts, tuple(sorted({port.peer for port in ports})), tuple(ports))
    paths = shortest_paths(topology, np.array([0]), np.array([1]))
    return ideal_fct_ns(paths, np.array([size_bytes]))[0]


def packet_by_packet_ns(path, size_bytes):
    free_ns = [0.0] * len(path)
    for offset in range(0, size_bytes, 1000):
        now_ns, wire_bytes = 0.0, min(1000, size_bytes - offset) + 58
        for hop, (rate_bps, delay_ns) in enumerate(path):
            free_ns[hop] = max(free_ns[hop], now_ns) + wire_bytes * 8e9 / rate_bps
            now_ns = free_ns[hop] + delay_ns
    return now_ns + sum(62 * 8e9 / rate_bps + delay_ns for rate_bps, delay_ns in path)


def test_one_packet_takes_a_round_trip():
    link = (10**9, 1000)
    assert ideal(link, [[link]], link, 1000) == 3 * (1058 * 8 + 62 * 8 + 2 * 1000)


@settings(derandomize=True, deadline=None)
@given(links, st.lists(links, min_size=1, max_size=4), links, sizes)
def test_the_ideal_is_exact_or_within_a_packet_on_one_path(first, middle, last, size_bytes):
    path = [first, *middle, last]
    shortfall_ns = packet_by_packet_ns(path, size_bytes) - ideal(first, [middle], last, size_bytes)
    is_exact = last[0] == min(rate for rate, _ in path) or size_bytes % 1000 == 0
    packet_ns = sum(1058 * 8e9 / rate_bps for rate_bps, _ in path)
    assert -0.001 < shortfall_ns < (1.001 if is_exact else packet_ns)


@settings(derandomize=True, deadline=None)
@given(links, st.lists(st.tuples(links, links), min_size=2, max_size=3), links, sizes)
def test_no_shortest_path_beats_the_ideal(first, branches, last, size_bytes):
    best_ns = min(packet_by_packet_ns([first, *branch, last], size_bytes) for branch in branches)
    assert ideal(first, branches, last, size_bytes) <= best_ns + 0.001


def test_the_ideal_takes_the_better_of_two_paths():
    fast, slow = (10**10, 100), (10**9, 900)
    both = ideal(fast, [[slow, slow], [fast, fast]], fast, 5500)
    assert abs(both - packet_by_packet_ns([fast] * 4, 5500)) <= 1

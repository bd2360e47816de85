from collections import Counter
from dataclasses import replace
from ipaddress import IPv4Address

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from p4fabric.apps.hpcc import speed_classes, switch_ids
from p4fabric.apps.liveness import heartbeat_period_ns
from p4fabric.apps.routing import bucket_count
from p4fabric.paths import leaf_prefixes, next_hops, switch_graph
from unit.controller.fakes import ASIC, BMV2, leaf_spine


def peers(hops):
    return {switch: [port.peer for port in ports] for switch, ports in hops.items()}


def test_every_shortest_path_is_used():
    assert peers(next_hops(switch_graph(leaf_spine(2, 2)), "leaf2")) == {
        "leaf1": ["spine1", "spine2"],
        "spine1": ["leaf2"],
        "spine2": ["leaf2"],
    }


def test_a_spine_cut_off_from_a_leaf_goes_round_by_another():
    topology = leaf_spine(2, 2)
    link = topology.ports["leaf2"][3]
    assert peers(next_hops(switch_graph(topology, {link, link.reverse()}), "leaf2")) == {
        "leaf1": ["spine2"],
        "spine1": ["leaf1"],
        "spine2": ["leaf2"],
    }


def test_a_leaf_whose_hosts_share_a_prefix_needs_one_route():
    assert leaf_prefixes(leaf_spine(2, 1, 7)) == {
        "leaf1": [(int(IPv4Address("10.0.1.0")), 29)],
        "leaf2": [(int(IPv4Address("10.0.2.0")), 29)],
    }


@settings(derandomize=True, deadline=None, database=None)
@given(
    st.lists(st.integers(0, 40) | st.integers(0, 2**32 - 1), min_size=9, max_size=9, unique=True)
)
def test_whatever_the_addresses_each_is_covered_once_and_by_its_own_leaf(addresses):
    topology = leaf_spine(3, 1, 3)
    hosts = [replace(h, ip=IPv4Address(a)) for h, a in zip(topology.hosts, addresses, strict=True)]
    prefixes = leaf_prefixes(replace(topology, hosts=tuple(hosts)))
    for host in hosts:
        covering = [
            leaf
            for leaf, own in prefixes.items()
            for value, length in own
            if (value ^ int(host.ip)) >> (32 - length) == 0
        ]
        assert covering == [topology.uplink(host.name).peer]


@pytest.mark.parametrize("ports", range(2, 34))
def test_no_port_of_a_group_gets_a_sixteenth_more_buckets_than_another(ports):
    shares = Counter(bucket % ports for bucket in range(bucket_count(ports))).values()
    assert bucket_count(ports).bit_count() == 1
    assert max(shares) / min(shares) <= 17 / 16


def test_speed_classes_are_the_sorted_rates_and_at_most_sixteen():
    def with_rates(count):
        topology = leaf_spine(1, 0, 17)
        links = (replace(p, rate_bps=17 - n % count) for n, p in enumerate(topology.links))
        return replace(topology, links=tuple(links))

    assert speed_classes(with_rates(3)) == (15, 16, 17)
    with pytest.raises(ValueError, match="has 17"):
        speed_classes(with_rates(17))


def test_switch_ids_are_distinct_and_fit_twelve_bits():
    ids = set(switch_ids(leaf_spine(200, 4, 1)).values())
    assert len(ids) == 204
    assert ids <= set(range(1, 4096))


def test_heartbeats_slow_down_for_slow_links_and_slow_targets():
    assert heartbeat_period_ns(leaf_spine(2, 2), ASIC) == 100_000
    assert heartbeat_period_ns(leaf_spine(2, 2, rate_bps=10**6), ASIC) == 100 * 512_000
    assert heartbeat_period_ns(leaf_spine(2, 2), BMV2) == 100_000_000

from collections import Counter

import numpy as np
import pytest

from p4fabric.balancing.weights import capacities_bps, weighted_group
from p4fabric.topology import Port


def capacities(sources, **links):
    """`a_b=10` is a link from a to b of that rate."""
    ports = {
        name: Port(name[0], 1, name[-1], 1, rate_bps, 1000) for name, rate_bps in links.items()
    }
    found = capacities_bps(list(ports.values()), np.ones((len(ports), 1), bool), sources)
    return dict(zip(ports, found[:, 0], strict=True))


def test_a_path_is_worth_its_slowest_link():
    found = capacities("a", a_x=40, a_y=40, x_z=100, y_z=10)
    assert (found["a_x"], found["a_y"]) == (40, 10)


def test_a_bottleneck_is_shared_by_rate_among_the_links_that_traffic_can_come_by():
    found = capacities("ab", a_x=30, b_x=10, c_x=10, x_z=20)
    assert found == pytest.approx({"a_x": 15, "b_x": 5, "c_x": 10, "x_z": 20})


def test_buckets_are_shared_out_by_weight_and_equal_weights_are_plain_ecmp():
    assert weighted_group({3: 5.0, 4: 5.0, 7: 5.0}) == (3, 4, 7)
    assert Counter(weighted_group({1: 1.0, 2: 2.0})) == {1: 21, 2: 43}

from collections import defaultdict
from dataclasses import replace
from itertools import pairwise

import pytest
from pydantic import ValidationError

from p4fabric.features import Features
from p4fabric.features.loss_radar import LossRadarSettings
from p4fabric.loss.deployment import Deployment
from p4fabric.loss.plan import ROW_CELLS, make_plan
from unit.controller.fakes import ASIC, BMV2, GBPS, leaf_spine, workload

DEFAULTS = LossRadarSettings()
PEELS = 3 / 1.23  # losses for each cell of a row
PACKET_BITS = 8 * 1042


def plan_for(topology, capabilities, flows, settings):
    return make_plan(Deployment(topology, settings), capabilities, flows)


def udp(src, dst, rate_bps):
    return (src, dst, 0, 0, rate_bps, 10**8)


@pytest.mark.parametrize("hosts", [1, 7, 48, 250])
@pytest.mark.parametrize("settings", [DEFAULTS, LossRadarSettings(cells=2**15)])
def test_regions_are_aligned_apart_and_inside_their_meter(hosts, settings):
    topology = leaf_spine(2, 3, hosts, 100 * GBPS)
    plan = plan_for(topology, ASIC, workload(udp(0, hosts, 100 * GBPS)), settings)
    spans = defaultdict(list)
    for regions in plan.regions.values():
        assert len({region.cells for region in regions}) == 1
        for region in regions:
            assert region.cells.bit_count() == 1
            assert region.base % region.cells == 0
            spans[region.meter].append((region.start(0), region.start(1) + region.cells))
    assert len(plan.regions) == 2 * len(topology.links)
    for meter in spans.values():
        assert all(a[1] <= b[0] for a, b in pairwise([*sorted(meter), (ROW_CELLS,)]))


@pytest.mark.parametrize("rate_bps", [10 * GBPS, 40 * GBPS, 100 * GBPS])
def test_every_link_that_a_line_rate_flow_may_take_can_lose_all_of_it(rate_bps):
    topology = leaf_spine(4, 2, 4, rate_bps)
    plan = plan_for(topology, ASIC, workload(udp(0, 15, rate_bps)), DEFAULTS)
    per_epoch = rate_bps / PACKET_BITS * plan.epoch_ns / 1e9
    way = [{"h1"}, {"leaf1"}, {"spine1", "spine2"}, {"leaf4"}, {"h16"}]
    links = [p for a, b in pairwise(way) for p in plan.regions if p.node in a and p.peer in b]
    assert len(links) == 6
    assert all(plan.regions[link][0].cells * PEELS > per_epoch for link in links)


def test_a_port_under_twice_its_rate_can_lose_a_buffers_worth():
    topology = leaf_spine(3, 2)
    plan = plan_for(topology, ASIC, workload(udp(0, 4, 10 * GBPS), udp(2, 4, 10 * GBPS)), DEFAULTS)
    cells = plan.regions[topology.uplink("h5").reverse()][0].cells
    assert cells * PEELS > ASIC.buffer_bytes * 8 / PACKET_BITS


def test_in_band_digests_are_small_and_read_seldom():
    plan = plan_for(leaf_spine(2, 2, rate_bps=10**7), BMV2, None, DEFAULTS)
    assert plan.epoch_ns == 10**9
    assert max(regions[0].cells for regions in plan.regions.values()) <= 512


def test_settings_win_over_the_defaults():
    plan = plan_for(leaf_spine(2, 2), ASIC, None, LossRadarSettings(epoch="3ms", cells=32))
    assert plan.epoch_ns == 3_000_000
    assert {regions[0].cells for regions in plan.regions.values()} == {32}


@pytest.mark.parametrize("bad", [{"cells": 1000}, {"cells": 2**16}, {"epoch": "1ns"}, {"rows": 3}])
@pytest.mark.parametrize("feature", ["loss_radar", "flow_radar"])
def test_bad_settings_are_refused(feature, bad):
    with pytest.raises(ValidationError, match=next(iter(bad))):
        Features(**{feature: bad})


def test_a_link_slower_than_a_reliable_sender_can_lose_the_difference():
    topology = leaf_spine(2, 1, rate_bps=10 * GBPS)
    links = [replace(p, rate_bps=GBPS) if p.peer == "spine1" else p for p in topology.links]
    topology = replace(topology, links=tuple(links))
    plan = plan_for(topology, ASIC, workload((0, 2, 0, 10**6, 0, 0)), DEFAULTS)
    [uplink] = [link for link in plan.regions if (link.node, link.peer) == ("leaf1", "spine1")]
    assert plan.regions[uplink][0].cells * PEELS > 9 * GBPS / PACKET_BITS * plan.epoch_ns / 1e9

"""The load balancer's settings, what it may not be combined with, and queries."""

import numpy as np
import pytest

FLOW = "traffic=[{flow: {src: h1, dst: h3, size: 1MB}}]"
SCATTER, CONGA = "features.load_balancer=scatter", "features.load_balancer=conga"
WIDE = "topology.leaf_spine.spines=33"


@pytest.mark.parametrize(
    ("overrides", "reason"),
    [
        (
            [SCATTER, FLOW],
            "load_balancer: this chooses a path for each packet, but transport needs",
        ),
        ([SCATTER, FLOW, "transport={kind: hpcc, recovery: irn}"], "hpcc compares the stamps"),
        ([SCATTER, FLOW, "transport=dcqcn"], "go-back-N discards"),
        ([SCATTER, "features.flow_radar={}"], "features.flow_radar needs each flow to keep"),
        ([CONGA, "features.flow_radar={}"], "whenever it pauses"),
        ([CONGA, "features.loss_radar.black_boxes=[spine1]"], "tag in the source MAC"),
        ([CONGA, "features.loss_radar.host_meters=true"], "features.loss_radar: `host_meters`"),
        ([CONGA, WIDE], "leaf1 has 33 links to switches, and CONGA takes 16"),
        (["features.load_balancer=detail", WIDE], "DeTail takes 32"),
        (["features.load_balancer=presta"], "there is no load balancer 'presta'"),
        (["features.load_balancer={gap: 1ms}"], "gap: wcmp has no such setting"),
        (["features.load_balancer={kind: detail, busy: 1MB}"], "`full` must not be below"),
        (["transport={kind: dcqcn, fast_retransmit: false}"], "is for `recovery: irn`"),
        (["faults=[{degraded_link: {link: [h1, leaf1], rate: 10Gbps}}]"], "less than its 10"),
        (["traffic=[{request_response: {per_second: 1}}]"], "give either `size`"),
        (
            ["traffic=[{request_response: {per_second: 1, size: 1KB, servers: h1}}]"],
            "a server other than itself",
        ),
        (
            ["traffic=[{partition_aggregate: {per_second: 1, size: 1KB, workers: [2, 4]}}]"],
            "workers: a client has 3 servers to ask, not 4",
        ),
    ],
)
def test_what_is_unsound_is_refused_with_the_reason(refusal, overrides, reason):
    assert reason in refusal(*overrides)


@pytest.mark.parametrize(
    "overrides",
    [
        [SCATTER, "traffic=[{udp: {src: h1, dst: h3, rate: 1Gbps}}]"],
        [SCATTER, FLOW, "transport={kind: dcqcn, recovery: irn}", "features.int={}"],
        [CONGA, FLOW],
        ["features.load_balancer={}", FLOW, "features.flow_radar={}"],
    ],
)
def test_what_is_sound_is_accepted(load, overrides):
    assert load(*overrides).experiment.features.load_balancer


def test_an_aggregator_asks_different_workers_and_each_answers_it(load):
    item = "{per_second: 25000, size: [2KB, 8KB], workers: 3, priority: high}"
    scenario = load(f"traffic=[{{partition_aggregate: {item}}}]")
    flows = scenario.flows
    src, dst, size, follows, group = (
        column.reshape(-1, 3, 2)
        for column in (flows.src, flows.dst, flows.size_bytes, flows.follows, flows.group)
    )
    assert len(src) == pytest.approx(25000 * 4 * 0.01, rel=0.1)
    assert (src == dst[..., ::-1]).all()
    assert (np.sort(np.column_stack([src[:, 0, 0], dst[..., 0]])) == range(4)).all()
    assert (follows == [0, 1]).all()
    assert (group == group[:, :1, :1]).all()
    assert (set(size[..., 0].flat), set(size[..., 1].flat)) == ({10}, {2000, 8000})
    assert scenario.experiment.features.priorities is not None

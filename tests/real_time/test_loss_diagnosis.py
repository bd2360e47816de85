"""LossRadar's diagnoses in real time."""

from support.emulation import emulate, on_both_targets
from support.radar_runs import assert_exact, findings, leaf_spine, udp


@on_both_targets
def test_a_gray_host_link_a_loop_and_a_flipped_bit_are_each_named(target):
    scenario = {
        "topology": leaf_spine("10Gbps", leaves=2, spines=1),
        "duration": "600us",
        "slowdown": 1000,
        "buffer": "40KB",
        "features": {"loss_radar": {"host_meters": True, "epoch": "1ms", "cells": 64}},
        "acl": [{"deny": {"dst": "10.0.1.3"}}],
        "traffic": [
            udp("h1", "h3", "1Gbps"),
            udp("h3", "h2", "200Mbps"),
            udp("h2", "h4", "50Mbps"),
        ],
        "faults": [
            {"random_drop": {"link": ["h1", "leaf1"], "rate": "15%"}},
            {"flipped_bit": {"switch": "leaf1", "rule": 1, "field": "dst", "bit": 0}},
            {"loop": {"switches": ["spine1", "leaf2"], "dst": "h4"}},
        ],
    }
    tables = emulate(target, **scenario).tables
    assert_exact(tables)
    assert [kind for kind, _ in findings(tables)] == ["blackhole", "loop", "random"]
    assert any(
        "bit 0 of dst in rule 1" in text for text in tables["findings"]["detail"].to_pylist()
    )

"""LossRadar's diagnoses in real time."""

import pyarrow.parquet as pq
import pytest

from support.radar_runs import assert_exact, findings, leaf_spine, udp
from system.test_emulation import BMV2, LIVE, p4fabric, write


@pytest.mark.parametrize("target", [LIVE, BMV2])
def test_a_gray_host_link_a_loop_and_a_flipped_bit_are_each_named(target, tmp_path):
    scenario = {
        "topology": leaf_spine("10Gbps", leaves=2, spines=1),
        "duration": "600us",
        "slowdown": 1000,
        "buffer": "40KB",
        "features": {"loss_radar": {"host_meters": True, "cells": 64}},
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
    p4fabric("run", write(tmp_path, scenario), "--target", target, "--out", tmp_path / "out")
    tables = {path.stem: pq.read_table(path) for path in (tmp_path / "out").glob("*.parquet")}
    assert_exact(tables)
    assert [kind for kind, _ in findings(tables)] == ["blackhole", "loop", "random"]
    assert any(
        "bit 0 of dst in rule 1" in text for text in tables["findings"]["detail"].to_pylist()
    )

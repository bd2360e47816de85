"""Probes on `live` and on stock BMv2."""

import json
import subprocess
import sys
from pathlib import Path

import pyarrow.parquet as pq
import pytest

from p4fabric_lab.targets.emulation.requirements import obstacle
from support.radar_runs import leaf_spine


@pytest.mark.parametrize("target", ["live", "bmv2"])
def test_a_hosts_lossy_link_is_found_and_its_probes_are_no_true_losses(tmp_path, target):
    if reason := obstacle(target):
        pytest.skip(f"the {target} target {reason}")
    scenario = {
        "topology": leaf_spine("10Mbps", leaves=2, spines=2),
        "duration": "1s",
        "features": {"netbouncer": {"probes": 50, "epoch": "1s"}},
        "faults": [{"random_drop": {"link": ["h1", "leaf1"], "rate": 0.3}}],
    }
    (tmp_path / "s.yaml").write_text(json.dumps(scenario))
    command = [Path(sys.executable).with_name("p4fabric"), "run", "s.yaml", "--target", target]
    subprocess.run([*command, "--out", "out"], cwd=tmp_path, check=True)
    links = pq.read_table(tmp_path / "out" / "link_probes.parquet").to_pylist()
    assert {(row["node"], row["peer"]) for row in links if row["faulty"]} == {("h1", "leaf1")}
    assert len(pq.read_table(tmp_path / "out" / "true_losses.parquet")) == 0

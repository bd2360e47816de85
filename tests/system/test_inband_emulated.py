"""INT on `live` and `bmv2`. test_emulation.py has Linux's full-size TCP with every feature on."""

import json
import subprocess
import sys
from pathlib import Path

import pyarrow.parquet as pq
import pytest

from p4fabric_lab.targets.emulation.requirements import obstacle
from support.radar_runs import PACKET, leaf_spine, rows, udp

SCENARIO = {
    "topology": leaf_spine("2Gbps", leaves=2, spines=1),
    "duration": "1500us",
    "slowdown": 1000,
    "features": {"int": {"burst": "24KB"}, "loss_radar": {}},
    "traffic": [udp(src, "h3", "2Gbps", stop="400us") for src in ("h1", "h2")],
    "faults": [{"random_drop": {"link": ["spine1", "leaf2"], "rate": "5%"}}],
}


@pytest.mark.parametrize("target", ["live", "bmv2"])
def test_paths_and_a_burst_are_reported_and_losses_stay_exact(tmp_path, target):
    if reason := obstacle(target):
        pytest.skip(f"the {target} target {reason}")
    (tmp_path / "s.yaml").write_text(json.dumps(SCENARIO))
    command = [Path(sys.executable).with_name("p4fabric"), "run", "s.yaml", "--out", "out"]
    done = subprocess.run([*command, "--target", target], cwd=tmp_path, capture_output=True)
    assert done.returncode == 0, done.stderr

    def table(name):
        return pq.read_table(tmp_path / "out" / f"{name}.parquet")

    assert set(rows(table("int_paths"), "src_ip", "path")) == {
        (src, "leaf1->spine1->leaf2") for src in ("10.0.1.1", "10.0.1.2")
    }
    assert ("microburst", "leaf1->spine1") in rows(table("findings"), "kind", "place")
    # The last packet waits about as long as the senders sent.
    waits_ns = [h["latency_ns"] for h in table("int_hops").to_pylist() if h["switch"] == "leaf1"]
    assert 100_000 < max(waits_ns) < 1_000_000
    assert len(table("true_losses")) > 0
    assert rows(table("losses"), *PACKET) == rows(table("true_losses"), *PACKET)

"""Priorities and fair queueing in real time. Only what a busy machine cannot change is checked."""

import json
import subprocess
import sys
from pathlib import Path

import pyarrow.parquet as pq
import pytest

from p4fabric_lab.targets.emulation.requirements import obstacle
from support.radar_runs import udp

COMMAND = Path(sys.executable).with_name("p4fabric")


def run(tmp_path, target, **keys):
    star = {"star": {"hosts": 3, "rate": "2Mbps", "delay": "1ms"}}
    (tmp_path / "s.yaml").write_text(json.dumps({"topology": star, "duration": "2s", **keys}))
    arguments = [COMMAND, "run", tmp_path / "s.yaml", "--target", target, "--out", tmp_path / "out"]
    return subprocess.run(arguments, capture_output=True, text=True, timeout=480)


def delivered_shares(tmp_path, target, **keys):
    if reason := obstacle(target):
        pytest.skip(f"the {target} target {reason}")
    done = run(tmp_path, target, **keys)
    assert done.returncode == 0, done.stderr
    flows = pq.read_table(tmp_path / "out/flows.parquet").to_pylist()
    return [flow["delivered_packets"] / flow["sent_packets"] for flow in flows]


def test_priorities_compete_for_a_link_on_bmv2(tmp_path):
    traffic = [udp("h2", "h1", "1.6Mbps", priority="high"), udp("h3", "h1", "1.8Mbps")]
    high, low = delivered_shares(tmp_path, "bmv2", buffer="60KB", traffic=traffic)
    assert high > 0.9
    assert low < 0.75  # 0.4 of its 1.8 Mb/s is left, and it could have all without competition


@pytest.mark.parametrize("target", ["live", "bmv2"])
def test_a_flow_within_its_fair_share_loses_nothing_beside_a_greedy_one(tmp_path, target):
    traffic = [udp("h2", "h1", "0.8Mbps"), udp("h3", "h1", "2Mbps")]
    modest, greedy = delivered_shares(tmp_path, target, features={"scheduler": {}}, traffic=traffic)
    assert modest > 0.97
    assert greedy < 0.9


def test_a_calendar_that_bmv2_cannot_run_is_refused_before_it_starts(tmp_path):
    done = run(tmp_path, "bmv2", features={"scheduler": {"kind": "leaky_bucket", "rate": "1Mbps"}})
    assert done.returncode == 2
    assert "features.scheduler: on bmv2, P4 can neither rotate nor pause" in done.stderr

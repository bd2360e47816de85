"""The transports between Mininet hosts. The bounds leave room for a busy machine."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest

from p4fabric_lab.targets.emulation.requirements import obstacle

COMMAND = Path(sys.executable).with_name("p4fabric")


def share_a_link(folder, *settings):
    """The median queue, and each flow's bytes, in the last three of five seconds."""
    settings = [*settings, "--set", "duration=5s"]
    arguments = ["run", "two-senders", "--target", "bmv2", "--out", folder, *settings]
    subprocess.run([COMMAND, *arguments], check=True, capture_output=True, timeout=240)
    queues, gains = (
        pq.read_table(folder / f"{name}.parquet").filter(pc.field("time_ns") >= 2 * 10**9)
        for name in ("queues", "throughput")
    )
    queue_bytes = np.median(queues.filter(pc.field("peer") == "h3")["bytes"])
    return queue_bytes, np.bincount(gains["flow_id"], gains["bytes"])


@pytest.mark.skipif(bool(obstacle("bmv2")), reason=f"the bmv2 target {obstacle('bmv2')}")
def test_on_bmv2_two_hpcc_flows_share_a_link_with_a_queue_far_below_reno_s(tmp_path):
    queue_bytes, delivered_bytes = share_a_link(tmp_path / "hpcc")
    assert delivered_bytes.min() > delivered_bytes.sum() / 4
    assert delivered_bytes.sum() > 0.6 * 3 * 2e6 / 8
    assert queue_bytes < share_a_link(tmp_path / "reno", "--set", "transport=reno")[0] / 5

"""The transports between Mininet hosts. The bounds leave room for a busy machine."""

import numpy as np
import pyarrow.compute as pc

from p4fabric_lab.inputs.scenario import load_scenario
from support.emulation import needing, run_on


def share_a_link(*settings):
    """The median queue, and each flow's bytes, in the last three of five seconds."""
    tables = run_on("bmv2", load_scenario("two-senders", [*settings, "duration=5s"])).tables
    queues, gains = (
        tables[name].filter(pc.field("time_ns") >= 2 * 10**9) for name in ("queues", "throughput")
    )
    queue_bytes = np.median(queues.filter(pc.field("peer") == "h3")["bytes"])
    return queue_bytes, np.bincount(gains["flow_id"], gains["bytes"])


@needing("bmv2")
def test_on_bmv2_two_hpcc_flows_share_a_link_with_a_queue_far_below_reno_s():
    queue_bytes, delivered_bytes = share_a_link()
    assert delivered_bytes.min() > delivered_bytes.sum() / 4
    assert delivered_bytes.sum() > 0.6 * 3 * 2e6 / 8
    assert queue_bytes < share_a_link("transport=reno")[0] / 5

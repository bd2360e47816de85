"""Long flows and probes beside them, as the experiments on AC/DC and the rate limiters have."""

from collections.abc import Sequence

from p4fabric_lab.reproductions import ScenarioKeys
from p4fabric_lab.reproductions._measures import Series, goodput_gbps, percentile
from p4fabric_lab.results.database import Database

CUBIC = {"kind": "cubic", "timeout": "10ms"}  # the papers' RTOmin
SPAN_MS = 300
_HALF_NS = SPAN_MS * 10**6 // 2
_PROBE_BYTES = 1


def long_flows(ends: Sequence[tuple[str, str]], hosts: int, **keys: object) -> ScenarioKeys:
    """On one switch of 10 Gb/s. In the second half, probes go the first flow's way."""
    flows = [{"src": src, "dst": dst, "size": "1GB"} for src, dst in ends]
    probes = [
        {**flows[0], "size": f"{_PROBE_BYTES}B", "start": f"{ms}ms"}
        for ms in range(SPAN_MS // 2, SPAN_MS * 5 // 6)
    ]
    return {
        "topology": {"star": {"hosts": hosts, "rate": "10Gbps", "delay": "5us"}},
        "duration": f"{SPAN_MS}ms",
        "transport": CUBIC,
        "record": ["throughput"],
        "queue_interval": "10ms",
        "traffic": [{"flow": flow} for flow in (*flows, *probes)],
        **keys,
    }


def median_rtt_us(run: Database) -> float:
    """A probe takes two round trips, as it has a handshake. One that was repeated gives none."""
    return percentile(run, "fct_ns / 2000", 50, f"size_bytes = {_PROBE_BYTES} AND sent_packets = 2")


def settled_gbps(run: Database) -> Series:
    """The goodput of each long flow in the second half, as a column."""
    sql = f"SELECT flow_id FROM flows WHERE size_bytes > {_PROBE_BYTES} ORDER BY flow_id"
    return goodput_gbps(run, _HALF_NS, 2 * _HALF_NS)[[row["flow_id"] for row in run.rows(sql)], 1:]

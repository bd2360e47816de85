"""Section 3.2.4's CoDel and detectors. The paper only describes them, so the trials are ours."""

from collections.abc import Iterator

from p4fabric_lab.reproductions import Claim, ScenarioKeys, Simulate, Study, at_least, at_most
from p4fabric_lab.reproductions._measures import count, number
from p4fabric_lab.results.parts import Line, Part

_TARGET_US, _INTERVAL_US, _GBPS, _SENDERS, _DURATION_MS = 100, 2000, 10, 4, 200
_BULK: ScenarioKeys = {
    "topology": {"star": {"hosts": _SENDERS + 1, "rate": f"{_GBPS}Gbps", "delay": "50us"}},
    "duration": f"{_DURATION_MS}ms",
    "transport": "reno",
    "buffer": "8MB",
    "record": ["queues"],
    "traffic": [{"incast": {"senders": _SENDERS, "size": "1GB", "dst": "h1"}}],
}
_DELAY_US = f"""
    SELECT median(bytes) * 8e-3 / {_GBPS} FROM queues
    WHERE peer = 'h1' AND time_ns > {_DURATION_MS} * 1e6 / 2"""
_BUSY_PERCENT = f"""
    SELECT 100 * sum(delivered_packets) * 1514 * 8 / ({_GBPS * _DURATION_MS} * 1e6) FROM flows"""

_ORDINARY = {"poisson": {"sizes": "hadoop", "load": 0.3}}
_INCAST = {"incast": {"senders": 24, "size": "20KB", "load": 0.02}}
# By the kind of finding: where it should be, and what provokes it.
_ATTACKS = {
    "port_scan": ("h1", {"port_scan": {"src": "h1", "dst": "h20", "start": "3ms"}}),
    "ntp_amplification": (
        "h2",
        {"ntp_amplification": {"dst": "h2", "reflectors": 12, "rate": "2Gbps", "start": "3ms"}},
    ),
    "heavy_hitter": ("h3", {"udp": {"src": "h3", "dst": "h30", "rate": "7Gbps"}}),
}


def _codel(simulate: Simulate) -> Iterator[Claim | Part]:
    codel = {"target": f"{_TARGET_US}us", "interval": f"{_INTERVAL_US}us"}
    plain, managed = simulate([_BULK, {**_BULK, "features": {"codel": codel}}])
    delay_us = number(managed, _DELAY_US)
    metric = f"median queueing delay with a target of {_TARGET_US} us, us"
    yield at_most(metric, "near the target", delay_us, 2 * _TARGET_US)
    yield at_least("use of the link, %", "high", number(managed, _BUSY_PERCENT), 90)
    yield Line(f"Without CoDel the delay is {number(plain, _DELAY_US):,.0f} us.")


def _watched(*attacks: object) -> ScenarioKeys:
    shape = {"leaves": 4, "spines": 2, "hosts_per_leaf": 8}
    links = {"rate": "10Gbps", "uplink_rate": "40Gbps", "delay": "1us"}
    return {
        "topology": {"leaf_spine": {**shape, **links}},
        "duration": "30ms",
        "transport": {"kind": "dctcp", "framing": "tcp"},
        "features": {"detection": {}},
        "traffic": [_ORDINARY, _INCAST, *attacks],
    }


def _detection(simulate: Simulate) -> Iterator[Claim | Part]:
    calm, attacked = simulate([_watched(), _watched(*(item for _, item in _ATTACKS.values()))])
    # A flow is heavy only if it has sent half of what its link carries in a window of 2^23 ns.
    false_alarms = calm.row("""
        SELECT count(*) AS n FROM findings WHERE NOT (kind = 'heavy_hitter' AND EXISTS (
            FROM flows WHERE src = place AND contains(detail, src_ip || ':' || src_port || ' ')
            AND sent_packets * 1514 >= 0.97 * 5e9 / 8 * pow(2, 23) / 1e9))""")["n"]
    flows = count(calm, "flows")
    yield at_most(f"false findings among {flows:,} ordinary flows", "none", false_alarms, 0)
    for kind, (place, _) in _ATTACKS.items():
        found = count(attacked, "findings", f"kind = '{kind}' AND place = '{place}'")
        yield Claim(f"{kind} findings at {place}", "found", found, found == 1, "1")


CODEL = Study(
    "codel", "CoDel (section 3.2.4)", f"{_SENDERS} long Reno flows into one deep queue.", _codel
)
DETECTION = Study(
    "detection",
    "Heavy hitters, port scans and NTP amplification (section 3.2.4)",
    "32 hosts with Hadoop's flows and incasts, without attacks and with one of each.",
    _detection,
)

"""AC/DC and the rate limiters, between simulated hosts."""

import numpy as np
import pytest

from p4fabric_lab.errors import BadInputError
from p4fabric_lab.inputs.scenario import scenario_from
from support.radar_runs import simulate, udp

CUBIC = {"kind": "cubic", "timeout": "10ms"}
DCTCP_WITHOUT_MARKS = {"kind": "dctcp", "framing": "tcp", "ecn": {"kmin": "100MB"}}
TWO_RACKS = {
    "leaf_spine": {"leaves": 2, "spines": 2, "hosts_per_leaf": 4, "rate": "10Gbps", "delay": "2us"}
}


def star(hosts, rate="10Gbps", delay="5us"):
    return {"star": {"hosts": hosts, "rate": rate, "delay": delay}}


def flows(*ends, size="1GB"):
    return [{"flow": {"src": src, "dst": dst, "size": size}} for src, dst in ends]


def limiter(kind="spring", **tenant):
    return {"rate_limiter": {"kind": kind, "tenants": [{"host": "h1", "rate": "1Gbps", **tenant}]}}


def run(**keys):
    """The tables, each flow's goodput in Gb/s, and the longest of the ports' median queues."""
    tables = simulate(**{"duration": "40ms", "transport": CUBIC, "record": ["queues"], **keys})
    queues = (
        tables["queues"].group_by(["node", "peer"]).aggregate([("bytes", "approximate_median")])
    )
    gbps = tables["flows"]["delivered_bytes"].to_numpy() * 8 / 40e6
    return tables, gbps, max(queues["bytes_approximate_median"].to_pylist())


def test_acdc_holds_an_incast_of_47_to_two_segments_each_where_cubic_fills_the_buffer():
    incast = {"topology": star(48), "buffer": "9MB"}
    incast["traffic"] = flows(*((f"h{n}", "h1") for n in range(2, 49)))
    tables, gbps, queue_bytes = run(**incast, features={"acdc": {}})
    assert len(tables["true_losses"]) == 0
    assert queue_bytes <= 47 * 2 * 1514 < run(**incast)[2] / 10
    assert gbps == pytest.approx(np.full(47, 9.64 / 47), rel=0.05)


def test_acdc_works_across_racks_beside_telemetry_and_through_losses():
    tables, _, queue_bytes = run(
        topology=TWO_RACKS,
        features={"acdc": {}, "int": {}, "loss_radar": {}},
        traffic=flows(("h1", "h5"), ("h2", "h5"), ("h6", "h5"), size="8MB"),
        faults=[{"random_drop": {"link": ["leaf1", f"spine{n}"], "rate": 0.001}} for n in (1, 2)],
    )
    assert tables["flows"]["fct_ns"].null_count == 0
    assert len(tables["losses"]) == len(tables["true_losses"]) > 0
    assert len(tables["drops"]) == 0
    assert max(tables["queues"]["bytes"].to_pylist()) < 150_000
    assert queue_bytes < 40_000


def test_a_capped_flow_gets_its_rate_whatever_its_round_trip():
    features = {"acdc": {"classes": [{"max_rate": "2Gbps"}]}}
    for delay in ("5us", "50us"):
        keys = {"topology": star(2, delay=delay), "traffic": flows(("h1", "h2"))}
        assert run(**keys, features=features)[1] == pytest.approx([2], rel=0.03)


@pytest.mark.parametrize(("kind", "transport"), [("spring", CUBIC), ("dem", DCTCP_WITHOUT_MARKS)])
def test_a_limiter_keeps_its_rate_with_a_tenth_of_the_queue(kind, transport):
    keys = {"topology": star(2), "traffic": flows(("h1", "h2")), "transport": transport}
    _, gbps, queue_bytes = run(**keys, features=limiter(kind))
    assert 0.95 < gbps[0] < 0.98
    assert queue_bytes < run(**keys, features=limiter("plain"))[2] / 10


@pytest.mark.parametrize("delay", ["50us", "200us"])
def test_spring_s_default_thresholds_keep_the_rate_over_a_long_round_trip(delay):
    """The headers leave 96.4%. Slow start takes a few round trips of the 200 ms."""
    keys = {"topology": star(2, delay=delay), "traffic": flows(("h1", "h2")), "duration": "200ms"}
    tables = simulate(**keys, transport=CUBIC, features=limiter())
    assert tables["flows"]["delivered_bytes"][0].as_py() * 8 / 200e6 > 0.93


@pytest.mark.parametrize("count", [2, 16])
def test_a_slow_tenant_s_segments_do_not_time_out_in_its_queue(count):
    traffic = flows(*[("h1", "h2")] * count, size=f"{1600 // count}KB")
    features = limiter(rate="10Mbps")
    tables = simulate(topology=star(2), transport="cubic", features=features, traffic=traffic)
    assert max(tables["flows"]["fct_ns"].to_pylist()) < 1.6e6 * 800 / 0.9


@pytest.mark.parametrize(("max_rate", "warnings"), [("900Mbps", 1), ("1.2Gbps", 0)])
def test_a_cap_below_two_segments_in_a_round_trip_is_warned_of(max_rate, warnings):
    """That is 23,360 bits in about 22.5 us."""
    keys = {"topology": star(2), "transport": "cubic", "traffic": flows(("h1", "h2"))}
    keys["features"] = {"acdc": {"classes": [{"max_rate": max_rate}]}}
    assert sum("will be exceeded" in note for note in scenario_from(keys, "t").notes) == warnings


def test_a_tenant_s_rate_covers_all_its_paths_and_protocols_and_no_other_traffic():
    traffic = [udp("h1", dst, "2Gbps") for dst in ("h5", "h6", "h7", "h2")]
    features = limiter("plain", match=[{"dst": name} for name in ("h5", "h6", "h7")])
    _, gbps, _ = run(topology=TWO_RACKS, buffer="100KB", traffic=traffic, features=features)
    assert [gbps[:3].sum(), gbps[3]] == pytest.approx([1 / 1.042, 2 / 1.042], rel=0.02)


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"features": {"acdc": {}}, "transport": "hpcc"}, "needs reliable flows to be TCP"),
        ({"features": limiter(), "transport": {**CUBIC, "handshake": False}}, "open already"),
        ({"features": limiter("dem")}, "cubic ignores ECN"),
        ({"features": limiter(), "pfc": True}, "would stop the others"),
        ({"features": {**limiter(), "scheduler": {}}}, "each tenant has its own"),
        ({"features": limiter(host="h9")}, "tenants.0.host: unknown host 'h9'"),
        ({"features": limiter(rate="11Gbps")}, "its link has 10"),
        ({"features": limiter(high_threshold="1KB")}, "must be above"),
        ({"features": {"acdc": {"classes": [{"match": {"proto": "udp"}}]}}}, "only for TCP"),
    ],
)
def test_what_cannot_work_is_refused(keys, cause):
    scenario = {"topology": star(3), "transport": CUBIC, "traffic": flows(("h1", "h2")), **keys}
    with pytest.raises(BadInputError, match=cause):
        scenario_from(scenario, "edge")

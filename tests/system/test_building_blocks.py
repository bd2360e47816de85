"""RCP, XCP, CoDel, detection and the example of the blocks, on the simulator."""

from pathlib import Path

import pytest

from p4fabric_lab.errors import BadInputError
from p4fabric_lab.inputs.scenario import load_scenario, scenario_from
from p4fabric_lab.progress import Unwatched
from p4fabric_lab.results.database import Database
from p4fabric_lab.results.tables import complete_tables
from p4fabric_lab.targets import load_target

STAR = {"star": {"hosts": 9, "rate": "10Gbps", "delay": "10us"}}
LEAF_SPINE = {
    "leaf_spine": {"leaves": 2, "spines": 1, "hosts_per_leaf": 5, "rate": "10Gbps", "delay": "5us"}
}


def tables_of(scenario):
    outcome = load_target("sim").run(scenario.experiment, Unwatched())
    return Database(complete_tables(scenario, outcome))


def run(**keys):
    return tables_of(scenario_from({"topology": STAR, **keys}, "test"))


def flow(src, dst, **keys):
    return {"flow": {"src": src, "dst": dst, "size": "1GB", **keys}}


@pytest.mark.parametrize("kind", ["rcp", "xcp"])
def test_flows_get_their_max_min_fair_shares_and_leave_no_standing_queue(kind):
    """Four share h6's link. The fifth shares the core with one of them, and gets the rest."""
    senders = [("h1", "h6"), ("h7", "h6"), ("h8", "h6"), ("h9", "h6"), ("h2", "h10")]
    traffic = [flow(*ends) for ends in senders]
    tables = run(
        topology=LEAF_SPINE, transport=kind, traffic=traffic, duration="20ms", record=["queues"]
    )
    sql = "SELECT delivered_packets * 1078 * 8 / 20e6 AS gbps FROM flows ORDER BY flow_id"
    rates_gbps = [row["gbps"] for row in tables.rows(sql)]
    assert rates_gbps == pytest.approx([2.5, 2.5, 2.5, 2.5, 7.5], rel=0.15)
    queue = tables.row("SELECT median(bytes) AS b FROM queues WHERE peer = 'h6'")
    assert queue["b"] < 10_000
    assert not tables.rows("FROM true_losses")


def test_rcp_sends_a_lone_flow_at_the_line_rate_after_one_round_trip():
    tables = run(transport="rcp", traffic=[flow("h1", "h2", size="1MB")])
    # Two trips of 40 us and a little, and 1,000 frames of 1,078 bytes.
    assert tables.row("FROM flows")["fct_ns"] == pytest.approx(2 * 42_000 + 862_400, rel=0.01)


@pytest.mark.parametrize("kind", ["rcp", "xcp"])
@pytest.mark.parametrize(("rate_mbps", "senders"), [(10, 4), (10, 16), (10_000, 16)])
def test_an_incast_keeps_its_link_full_where_a_round_trip_holds_few_frames(
    kind, rate_mbps, senders
):
    tables = run(
        topology={"star": {"hosts": senders + 1, "rate": f"{rate_mbps}Mbps", "delay": "1us"}},
        transport=kind,
        traffic=[{"incast": {"senders": senders, "size": "100KB"}}],
    )
    wire_ns = senders * 100 * 1078 * 8000 / rate_mbps
    assert max(row["fct_ns"] for row in tables.rows("FROM flows")) < 1.15 * wire_ns


def test_xcp_sends_nothing_twice_in_an_incast_that_queues_for_many_round_trips():
    tables = run(
        topology={"star": {"hosts": 61, "rate": "10Mbps", "delay": "1us"}},
        transport="xcp",
        traffic=[{"incast": {"senders": 60, "size": "20KB"}}],
    )
    assert {row["sent_packets"] for row in tables.rows("FROM flows")} == {20}


def test_xcp_does_not_take_a_stalled_port_for_idle_and_fill_its_buffer():
    """At a thousandth of its rate, the port sends a frame less often than every four intervals."""
    tables = run(
        transport={"kind": "xcp", "timeout": "1s", "min_rate": "1Mbps"},
        traffic=[flow("h1", "h2")],
        faults=[{"degraded_link": {"link": ["s1", "h2"], "rate": "10Mbps", "at": "1ms"}}],
        duration="400ms",
        buffer="8MB",
    )
    assert not tables.rows("FROM true_losses")


def test_codel_drops_on_the_schedule_of_rfc_8289_and_loss_radar_calls_that_congestion():
    traffic = [{"udp": {"src": src, "dst": "h1", "rate": "6Gbps"}} for src in ("h2", "h3")]
    features = {"codel": {"target": "20us", "interval": "1ms"}, "loss_radar": {}}
    tables = run(traffic=traffic, duration="6ms", features=features)
    drops_ms = [row["time_ns"] / 1e6 for row in tables.rows("FROM true_losses ORDER BY time_ns")]
    # The queue grows at 2 Gb/s, so it passes 20 us of 10 Gb/s after 100 us.
    expected_ms = [1.11 + sum(k**-0.5 for k in range(1, count)) for count in range(1, 11)]
    assert drops_ms[:10] == pytest.approx(expected_ms, rel=0.025)
    for table in ("true_losses", "losses"):
        causes = tables.rows(f"SELECT cause, count(*) AS n FROM {table} GROUP BY cause")
        assert causes == [{"cause": "congestion", "n": len(drops_ms)}]
    assert tables.row("FROM drops WHERE reason = 'codel'")["packets"] == len(drops_ms)


def test_each_attack_is_one_finding_and_ordinary_traffic_is_none():
    keys = {"duration": "8ms", "transport": "reno", "features": {"detection": {"window": "2ms"}}}
    ordinary = [{"request_response": {"size": "2KB", "per_second": 50_000}}]
    assert not run(traffic=ordinary, **keys).rows("FROM findings")
    attacks = [
        {"port_scan": {"src": "h1", "dst": "h2"}},
        {"ntp_amplification": {"dst": "h3", "reflectors": 8, "rate": "1Gbps"}},
        {"udp": {"src": "h4", "dst": "h5", "rate": "5.5Gbps"}},
        {"udp": {"src": "h6", "dst": "h7", "rate": "4.5Gbps"}},
    ]
    tables = run(traffic=ordinary + attacks, **keys)
    found = sorted((row["kind"], row["place"]) for row in tables.rows("FROM findings"))
    assert found == [("heavy_hitter", "h4"), ("ntp_amplification", "h3"), ("port_scan", "h1")]
    probes = tables.row(
        "SELECT count(DISTINCT dst_port) AS ports, sum(delivered_packets) AS syns "
        "FROM flows WHERE kind = 'syn' AND proto = 6"
    )
    assert probes == {"ports": 1000, "syns": 1000}


def test_on_slow_links_a_few_packets_are_not_heavy_and_a_scan_is_still_seen():
    tables = run(
        topology={"star": {"hosts": 3, "rate": "5Mbps", "delay": "10us"}},
        features={"detection": {}},
        traffic=[flow("h1", "h2", size="20KB"), {"port_scan": {"src": "h3", "dst": "h2"}}],
        duration="1s",
    )
    assert tables.rows("SELECT kind, place FROM findings") == [{"kind": "port_scan", "place": "h3"}]


@pytest.mark.parametrize(
    ("keys", "reason"),
    [
        ({"transport": "rcp", "features": {"scheduler": {}}}, "wait in one queue"),
        ({"transport": "xcp", "features": {"priorities": {}}}, "wait in one queue"),
        ({"features": {"codel": {}, "scheduler": {}}}, "wait in one queue"),
        ({"features": {"codel": {}}, "pfc": True}, "CoDel drops packets"),
        ({"features": {"codel": {"target": "2ms", "interval": "1ms"}}}, "below the interval"),
        ({"transport": {"kind": "rcp", "error": 0.0001}}, "error"),
        ({"transport": {"kind": "hpcc", "interval": "10us"}}, "no such setting"),
        ({"traffic": [{"port_scan": {"src": "h1", "dst": "h2", "rate": "1Tbps"}}]}, "h1's 10 Gbps"),
        (
            {"traffic": [{"ntp_amplification": {"dst": "h1", "reflectors": 9, "rate": "1Gbps"}}]},
            "only 8 other hosts",
        ),
    ],
)
def test_what_cannot_work_is_refused_with_the_reason(keys, reason):
    with pytest.raises(BadInputError, match=reason):
        scenario_from({"topology": STAR, "traffic": [flow("h1", "h2")], **keys}, "test")


def test_the_census_example_counts_flows_and_their_bytes():
    path = Path(__file__).parents[2] / "examples" / "census" / "scenario.yaml"
    tables = tables_of(load_scenario(path, []))
    # h21 gets 2 Gb/s of UDP, and the ACKs of its own flow. A window is 2^20 ns.
    window_bytes = 2e9 / 8 * 2**20 / 1e9
    quiet = tables.rows("FROM census WHERE peer = 'h21' ORDER BY time_ns")[2]
    assert quiet["flows"] == 2
    assert quiet["largest_bytes"] == pytest.approx(window_bytes, rel=0.01)
    assert quiet["mean_bytes"] == pytest.approx(window_bytes / 2, rel=0.04)
    busy = tables.rows("FROM census WHERE peer = 'h1' ORDER BY time_ns")[2]
    assert busy["flows"] == pytest.approx(20, abs=3)
    assert busy["standing_bytes"] > 0

import json
import re
from dataclasses import replace
from pathlib import Path

import pyarrow as pa
import pytest

from p4fabric.apps.link_load import LinkLoad
from p4fabric.apps.loss_radar.tables import TABLES
from p4fabric.tables import SCHEMAS
from p4fabric_lab.report.charts import line_chart
from p4fabric_lab.report.topology_map import tiers
from p4fabric_lab.results.database import Database
from p4fabric_lab.results.result import Result
from p4fabric_lab.targets import Outcome
from p4fabric_lab.views import Scene, flow_radar, link_load

MARKUP = "</script><img src=x>"


def loss(ip_id, **changes):
    flow = {"src_ip": "10.0.1.1", "dst_ip": "10.0.2.1", "proto": 17, "src_port": 1, "dst_port": 2}
    where = {"time_ns": 5, "upstream": "leaf1", "downstream": "spine1", "cause": "random"}
    return flow | where | {"ip_id": ip_id, "covered": True} | changes


@pytest.fixture
def scenario(load):
    return load(
        "features.loss_radar={}",
        "traffic.0.flow={src: h1, dst: h3, size: 1KB}",
        "traffic.1.flow={src: h1, dst: h3, size: 1MB}",
        "traffic.2.udp={src: h1, dst: h3, rate: 1Gbps}",
        "faults.0.random_drop={link: [leaf1, spine1], rate: 1%}",
    )


def result_of(scenario, **rows):
    schemas = SCHEMAS | {"true_losses": SCHEMAS["losses"].append(pa.field("covered", pa.bool_()))}
    schemas |= TABLES
    tables = {name: pa.Table.from_pylist(rows.get(name, []), s) for name, s in schemas.items()}
    tables["flows"] = pa.table(
        {
            "kind": ["hpcc", "hpcc", "udp"],
            "size_bytes": [1000, 10**6, 5000],
            # Twice the ideal, which is 4 * (2 us + (1,058 + 62) B at 10 Gb/s).
            "fct_ns": [2 * 11_584, None, None],
            "sent_packets": [1, 9, 5],
            "delivered_packets": [1, 4, 5],
        }
    )
    outcome = Outcome(tables, 10**7, 100, "duration")
    return Result.of(scenario, "sim", outcome)


def test_the_score_joins_multisets_on_all_but_time_and_cause(scenario):
    truth = [loss(1), loss(1), loss(2), loss(3), loss(4, upstream="h1", covered=False)]
    found = [loss(1, time_ns=9, cause="unknown"), loss(2), loss(2), loss(3, downstream="spine2")]
    result = result_of(scenario, true_losses=truth, losses=found)
    assert result.summary["score"] == {
        "true_losses": 5,
        "uncovered": 1,
        "matched": 2,
        "missed": 2,
        "spurious": 2,
    }
    assert {part.tone for part in result.sections["score"].parts} == {"warning"}


def test_unfinished_flows_are_counted_and_udp_is_not_among_them(scenario):
    result = result_of(scenario)
    assert (
        result.summary["counts"]["finished_flows"],
        result.summary["counts"]["unfinished_flows"],
    ) == (1, 1)
    assert [
        (row["sizes"], row["unfinished"], row["slowdown_p50"])
        for row in result.summary["completion"]
    ] == [
        ("under 10 KB", 0, pytest.approx(2, abs=0.001)),
        ("1 MB and over", 1, None),
    ]


def test_what_the_controller_could_not_see_is_shown(scenario):
    gap = {"table_name": "losses", "place": "leaf1->spine1", "reason": "undecoded"}
    result = result_of(scenario, gaps=[gap | {"packets": 7}, gap], flow_counts=[{"exact": False}])
    gaps, _, inexact = result.sections["gaps"].parts
    assert "2 gaps (undecoded) in 1 place, of 7 packets and an unknown number" in gaps.text
    assert "1 row not marked exact" in inexact.text


def test_the_report_marks_faults_and_keeps_text_as_text(scenario):
    finding = {"time_ns": 1, "kind": "blackhole", "place": "spine2->leaf2", "detail": MARKUP}
    scenario = replace(scenario, path=Path("<img src=x>\udcff.yaml"), notes=(MARKUP,))
    result = result_of(scenario, findings=[finding], losses=[loss(1)])
    page = result.report().decode()
    assert "<img src=x>" not in page
    assert "&lt;img src=x&gt;" in page
    assert not re.search(r"<script[^>]* src=", page)

    figures = re.findall(r"data-figure='([^']*)'", page)
    topology = json.loads(next(figure for figure in figures if '"injected"' in figure))
    traces = {trace.get("name"): trace for trace in topology["data"]}
    # Leaves are at height 1 and spines at 2, each a quarter of the way in from a side.
    for name, x in (("injected", 0.25), ("found", 0.75)):
        assert (traces[name]["x"], traces[name]["y"]) == ([x, x, x, None], [1, 1.5, 2, None])


def test_a_fabric_is_drawn_in_its_tiers(scenario):
    assert tiers(scenario.experiment.topology) == [
        ["h1", "h2", "h3", "h4"],
        ["leaf1", "leaf2"],
        ["spine1", "spine2"],
    ]


def scene_of(scenario, database):
    return Scene(database=database, topology=scenario.experiment.topology, span_ns=10**7)


def test_a_single_reading_still_shows(scenario):
    reading = {"time_ns": 0, "until_ns": 10**7, "node": "leaf1", "peer": "h1", "bytes": 10**6}
    tables = {"link_load": pa.Table.from_pylist([reading], LinkLoad.tables["link_load"])}
    [chart] = link_load.view(scene_of(scenario, Database(tables))).parts
    [trace] = chart.figure["data"]
    assert (trace["x"], trace["y"]) == ([0, 10], [8e8, 8e8])
    [dot] = line_chart([{"name": "one", "x": 1, "y": 2}], {}, {})["data"]
    assert dot["mode"] == "markers"


def test_losses_between_distant_switches_are_not_shown_as_a_link(scenario):
    counts = {"packets": 9, "lost": 1, "exact": True, "switch": "leaf1", "epoch": 0}
    rows = pa.Table.from_pylist([loss(0, downstream=to) | counts for to in ("leaf2", "spine1")])
    database = Database({"flow_counts": rows, "flow_losses": rows})
    grid = flow_radar.view(scene_of(scenario, database)).parts[1]
    assert [row[0] for row in grid.rows] == ["leaf1->...->leaf2", "leaf1->spine1"]

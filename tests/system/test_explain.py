"""Blame for delay, against arithmetic and against the simulator's own queues."""

import json

import numpy as np
import pytest
from typer.testing import CliRunner

from p4fabric.inband.blame import Services, Waits, split_waits
from p4fabric_lab.cli import app
from p4fabric_lab.errors import BadInputError
from p4fabric_lab.inputs.scenario import load_for_repeat

# Both queue at the one uplink. The victim, from h1, sends a quarter of what the aggressor does.
SCENARIO = {
    "topology": {
        "leaf_spine": {
            **{"leaves": 2, "spines": 1, "hosts_per_leaf": 3},
            **{"rate": "10Gbps", "uplink_rate": "10Gbps", "delay": "1us"},
        }
    },
    "features": {"int": {"period": "17us"}},
    "record": ["passages"],
    "traffic": [
        {"udp": {"src": "h1", "dst": "h4", "rate": "2400Mbps", "stop": "1ms"}},
        {"udp": {"src": "h2", "dst": "h5", "rate": "9600Mbps", "stop": "1ms"}},
        {"udp": {"src": "h6", "dst": "h3", "rate": "9Gbps", "stop": "1ms"}},
    ],
}
BRIEF = "--set", "traffic=[flow: {src: h1, dst: h4, size: 10KB}]"


def command(*words):
    result = CliRunner().invoke(app, list(map(str, words)), catch_exceptions=False)
    return json.loads(result.stdout) if "json" in words else result.stdout


def run(folder, *options):
    (folder / "s.yaml").write_text(json.dumps(SCENARIO))
    command("run", folder / "s.yaml", "--out", folder / "results" / "run", *options)
    return folder / "results" / "run"


@pytest.fixture(scope="module")
def result(tmp_path_factory):
    return run(tmp_path_factory.mktemp("explain"))


def test_each_is_blamed_for_its_time_on_the_wire_during_the_wait():
    waits = Waits(*np.array([[10.0], [110], [1]]))
    owners, times = np.array([0, 1, 2]), np.array([[0.0, 30, 200], [30, 90, 300], [30, 30, 100]])
    assert split_waits(waits, Services(owners, *times), 3).tolist() == [20, 30, 0, 50]


def test_the_aggressor_comes_first_and_the_shares_add_up(result):
    answer = command("explain", result, "h1,h4", "--format", "json")
    first, second, *rest = answer["behind"]
    assert (first["flow_id"], first["place"]) == (1, "leaf1->spine1")
    assert second["behind"] == "its own packets"
    assert first["delay_ns"] / answer["delay_ns"] == pytest.approx(0.8, abs=0.05)
    assert 2 not in [each["flow_id"] for each in rest]
    for parts in ("behind", "hops"):
        assert sum(each["delay_ns"] for each in answer[parts]) == answer["delay_ns"]
    sql = "SELECT sum(left_ns - time_ns) / count(DISTINCT ip_id) n FROM passages WHERE flow_id = 0"
    [true] = command("query", result, sql, "--format", "json")
    assert answer["delay_ns"] == pytest.approx(true["n"], rel=0.03)


def test_a_flow_alone_names_one_of_the_latest_result(result, monkeypatch, tmp_path):
    monkeypatch.chdir(result.parents[1])
    assert "Flow h1:" in command("explain", 0, "--out", tmp_path)
    [finding] = command("query", tmp_path, "FROM findings", "--format", "json")
    assert "behind h2:" in finding["detail"]


def test_a_run_with_the_default_period_is_explained_as_well_as_one_with_a_short_one(
    result, tmp_path
):
    folder = run(tmp_path, "--set", "features.int={}")
    answer = command("explain", folder, 0, "--format", "json")
    assert answer == command("explain", result, 0, "--format", "json")
    assert answer != command("explain", folder, 0, "--no-repeat", "--format", "json")
    (tmp_path / "s.yaml").unlink()
    assert "could not be repeated" in command("explain", folder, 0)


def test_a_scenario_that_has_changed_since_its_run_is_not_taken_for_it(tmp_path):
    folder = run(tmp_path, *BRIEF, "--set", "features.int={}")
    (tmp_path / "s.yaml").write_text(json.dumps(SCENARIO).replace('"1us"', '"900ns"'))
    assert "do not take the same times" in command("explain", folder, 0)


APP = """
from pathlib import Path
from p4fabric.app import App
Path(__file__).with_suffix(".ran").touch()
class Idle(App): ...
"""


def test_the_code_that_a_result_names_is_run_only_if_it_is_trusted(tmp_path):
    (tmp_path / "app.py").write_text(APP)
    folder = run(tmp_path, *BRIEF, "--set", "features.int={}", "--set", "apps=[app.py]")
    (tmp_path / "app.ran").unlink()
    assert "--trust" in command("explain", folder, 0)
    assert not (tmp_path / "app.ran").exists()
    assert "was repeated" in command("explain", folder, 0, "--trust")


def test_a_repeat_exports_no_flow_a_second_time():
    overrides = ["features.flow_radar={ipfix: 127.0.0.1, flows: 7}"]
    radar = load_for_repeat("aggressor", overrides, is_trusted=True).features.flow_radar
    assert (radar.ipfix, radar.flows) == (None, 7)


def test_what_no_report_shows_is_left_unseen(tmp_path):
    only = "features.int={period: 17us, watch: [{src: h1}], burst: 10MB}"
    answer = command("explain", run(tmp_path, "--set", only), 0, "--format", "json")
    assert answer["unseen_ns"] / answer["delay_ns"] == pytest.approx(0.8, abs=0.05)


@pytest.mark.parametrize(
    ("flow", "cause"), [("h1,h2", "reported no hop"), ("h1';--", "neither"), ("7", "no flow 7")]
)
def test_a_flow_that_is_not_there_is_refused(result, flow, cause):
    with pytest.raises(BadInputError, match=cause):
        command("explain", result, flow)

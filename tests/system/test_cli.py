"""The `p4fabric` command as a user runs it."""

import json
import subprocess
import sys

import pytest

from support.command import p4fabric

SCENARIO = """\
topology:
  leaf_spine: {leaves: 2, spines: 1, hosts_per_leaf: 2, rate: 10Gbps, delay: 1us}
duration: 2ms
features: {loss_radar: {}}
record: [queues]
traffic:
  - udp: {src: h1, dst: h3, rate: 2Gbps}
  - flow: {src: h2, dst: h1, size: 20KB}
faults:
  - random_drop: {link: [leaf1, spine1], rate: 5%, one_way: true}
"""


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "s.yaml").write_text(SCENARIO)
    return tmp_path


def test_a_run_prints_its_findings_and_leaves_a_result_to_query(folder):
    run = p4fabric("run", "s.yaml", "--set", "seed=7")
    assert run.returncode == 0, run.stderr
    [result] = (folder / "results").iterdir()

    def query(sql):
        return json.loads(p4fabric("query", result, sql, "--format", "json").stdout)

    udp, hpcc = query("SELECT * FROM flows ORDER BY flow_id")
    lost = udp["sent_packets"] - udp["delivered_packets"]
    assert lost > 0
    assert query("SELECT upstream, downstream, count(*) AS n FROM losses GROUP BY ALL") == [
        {"upstream": "leaf1", "downstream": "spine1", "n": lost}
    ]
    assert udp["ideal_fct_ns"] is None
    assert hpcc["ideal_fct_ns"] <= hpcc["fct_ns"] < 1.5 * hpcc["ideal_fct_ns"]

    assert f"named {lost} of {lost} lost packets" in run.stdout
    assert "leaf1->spine1" in run.stdout
    summary = json.loads((result / "summary.json").read_text())
    assert (summary["format_version"], summary["seed"], summary["score"]["matched"]) == (1, 7, lost)
    assert {f"{table}.parquet" for table in summary["tables"]} | {
        "report.html",
        "summary.json",
    } == {path.name for path in result.iterdir()}


def test_bench_prints_json_alone_on_stdout(folder):
    bench = p4fabric("bench", "s.yaml", "--set", "traffic.0=null", "--format", "json")
    [simulator] = json.loads(bench.stdout)
    assert simulator["measures"]["finished_flows"] == 1
    # 20 packets and their ACKs cross one switch.
    assert simulator["measures"]["switch_hops"] >= 2 * 20
    assert not (folder / "results").exists()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["run", "absent.yaml"], "cannot read absent.yaml"),
        (["run", "dmeo"], "did you mean 'demo'?"),
        (["run", "s.yaml", "--set", "buffer=[red]"], "--set buffer=[red]: buffer: "),
        (["run", "s.yaml", "--target", "tofino"], "available: sim"),
        (["run", "s.yaml", "--out", "."], "not a former result"),
        (["query", ".", "SELECT 1"], "not a result"),
    ],
)
def test_bad_input_exits_2_and_writes_nothing(folder, arguments, message):
    refused = p4fabric(*arguments)
    assert (refused.returncode, refused.stdout) == (2, "")
    [line] = refused.stderr.splitlines()
    assert message in line
    assert [path.name for path in folder.iterdir()] == ["s.yaml"]


def test_help_loads_no_heavy_library():
    script = (
        "import sys; from p4fabric_lab.cli import app; "
        "app(['--help'], standalone_mode=False); print(*sys.modules)"
    )
    words = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert {"run", "query", "bench", "doctor"} <= set(words)
    assert not {"numpy", "pyarrow", "duckdb", "numba", "pydantic", "rich"} & set(words)


def test_doctor_tells_how_to_get_what_is_missing(folder, monkeypatch):
    monkeypatch.setenv("PATH", str(folder))
    monkeypatch.setenv("P4FABRIC_CACHE", str(folder / "s.yaml"))
    doctor = p4fabric("doctor")
    assert doctor.returncode == 0
    for advice in ("set P4FABRIC_CACHE", "apt install mininet", "The sim target is ready"):
        assert advice in doctor.stdout

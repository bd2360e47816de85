"""`p4fabric sweep` and `p4fabric reproduce`, as a user runs them."""

import json
import signal
import subprocess
from contextlib import ExitStack

import pytest

from support.command import P4FABRIC, started
from support.servers import dask_cluster
from support.waiting import PATIENCE_S, eventually

SCENARIO = """\
topology: {star: {hosts: 5, rate: 100Gbps, delay: 1us}}
traffic:
  - incast: {senders: 4, size: 4MB, dst: h5}
apps: [gate.py]
"""
# Only the first run gets through until the test opens it, so no sweep is over too soon.
GATE = """
import pathlib, time
from p4fabric.app import App
class Gate(App):
    async def install(self, fabric):
        begun, opened = map(pathlib.Path(__file__).with_name, ("begun", "opened"))
        while begun.exists() and not opened.exists():
            time.sleep(0.02)
        begun.touch()
"""
SENDERS = "traffic.0.incast.senders"
SWEEP = "sweep", "s.yaml", "--vary", f"{SENDERS}=1,2,3,4", "--format", "json"


@pytest.fixture
def start(tmp_path):
    """Starts `p4fabric`, and ends it with the test."""
    (tmp_path / "s.yaml").write_text(SCENARIO)
    (tmp_path / "gate.py").write_text(GATE)
    options = {"cwd": tmp_path, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with ExitStack() as running:
        yield lambda *arguments: running.enter_context(started(P4FABRIC, *arguments, **options))


def finish(process):
    output, messages = process.communicate(timeout=PATIENCE_S)
    assert process.returncode == 0, messages
    return json.loads(output), messages


def check_sharing(rows):
    """N flows that share a link take about N times as long as one would alone."""
    assert [row[SENDERS] for row in rows] == [1, 2, 3, 4]
    for row in rows:
        assert (row["status"], row["flows"]) == ("finished", row[SENDERS])
        assert row[SENDERS] <= row["slowdown_p99"] <= 1.15 * row[SENDERS]


def test_an_interrupted_sweep_resumes_and_its_runs_join_in_sql(start, tmp_path):
    first = start(*SWEEP, "--jobs", "1")
    next(line for line in first.stderr if line.startswith("[1/4]"))
    first.send_signal(signal.SIGINT)
    assert first.wait(PATIENCE_S) == 130
    stored = {path: path.stat().st_mtime_ns for path in tmp_path.glob("results/*/runs/*/*")}
    assert stored

    (tmp_path / "opened").touch()
    rows, messages = finish(start(*SWEEP))
    check_sharing(rows)
    assert "Keeping" in messages
    assert {path: path.stat().st_mtime_ns for path in stored} == stored

    [folder] = (tmp_path / "results").iterdir()
    sql = f'SELECT count(*) AS n FROM flows JOIN runs USING (run) GROUP BY "{SENDERS}" ORDER BY n'
    counts, _ = finish(start("query", folder, sql, "--format", "json"))
    assert counts == [{"n": n} for n in (1, 2, 3, 4)]
    # Three percentiles of slowdown, and the queues.
    assert (folder / "report.html").read_text().count("data-figure='") == 4


def test_a_sweep_with_one_bad_value_starts_nothing(start, tmp_path):
    refused = start("sweep", "s.yaml", "--vary", f"{SENDERS}=4,5")
    assert refused.wait(PATIENCE_S) == 2
    assert f"--vary {SENDERS}=5" in refused.stderr.read()
    assert not (tmp_path / "results").exists()


def test_a_sweep_on_dask_survives_a_worker_that_is_killed_in_a_run(start, tmp_path):
    (tmp_path / "begun").touch()
    with dask_cluster(tmp_path, "first", "second") as (client, processes):
        sweep = start(*SWEEP, "--scheduler", client.scheduler.address)

        def busy_worker():
            assert sweep.poll() is None, sweep.stderr.read()
            return next((address for address, jobs in client.processing().items() if jobs), None)

        address = eventually(busy_worker)
        processes[client.scheduler_info()["workers"][address]["name"]].kill()
        (tmp_path / "opened").touch()
        rows, messages = finish(sweep)
    check_sharing(rows)
    assert messages.count("Workers at") == 2


def test_reproduce_prints_a_papers_figures_beside_ours(start, tmp_path):
    options = "--only", "2.13", "--report", "page.html", "--format", "json"
    rows, _ = finish(start("reproduce", "hpcc", *options))
    assert len(rows) == 3
    for row in rows:
        assert row.keys() >= {"metric", "paper", "ours"}
        assert (row["experiment"], row["holds"]) == ("hpcc 2.13", True), row
    assert (tmp_path / "page.html").read_text().count("data-figure='") == 2

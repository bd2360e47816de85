"""`p4fabric sweep` and `p4fabric reproduce`, as a user runs them."""

import json
import signal
import subprocess
import sys
import time
from contextlib import ExitStack
from pathlib import Path

import pytest

SCENARIO = """\
topology: {star: {hosts: 5, rate: 100Gbps, delay: 1us}}
traffic:
  - incast: {senders: 4, size: 4MB, dst: h5}
"""
SENDERS = "traffic.0.incast.senders"
SWEEP = "sweep", "s.yaml", "--vary", f"{SENDERS}=1,2,3,4", "--format", "json"


@pytest.fixture
def start(tmp_path):
    """Starts a command of this environment, and ends it with the test."""
    (tmp_path / "s.yaml").write_text(SCENARIO)
    with ExitStack() as running:

        def start(program, *arguments, output=subprocess.PIPE):
            command = [Path(sys.executable).with_name(program), *arguments]
            process = subprocess.Popen(
                command, cwd=tmp_path, stdout=output, stderr=output, text=True
            )
            running.enter_context(process)
            running.callback(process.kill)
            return process

        yield start


def finish(process):
    output, messages = process.communicate(timeout=300)
    assert process.returncode == 0, messages
    return json.loads(output), messages


def check_sharing(rows):
    """N flows that share a link take about N times as long as one would alone."""
    assert [row[SENDERS] for row in rows] == [1, 2, 3, 4]
    for row in rows:
        assert (row["status"], row["flows"]) == ("finished", row[SENDERS])
        assert row[SENDERS] <= row["slowdown_p99"] <= 1.15 * row[SENDERS]


def test_an_interrupted_sweep_resumes_and_its_runs_join_in_sql(start, tmp_path):
    first = start("p4fabric", *SWEEP, "--jobs", "1")
    next(line for line in first.stderr if line.startswith("[1/4]"))
    first.send_signal(signal.SIGINT)
    assert first.wait(60) == 130
    stored = {path: path.stat().st_mtime_ns for path in tmp_path.glob("results/*/runs/*/*")}
    assert stored

    rows, messages = finish(start("p4fabric", *SWEEP))
    check_sharing(rows)
    assert "Keeping" in messages
    assert {path: path.stat().st_mtime_ns for path in stored} == stored

    [folder] = (tmp_path / "results").iterdir()
    sql = f'SELECT count(*) AS n FROM flows JOIN runs USING (run) GROUP BY "{SENDERS}" ORDER BY n'
    counts, _ = finish(start("p4fabric", "query", folder, sql, "--format", "json"))
    assert counts == [{"n": n} for n in (1, 2, 3, 4)]
    # Three percentiles of slowdown, and the queues.
    assert (folder / "report.html").read_text().count("data-figure='") == 4


def test_a_sweep_with_one_bad_value_starts_nothing(start, tmp_path):
    refused = start("p4fabric", "sweep", "s.yaml", "--vary", f"{SENDERS}=4,5")
    assert refused.wait(60) == 2
    assert f"--vary {SENDERS}=5" in refused.stderr.read()
    assert not (tmp_path / "results").exists()


def test_a_sweep_on_dask_survives_a_worker_that_is_killed_in_a_run(start, tmp_path):
    distributed = pytest.importorskip("distributed", reason="needs the extra `cluster`")
    cluster = str(tmp_path / "cluster.json")
    on_loopback = ("--host", "127.0.0.1", "--dashboard-address", "127.0.0.1:0", "--no-dashboard")
    common = (*on_loopback, "--scheduler-file", cluster)
    start("dask", "scheduler", "--port", "0", *common, output=subprocess.DEVNULL)
    alone = "--no-nanny", "--nthreads", "1"
    workers = {
        name: start("dask", "worker", "--name", name, *alone, *common, output=subprocess.DEVNULL)
        for name in ("first", "second")
    }
    with distributed.Client(scheduler_file=cluster, timeout=60) as client:
        client.wait_for_workers(2, timeout=60)
        sweep = start("p4fabric", *SWEEP, "--scheduler", client.scheduler.address)
        while not (busy := [address for address, jobs in client.processing().items() if jobs]):
            assert sweep.poll() is None, sweep.stderr.read()
            time.sleep(0.02)
        workers[client.scheduler_info()["workers"][busy[0]]["name"]].kill()
        rows, messages = finish(sweep)
    check_sharing(rows)
    assert messages.count("Workers at") == 2


def test_reproduce_prints_a_papers_figures_beside_ours(start, tmp_path):
    options = "--only", "2.13", "--report", "page.html", "--format", "json"
    rows, _ = finish(start("p4fabric", "reproduce", "hpcc", *options))
    assert len(rows) == 3
    for row in rows:
        assert row.keys() >= {"metric", "paper", "ours"}
        assert (row["experiment"], row["holds"]) == ("hpcc 2.13", True), row
    assert (tmp_path / "page.html").read_text().count("data-figure='") == 2

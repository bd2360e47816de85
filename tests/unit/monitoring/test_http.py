import json
import logging
import shutil
import socket
import subprocess
import sys
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from unittest.mock import Mock

import duckdb
import pyarrow as pa
import pytest
from prometheus_client.parser import text_string_to_metric_families

from p4fabric_lab.commands.status import print_status
from p4fabric_lab.errors import BadInputError, RunError
from p4fabric_lab.monitoring import limits
from p4fabric_lab.monitoring.logs import Formatter
from p4fabric_lab.monitoring.status import Measure, SwitchStatus
from p4fabric_lab.store import window
from p4fabric_lab.store.writer import Store
from support.monitoring import BEARER, TOKEN, plan_of, serving
from support.waiting import eventually

ODD_NAME = 'a"b\\c\n<i>'
UNIT = Path(__file__).parents[3] / "deploy/p4fabric.service"


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    with serving(tmp_path_factory.mktemp("daemon"), http={"token_file": "token"}) as daemon:
        yield daemon


@pytest.fixture
def daemon(shared):
    state = shared.state
    yield shared
    shared.state, shared.config_error = state, None


@pytest.fixture(autouse=True)
def _wait_for_a_busy_machine(monkeypatch):
    monkeypatch.setattr(limits, "QUERY_TIMEOUT_S", 300)


def query(daemon, sql, **more):
    return daemon.http.post("/api/v1/query", json={"sql": sql, **more})


@pytest.mark.parametrize("kind", [duckdb.InterruptException, pa.ArrowInvalid])
def test_a_store_that_is_too_slow_or_damaged_is_explained(daemon, monkeypatch, kind):
    monkeypatch.setattr(window, "read_store", Mock(side_effect=kind("no luck")))
    board = daemon.http.get("/board", params={"src": kind.__name__})
    assert (board.status_code, "This cannot be shown" in board.text) == (200, True)
    findings = daemon.http.get("/api/v1/findings")
    assert (findings.status_code, findings.json()) == (503, {"detail": "no luck"})


def test_it_is_ready_only_as_the_primary_of_every_switch(daemon, capsys):
    assert daemon.http.get("/readyz").status_code == 200
    lost = SwitchStatus("edge1", "10.0.0.1:9559", "unreachable", "connection refused")
    for change in ({"role": "standby"}, {"role": "primary", "switches": [lost]}):
        daemon.state = replace(daemon.state, **change)
        assert daemon.http.get("/readyz").status_code == 503
        assert daemon.http.get("/healthz").status_code == 200
    assert not print_status(daemon.url, None, None, "table")
    assert "edge1   10.0.0.1:9559  unreachable  connection refused" in capsys.readouterr().out


def test_status_says_when_nothing_answers():
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        with pytest.raises(RunError, match="no daemon answers"):
            print_status(f"127.0.0.1:{unheard.getsockname()[1]}", None, None, "json")


def test_the_topology_marks_a_link_that_is_down(daemon):
    daemon.state = replace(daemon.state, down_links=[("core1", "agg1")])
    links = daemon.http.get("/api/v1/topology").json()["links"]
    assert len(links) == 3 * 4**3 // 4
    assert [sorted(link["ends"]) for link in links if not link["up"]] == [["agg1", "core1"]]


def test_rows_come_back_by_sql_with_unix_times_and_their_text_whole(daemon):
    daemon.add("findings", time_ns=5, kind="loop", place="s1", detail=ODD_NAME)
    [finding] = eventually(lambda: daemon.http.get("/api/v1/findings").json())
    assert (finding["time_ns"], finding["detail"]) == (daemon.origin_ns + 5, ODD_NAME)
    (daemon.store / "drops/schema.parquet").write_text("damaged")
    answer = query(daemon, "SELECT detail FROM findings", format="csv")
    assert answer.headers["p4fabric-damaged-files"] == "1"
    assert answer.text == 'detail\n"a""b\\c\n<i>"\n'


def test_sql_reaches_no_file(daemon):
    token, copy = daemon.store.parent / "token", daemon.store.parent / "copy.csv"
    for sql in (f"FROM read_text('{token}')", f"COPY hosts TO '{copy}'; SELECT 1"):
        answer = query(daemon, sql)
        assert (answer.status_code, "Permission" in answer.text) == (400, True)
    assert not copy.exists()


def test_a_query_is_ended_at_its_limits(daemon, monkeypatch):
    monkeypatch.setattr(limits, "MAX_ANSWER_BYTES", 1000)
    assert "add a LIMIT" in query(daemon, "FROM range(100000)").text
    monkeypatch.setattr(limits, "QUERY_TIMEOUT_S", 0.1)
    assert query(daemon, "SELECT sum(range) FROM range(10000000000000)").status_code == 504


@pytest.mark.parametrize(
    "headers",
    [
        {"host": "rebound.example:9470"},
        {"host": "localhost.example"},
        {"origin": "https://elsewhere.example"},
        {"origin": "null"},
        {"sec-fetch-site": "cross-site"},
        {"sec-fetch-site": "same-site"},
    ],
)
def test_another_sites_page_is_refused(daemon, headers):
    for path in ("/api/v1/status", "/metrics", "/board"):
        assert daemon.http.get(path, headers=headers).status_code == 403
    assert daemon.http.post("/api/v1/query", headers=headers).status_code == 403


def test_a_link_from_another_site_opens_the_dashboard_but_a_frame_does_not(daemon):
    for kind, status in (("document", 200), ("iframe", 403)):
        headers = {"sec-fetch-site": "cross-site", "sec-fetch-dest": kind}
        assert daemon.http.get("/", headers=headers).status_code == status


def test_a_change_needs_the_token_as_a_bearer(daemon):
    for wrong in ({}, {"headers": {"authorization": "Bearer x"}}, {"auth": ("me", TOKEN)}):
        assert daemon.http.post("/api/v1/reload", **wrong).status_code == 401
    assert daemon.reloads == 0
    assert daemon.http.post("/api/v1/reload", headers=BEARER).status_code == 200
    assert daemon.reloads == 1
    daemon.config_error = "fabric.yaml:3: unknown key"
    refusal = daemon.http.post("/api/v1/reload", headers=BEARER)
    assert (refusal.status_code, refusal.json()) == (400, {"detail": daemon.config_error})


def test_without_a_token_nothing_changes_and_beyond_loopback_nothing_is_shown(tmp_path):
    with serving(tmp_path) as daemon:
        assert daemon.http.post("/api/v1/reload", headers=BEARER).status_code == 403
        # Only the guard is told of the wider address: the socket stays on loopback.
        daemon.monitor._state.plan = plan_of(
            tmp_path, http={"listen": "0.0.0.0:0", "token_file": "token"}
        )
        assert daemon.http.get("/metrics").status_code == 401
        assert daemon.http.get("/metrics", headers=BEARER).status_code == 200
        assert daemon.http.get("/", auth=("anyone", TOKEN)).status_code == 200
        assert daemon.http.get("/healthz").status_code == 200


@pytest.mark.parametrize(
    ("request_", "status"),
    [
        ({"content": b" " * (limits.MAX_BODY_BYTES + 1)}, 413),
        ({"content": iter([b" " * limits.MAX_BODY_BYTES, b" "])}, 413),
        ({"params": {"x": "x" * limits.MAX_HEAD_BYTES}}, 431),
        ({"content": b"[" * 60_000}, 400),
        ({"content": b'{"sql": "\\ud800", "\\ud800": 1}'}, 422),
        ({"json": {"sql": "x" * (limits.MAX_SQL_CHARACTERS + 1)}}, 422),
    ],
)
def test_a_request_past_the_limits_is_refused(daemon, request_, status):
    headers = {"content-type": "application/json"}
    assert daemon.http.post("/api/v1/query", headers=headers, **request_).status_code == status


def test_a_connection_that_never_finishes_its_headers_is_closed(daemon, monkeypatch):
    monkeypatch.setattr(limits, "ARRIVAL_TIMEOUT_S", 0.05)
    with socket.create_connection(("127.0.0.1", daemon.http.base_url.port), 60) as slow:
        slow.sendall(b"GET / HTTP/1.1\r\n")
        assert slow.recv(100) == b""


def metrics_text(daemon):
    daemon.measured = [
        Measure("malformed_messages", "Those that did not parse.", "counter", {ODD_NAME: 3}),
        Measure("decode_backlog_seconds", "How far behind it is.", "gauge", {"": 0.5}),
    ]
    daemon.add("losses", upstream="agg1", downstream="core1", cause="random")
    return eventually(
        lambda: "lost_packets_total{" in (t := daemon.http.get("/metrics").text) and t
    )


def test_metrics_keep_names_as_text(daemon):
    samples = {
        (sample.name, *sample.labels.values()): sample.value
        for family in text_string_to_metric_families(metrics_text(daemon))
        for sample in family.samples
    }
    assert samples["p4fabric_malformed_messages_total", ODD_NAME] == 3
    assert samples["p4fabric_decode_backlog_seconds",] == 0.5
    assert samples["p4fabric_switch_state", "ready", "edge1"] == 1


@pytest.mark.skipif(not shutil.which("promtool"), reason="promtool is not on PATH")
def test_promtool_accepts_the_metrics(daemon):
    check = subprocess.run(
        ["promtool", "check", "metrics"], input=metrics_text(daemon), text=True, capture_output=True
    )
    assert (check.returncode, check.stdout + check.stderr) == (0, "")


def test_the_docs_page_lists_every_operation_of_the_openapi_document(daemon):
    paths, page = daemon.http.get("/openapi.json").json()["paths"], daemon.http.get("/docs").text
    assert paths["/api/v1/reload"]["post"]["security"]
    for path, methods in paths.items():
        assert all(f"{method.upper()} {path}</h2>" in page for method in methods)
    assert "://" not in page


RULE = {"name": "r", "table": "losses", "above": 0}


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ({"http": {"listen": "0.0.0.0:9470"}}, "http: .*beyond loopback, give a token_file"),
        ({"http": {"listen": "9470"}}, "http.listen: .*not an IP address and a port"),
        ({"http": {"token_file": "absent"}}, "http.token_file: cannot read"),
        ({"http": {"certificate": "token", "key": "token"}}, "not a PEM certificate"),
        ({"storage": {"path": "token"}}, "storage.path: .*not a folder"),
        ({"storage": {"retention": 7}}, "storage.retention: .*has no unit"),
        ({"storage": {"path": "~/store"}}, "storage.path: .*write the path in full"),
        ({"alerts": {"webhook": "file:///x"}}, "alerts.webhook"),
        ({"alerts": {"webhook": "chat.example.com/secret"}}, "^(?!.*secret).*alerts.webhook"),
        ({"tables": [{"alerts": pa.schema({})}]}, "apps: the daemon has a table called 'alerts'"),
        ({"tables": [{"t": pa.schema({"time_ns": "double"})}]}, "t.time_ns .* must be of int64"),
        ({"alerts": {"rules": [RULE, RULE]}}, "rules.1.name: another alert"),
        ({"alerts": {"rules": [RULE | {"table": "loses"}]}}, "did you mean 'losses'"),
        ({"alerts": {"rules": [RULE | {"by": ["link"]}]}}, "no column 'link'"),
        ({"alerts": {"rules": [RULE | {"below": 1}]}}, "one threshold"),
        ({"alerts": {"rules": [RULE | {"filter": "true; DROP VIEW losses"}]}}, "rules.0: SQL"),
        ({"alerts": {"rules": [RULE | {"aggregate": "max(cause)"}]}}, "not a number"),
        ({"alerts": {"rules": [RULE | {"aggregate": "ip_id"}]}}, "rules.0: SQL"),
    ],
)
def test_bad_settings_are_refused_with_their_place(tmp_path, config, message):
    with pytest.raises(BadInputError, match=message):
        plan_of(tmp_path, **config)


def test_a_column_may_not_change_its_type_under_the_rows_that_are_stored(tmp_path):
    columns = {"n": pa.int64(), "at": pa.timestamp("s"), "each": pa.list_(pa.int8())}
    plan, tables = plan_of(tmp_path), {"mine": pa.schema(columns)}
    with closing(Store(plan.folder, plan.retention)) as store:
        store.commit(tables, [], 0)
    plan_of(tmp_path, [tables])
    with pytest.raises(BadInputError, match=r"mine\.n is of double, and .* holds it as int64"):
        plan_of(tmp_path, [{"mine": pa.schema({"n": pa.float64()})}])


def test_a_log_record_is_one_line_with_its_fields():
    record = logging.makeLogRecord({"msg": "lost %s", "args": ("it",), "switch": ODD_NAME})
    [line] = Formatter(as_json=True).format(record).splitlines()
    assert json.loads(line).items() >= {"message": "lost it", "switch": ODD_NAME}.items()
    assert "\n" not in Formatter(as_json=False).format(record)


def test_systemd_is_told_of_start_and_stop(tmp_path, monkeypatch):
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
        manager.bind("")
        manager.settimeout(60)
        monkeypatch.setenv("NOTIFY_SOCKET", "@" + manager.getsockname()[1:].decode())
        with serving(tmp_path):
            assert manager.recv(100) == b"READY=1"
        eventually(lambda: manager.recv(100) == b"STOPPING=1")


@pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="systemd-analyze is not on PATH")
def test_systemd_accepts_the_unit(tmp_path):
    unit = tmp_path / UNIT.name
    unit.write_text(UNIT.read_text().replace("/opt/p4fabric/bin", str(Path(sys.executable).parent)))
    check = subprocess.run(["systemd-analyze", "verify", unit], text=True, capture_output=True)
    assert check.returncode == 0
    assert UNIT.name not in check.stdout + check.stderr

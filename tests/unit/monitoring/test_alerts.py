import errno
import os
import threading
import time
from dataclasses import replace
from unittest.mock import Mock

import pyarrow as pa
import pytest

from p4fabric import failure
from p4fabric_lab.monitoring import monitor
from p4fabric_lab.monitoring.alerts import firing
from p4fabric_lab.monitoring.alerts.rules import breaches
from p4fabric_lab.monitoring.settings import Rule
from p4fabric_lab.results.database import Database
from p4fabric_lab.results.stored import open_result
from p4fabric_lab.store import recording
from p4fabric_lab.store.writer import Store
from support.monitoring import BEARER, receiving, serving
from support.waiting import eventually


@pytest.fixture(autouse=True)
def _hurry(monkeypatch):
    monkeypatch.setattr(failure, "BLIP_S", 0)
    monkeypatch.setattr(firing, "_PERIOD_S", 0.02)
    monkeypatch.setattr(recording, "_COMMIT_PERIOD_S", 0.05)
    # A busy disk must not pass for one that hangs.
    monkeypatch.setattr(recording, "_SLOW_COMMIT_S", 300)
    monkeypatch.setattr(monitor, "_LAST_COMMIT_S", 300)


def storage(daemon):
    return daemon.http.get("/api/v1/status").json()["storage"]


def states(notices):
    return [(notice["alert"], notice["place"], notice["state"]) for notice in notices]


@pytest.mark.parametrize(
    ("rule", "expected"),
    [
        ({"above": 3}, {"": 4}),
        ({"above": 4}, {}),
        ({"filter": "n > 1", "aggregate": "sum(n)", "by": ["at"], "above": 2}, {"at=y": 7}),
        ({"aggregate": "avg(n)", "by": ["at"], "below": 2}, {"at=x": 1.5}),
        ({"filter": "false", "below": 1}, {"": 0}),
        ({"filter": "false", "aggregate": "max(n)", "below": 1}, {}),
    ],
)
def test_a_rule_filters_aggregates_and_compares(rule, expected):
    database = Database({"t": pa.table({"at": ["x", "x", "y", "y"], "n": [1, 2, 3, 4]})})
    found = breaches(database, Rule(name="r", table="t", **rule))
    assert {place: breach.value for place, breach in found.items()} == expected


def test_an_alert_outlasts_a_failing_webhook_and_a_restart_and_is_told_once(tmp_path):
    rule = {"name": "lossy", "table": "losses", "by": ["upstream"], "above": 1, "every": "1s"}
    with receiving(503) as (url, notices):
        with serving(tmp_path, alerts={"webhook": url, "rules": [rule]}) as daemon:
            for upstream in ("agg1", "agg1", "agg2"):
                daemon.add("losses", upstream=upstream)
            eventually(lambda: notices)
        stopped_ns = time.time_ns()
        briefer = rule | {"window": "1s"}
        with serving(tmp_path, alerts={"webhook": url, "rules": [briefer]}) as daemon:
            eventually(lambda: notices[1:])
    assert states(notices) == [("lossy", "upstream=agg1", s) for s in ("firing", "resolved")]
    assert notices[0]["value"] == 2
    stored = open_result(daemon.store)
    assert states(stored.rows("FROM alerts")) == states(notices)
    [gap] = stored.rows("FROM gaps")
    assert gap["reason"] == "no_controller"
    assert gap["time_ns"] <= stopped_ns <= gap["until_ns"]
    assert stored.row("SELECT count(*) AS n FROM hosts") == {"n": 16}


def test_a_silenced_alert_is_told_only_when_the_silence_ends_even_after_a_reload(tmp_path):
    with (
        receiving() as (url, notices),
        serving(tmp_path, http={"token_file": "token"}, alerts={"webhook": url}) as daemon,
    ):

        def silence(duration):
            path = "/api/v1/alerts/link_down/silence"
            return daemon.http.put(path, json={"duration": duration}, headers=BEARER).json()

        silence("1h")
        daemon.state = replace(daemon.state, down_links=[("agg1", "core1")])
        eventually(lambda: silence("1h")["firing"])
        daemon.begin_term()
        eventually(lambda: silence("1h")["firing"])
        ended_ns = time.time_ns()
        assert silence("0")["silenced_until_ns"] is None
        eventually(lambda: notices)
    assert states(notices) == [("link_down", "agg1->core1", "firing")]
    assert notices[0]["time_ns"] > ended_ns


def test_a_full_disk_is_reported_and_what_could_not_wait_becomes_a_gap(tmp_path, monkeypatch):
    def fail(_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    with receiving() as (url, notices), serving(tmp_path, alerts={"webhook": url}) as daemon:
        with monkeypatch.context() as full:
            full.setattr(os, "fsync", fail)
            full.setattr(recording, "MAX_UNWRITTEN_BYTES", 5000)
            eventually(lambda: notices)
            daemon.add("findings", kind="loop")
            daemon.add("losses", cause="x" * 5000)
            eventually(lambda: storage(daemon)["dropped_rows"])
            assert "No space left on device" in storage(daemon)["error"]
            assert daemon.http.get("/readyz").status_code == 200
        eventually(lambda: notices[1:])
    assert states(notices) == [("storage_failing", "", s) for s in ("firing", "resolved")]
    stored = open_result(daemon.store)
    assert stored.rows("SELECT kind FROM findings") == [{"kind": "loop"}]
    assert stored.rows("SELECT table_name, reason FROM gaps") == [
        {"table_name": "losses", "reason": "unwritten"}
    ]
    assert not list(daemon.store.rglob("*.new"))


def test_a_commit_that_fails_for_a_moment_raises_no_alert(tmp_path, monkeypatch):
    monkeypatch.setattr(failure, "BLIP_S", 300)
    with serving(tmp_path) as daemon, monkeypatch.context() as full:
        full.setattr(os, "fsync", Mock(side_effect=OSError))
        eventually(lambda: storage(daemon)["error"])
        daemon.state = replace(daemon.state, down_links=[("agg1", "core1")])
        alerts = eventually(lambda: daemon.http.get("/api/v1/status").json()["alerts"])
    assert [each["alert"] for each in alerts] == ["link_down"]


def test_a_disk_that_hangs_is_reported_and_does_not_hold_up_the_next_term(tmp_path, monkeypatch):
    answers = threading.Event()
    with serving(tmp_path) as daemon, monkeypatch.context() as hung:
        hung.setattr(recording, "_SLOW_COMMIT_S", 0.02)
        hung.setattr(monitor, "_LAST_COMMIT_S", 0.02)
        hung.setattr(os, "fsync", lambda _: answers.wait())
        hung.setattr(recording, "Store", lambda *given: answers.wait() and Store(*given))
        try:
            daemon.begin_term()
            assert "does not answer" in eventually(lambda: storage(daemon)["error"])
        finally:
            answers.set()
        eventually(lambda: storage(daemon)["written_rows"])


def test_a_row_that_does_not_fit_its_table_is_a_gap_and_the_rest_are_stored(tmp_path):
    with serving(tmp_path) as daemon:
        daemon.on_loop(lambda: daemon.recorder.revise("drops", 1, packets="many"))
        assert eventually(lambda: storage(daemon)["dropped_rows"]) == 1
        daemon.add("findings", kind="loop")
    stored = open_result(daemon.store)
    assert stored.rows("SELECT kind FROM findings") == [{"kind": "loop"}]
    assert stored.rows("SELECT table_name FROM gaps") == [{"table_name": "drops"}]


def test_rows_are_dated_by_the_clock_as_it_was_last_set(tmp_path, monkeypatch):
    hour_ns, time_ns = 3600 * 10**9, time.time_ns
    with serving(tmp_path) as daemon:
        monkeypatch.setattr(time, "time_ns", lambda: time_ns() + hour_ns)
        daemon.add("findings", time_ns=0, kind="loop")
    [row] = open_result(daemon.store).rows("SELECT time_ns FROM findings")
    assert row["time_ns"] - daemon.origin_ns == pytest.approx(hour_ns, rel=0.01)

"""`reproduce` keeps what was measured, whatever becomes of the other experiments."""

import json
import math
import re
import threading
import time

import pytest

from p4fabric_lab.commands.reproduce import reproduce_studies
from p4fabric_lab.errors import RunError
from p4fabric_lab.reproductions import Study, at_most
from p4fabric_lab.reproductions._figures import bars
from p4fabric_lab.reproductions.presets import choose
from p4fabric_lab.studies import attempt
from p4fabric_lab.studies.choice import Chosen, choose_studies
from p4fabric_lab.studies.progress import StudyProgress

PATIENCE_S = 60


def study(name, run, target="sim", system="a"):
    return Chosen(system, "A paper", Study(name, f"Title of {name}", "", run, target))


def sound(_):
    yield at_most("small", 1, 0.5, 1)
    yield at_most("too <large>", 1, 7.25, 1)


@pytest.fixture
def page(tmp_path):
    return tmp_path / "page.html"


@pytest.fixture
def emulable(monkeypatch):
    monkeypatch.setattr(attempt, "obstacle", lambda _: None)
    monkeypatch.setattr(attempt, "missing_packages", lambda _: None)


def rows(capsys):
    found = json.loads(capsys.readouterr().out)
    return [(row["experiment"], row["ours"], row["holds"], row["criterion"]) for row in found]


def test_a_failure_ends_only_its_own_study_and_keeps_its_claims(page, capsys):
    def broken(_):
        yield at_most("first", 1, 1, 1)
        raise RunError("no route")

    with pytest.raises(RunError, match="1 experiment failed: a 1"):
        reproduce_studies([study("1", broken), study("2", sound)], page, 1, "json")
    assert rows(capsys) == [
        ("a 1", 1, True, "<= 1"),
        ("a 1", None, False, "failed: no route"),
        ("a 2", 0.5, True, "<= 1"),
        ("a 2", 7.25, False, "<= 1"),
    ]
    text = page.read_text()
    assert "failed: no route" in text
    assert text.count("too &lt;large&gt;") == 2  # among the shortfalls, and in its place


def test_what_the_machine_cannot_run_is_skipped_with_the_reason(page, capsys, monkeypatch):
    monkeypatch.setattr(attempt, "obstacle", lambda _: "needs root")
    reproduce_studies([study("1", sound, "bmv2")], page, 1, "json")
    assert rows(capsys) == [("a 1", None, False, "skipped: the bmv2 target needs root")]
    assert "skipped: the bmv2 target needs root" in page.read_text()


def test_systems_overlap_and_real_time_follows_them(emulable, page, capsys):
    together, order = threading.Barrier(2, timeout=PATIENCE_S), []

    def simulated(_):
        together.wait()
        order.append("sim")
        return ()

    def real(_):
        order.append("real")
        return sound(_)

    studies = [study("1", real, "live"), study("2", simulated), study("3", simulated, system="b")]
    reproduce_studies(studies, page, 1, "json")
    assert order == ["sim", "sim", "real"]


def test_ctrl_c_keeps_what_was_measured_and_blames_no_study(emulable, page, capsys, monkeypatch):
    has_begun = threading.Event()

    def interrupted(simulate):
        yield at_most("first", 1, 1, 1)
        has_begun.set()
        simulate.map(time.sleep, [PATIENCE_S])

    def press_ctrl_c(*_):
        has_begun.wait(PATIENCE_S)
        raise KeyboardInterrupt

    monkeypatch.setattr(StudyProgress, "ending", press_ctrl_c)
    studies = [study("1", sound), study("2", interrupted), study("3", sound, "live")]
    with pytest.raises(KeyboardInterrupt):
        reproduce_studies(studies, page, 1, "json")
    found = rows(capsys)
    assert [ours for _, ours, *_ in found] == [0.5, 7.25, 1, None, None]
    assert all(criterion.startswith("not finished") for *_, criterion in found[3:])
    assert "<b>7.25</b>" in page.read_text()


def test_a_bar_that_never_ends_is_a_gap_in_valid_json():
    figure = bars({"s": {"a": math.inf, "b": 2}}, "ms", "").figure
    assert json.loads(json.dumps(figure, allow_nan=False))["data"][0]["y"] == [None, 2]


def test_every_experiment_has_a_name_of_its_own_that_a_link_can_hold():
    names = [each.experiment for each in choose_studies(None, ())]
    assert len(set(names)) == len(names)
    assert all(re.fullmatch(r"[\w-]+ [\w.-]+", name) for name in names)


def test_long_flows_decide_among_presets_that_serve_short_ones_alike():
    ratios = {
        "hurts long flows": (0.05, 1.06),
        "best for short": (0.10, 1.00),
        "nearly as good": (0.105, 0.95),
        "best for long": (0.30, 0.80),
    }
    worst = {name: {"short p99": a, "long mean": b} for name, (a, b) in ratios.items()}
    assert choose(worst) == "nearly as good"

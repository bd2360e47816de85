"""The `transport` and `pfc` keys, and a user's own algorithm."""

from pathlib import Path

import numpy as np
import pyarrow.compute as pc
import pytest

from p4fabric_lab.algorithms import parameters_of
from p4fabric_lab.errors import RunError
from support.radar_runs import simulate

EXAMPLE = Path(__file__).parents[3] / "examples" / "swift" / "swift.py"
FIXED_RATE = """\
from p4fabric_engine.hosts.congestion_control import Record

class Parameters(Record):
    fixed_bps: float = 1e9
    repeats: int

class State(Record):
    acks: int

def start(sender, state, parameters):
    sender.rate_bps = parameters.fixed_bps

def on_ack(sender, state, parameters, ack):
    state.acks += 1
"""


@pytest.mark.parametrize(
    ("setting", "cause"),
    [
        ("transport={kind: dcqcn, eta: 0.9}", "transport.eta: dcqcn has no such setting"),
        ("transport={kind: hpcc, framing: tcp}", "hpcc has no such setting"),
        ("transport={kind: reno, recovery: irn}", "TCP recovers by SACK"),
        ("transport={ecn: {kmin: 2KB, kmax: 1KB}}", "kmax must not be below kmin"),
        ("transport={payload: 10KB}", "outside the limits"),
        ("transport=missing.py", "cannot read"),
        ("pfc={treshold: 0.1}", "did you mean 'threshold'?"),
        ("pfc={headroom: 8MB}", "need 32 MB of headroom"),
    ],
)
def test_bad_settings_are_refused(refusal, setting, cause):
    assert cause in refusal(setting)


@pytest.mark.parametrize(("word", "is_on"), [("yes", 1), ("on", 1), ("no", 0), ("off", 0)])
def test_pfc_is_switched_by_the_usual_words(load, word, is_on):
    assert bool(load(f"pfc={word}").experiment.pfc) == is_on


def test_settings_reach_the_algorithm_in_its_units_and_defaults_stretch_with_the_round_trip(load):
    transport = load("transport={kind: timely+win, t_low: 7us}").experiment.transport
    values = parameters_of(transport, base_rtt_ps=40 * 10**6)
    assert (values["window"], values["t_low_ps"], values["t_high_ps"]) == (True, 7 * 10**6, 10**9)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("state.acks += 1", "state.acks +=", "cc.py:14: SyntaxError: invalid syntax"),
        ("state.acks += 1", "state.acks = state.akcs", "cc.py:14: this does not compile: Unknown"),
        ("state.acks += 1", "state.akcs = 1", "State has no field 'akcs' that takes int"),
        ("state.acks += 1", "state.acks = len(open('f'))", "cc.py:14: this does not compile"),
        ("state.acks += 1", "state.acks = len([1, ack.rtt_ps])", "it cannot make lists"),
        ("state.acks += 1", "return 1", "must return nothing"),
        ("import Record", "import Rekord", "cc.py:1: ImportError"),
        ("acks: int", "acks: list", "each field of State must be declared as int, float or bool"),
        ("acks: int", "acks: 'State'", "each field of State must be declared as int"),
        ("acks: int", "acks: int = 1", "a flow's State begins as zeros"),
        ("def on_ack", "def on_akc", "expected a plain function `def on_ack(sender, state,"),
        (", ack):", "):", "cc.py:13: expected a plain function"),
    ],
)
def test_a_file_that_does_not_compile_is_refused_in_one_line(refusal, old, new, message):
    said = refusal("transport=cc.py", files={"cc.py": FIXED_RATE.replace(old, new)})
    assert message in said
    assert len(said.splitlines()) == 1


@pytest.mark.parametrize(
    ("parameters", "cause"),
    [
        ("{fixd: 1Gbps}", "did you mean 'fixed'?"),
        ("{fixed: 3}", "no unit"),
        ("{repeats: 0.5}", "whole"),
    ],
)
def test_a_file_s_parameters_are_checked(refusal, parameters, cause):
    setting = f"transport={{kind: cc.py, parameters: {parameters}}}"
    assert cause in refusal(setting, files={"cc.py": FIXED_RATE})


def completion_times_ns(path, size="1MB", **parameters):
    traffic = [{"flow": {"src": "h1", "dst": "h2", "size": size}}]
    transport = {"kind": str(path), "parameters": parameters}
    return simulate(transport=transport, traffic=traffic)["flows"]["fct_ns"].to_pylist()


def test_a_user_s_algorithm_sets_the_rate_and_an_edit_takes_effect(tmp_path):
    path = tmp_path / "cc.py"
    path.write_text(FIXED_RATE)
    assert completion_times_ns(path, fixed="2Gbps") == [pytest.approx(1058 * 4000, rel=0.01)]
    path.write_text(FIXED_RATE.replace("= 1e9", "= 4e9"))
    assert completion_times_ns(path) == [pytest.approx(1058 * 2000, rel=0.01)]


def test_rates_and_windows_below_zero_give_the_least_rate(tmp_path):
    path = tmp_path / "cc.py"
    steering = "sender.rate_bps = sender.window_bytes = -sender.size_bytes / 0.0"
    path.write_text(FIXED_RATE.replace("sender.rate_bps = parameters.fixed_bps", steering))
    # Two gaps between packets, at 0.01% of 10 Gb/s.
    assert completion_times_ns(path, "3KB")[0] == pytest.approx(2 * 1058 * 8000, rel=0.01)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("assert state.acks < 9, 'too many'", "cc.py:15: AssertionError: too many"),
        ("if sender.acked_bytes == 10**6: raise ValueError", "cc.py:15: ValueError"),
        ("sender.rate_bps = ack.hops[ack.hop_count].sent_bytes", "cc.py: IndexError: .*hop_count"),
        ("sender.rate_bps = RATES[state.acks]\nimport numpy\nRATES = numpy.ones(2)", "IndexError"),
        ("sender.window_bytes = 0.0 / (state.acks * 0)", "cc.py: .* NaN"),
        ("pace_window(sender, 0.0 / (state.acks * 0))", "cc.py: .* NaN"),
    ],
)
def test_an_algorithm_that_raises_or_gives_nan_fails_the_run(tmp_path, capfd, line, message):
    path = tmp_path / "cc.py"
    path.write_text(
        FIXED_RATE.replace("import Record", "import Record, pace_window") + f"    {line}"
    )
    with pytest.raises(RunError, match=message):
        completion_times_ns(path)
    assert capfd.readouterr().err == ""


def test_the_example_holds_the_round_trip_at_its_target():
    flows = [{"flow": {"src": src, "dst": "h1", "size": "10MB"}} for src in ("h2", "h3", "h4")]
    tables = simulate(
        topology={"star": {"hosts": 4, "rate": "100Gbps", "delay": "1us"}},
        transport={"kind": str(EXAMPLE), "parameters": {"target": "8us"}},
        traffic=flows,
        record=["queues"],
    )
    queue = tables["queues"].filter(pc.field("peer") == "h1")["bytes"]
    assert np.median(queue) == pytest.approx((8 - 4.18) * 12_500, rel=0.15)


def test_the_manual_shows_the_example_as_it_is():
    assert EXAMPLE.read_text() in (EXAMPLE.parents[2] / "docs/congestion-control.md").read_text()

"""CUBIC against the equations and tables of RFC 9438."""

import pytest

from support.algorithms import Steered


def run_round(flow, rtt_s):
    """Returns the segments that it sent. Four ACKs cover them."""
    sender, segments = flow.sender, flow.sender.window_bytes / 1000
    for _ in range(4):
        sender.now_ps += int(rtt_s * 1e12 / 4)
        sender.next_byte = sender.acked_bytes + int(sender.window_bytes)
        flow.acknowledge(int(segments * 250), rtt_ps=int(rtt_s * 1e12))
    return segments


def lose(flow, is_timeout=False):
    flow.sender.next_byte = flow.sender.acked_bytes + int(flow.sender.window_bytes)
    flow.call("on_loss", is_timeout)


def test_after_a_loss_the_window_follows_the_cubic_back_to_its_plateau_and_beyond():
    flow = Steered("cubic", initial_window=1000)
    lose(flow)
    windows = [run_round(flow, 0.1) for _ in range(151)]
    k_s = (300 / 0.4) ** (1 / 3)
    for rounds in (0, 30, 91, 150):
        assert windows[rounds] == pytest.approx(1000 + 0.4 * (rounds / 10 - k_s) ** 3, rel=0.005)


def test_with_short_round_trips_it_adds_9_17ths_of_a_segment_and_then_a_whole_one():
    flow = Steered("cubic", initial_window=100)
    lose(flow)
    windows = [run_round(flow, 1e-4) for _ in range(81)]
    assert windows[34] == pytest.approx(70 + 18, abs=0.2)
    assert windows[80] - windows[60] == pytest.approx(20, abs=0.2)


@pytest.mark.parametrize(("is_fast", "plateau"), [(True, 700 * 0.85), (False, 700)])
def test_a_loss_below_the_plateau_lowers_it_further_with_fast_convergence(is_fast, plateau):
    flow = Steered("cubic", initial_window=1000, fast_convergence=is_fast)
    lose(flow)
    lose(flow)
    assert flow.sender.window_bytes == pytest.approx(490_000, abs=1)
    assert flow.state.plateau_bytes == pytest.approx(plateau * 1000)


def test_after_a_time_out_it_starts_slowly_to_seven_tenths_and_its_curve_begins_flat():
    flow = Steered("cubic", initial_window=100)
    lose(flow, is_timeout=True)
    assert flow.sender.window_bytes == 1000
    for _ in range(70):
        flow.sender.next_byte = flow.sender.acked_bytes + int(flow.sender.window_bytes)
        flow.acknowledge()
    assert (flow.state.plateau_bytes, flow.state.past_plateau_s) == (70_000, 0)


@pytest.mark.parametrize(
    ("rtt_s", "loss_rate", "average"), [(0.1, 1e-4, 187), (0.1, 1e-5, 1054), (0.01, 1e-4, 120)]
)
def test_the_average_window_is_that_of_the_rfc_s_tables_1_and_2(rtt_s, loss_rate, average):
    flow = Steered("cubic", initial_window=int(average * 1.1), fast_convergence=False)
    for _ in range(10):
        lose(flow)
        windows = []
        while sum(windows) < 1 / loss_rate:
            windows.append(run_round(flow, rtt_s))
    assert sum(windows) / len(windows) == pytest.approx(average, rel=0.05)

"""HPCC's rivals, each worked through by hand from its paper or RFC."""

import pytest

from support.algorithms import FULL_BYTES, LINE_BPS, Steered
from support.bench import MICROSECOND_PS as US


def test_dcqcn_cuts_by_half_of_alpha_once_in_an_interval_however_many_marks():
    flow = Steered("dcqcn")
    for _ in range(5):
        flow.acknowledge(is_marked=True)
    flow.wait_until(100 * US)
    alpha = (255 / 256) ** 3  # one interval with marks, and three without
    assert flow.sender.rate_bps == pytest.approx(LINE_BPS * (1 - alpha / 2))


def test_dcqcn_recovers_fast_and_then_additively_and_then_by_hyper_steps():
    flow = Steered(
        "dcqcn", g=1e-12, clamp_target=True, rate_increase_bps=1e9, hyper_increase_bps=4e9
    )
    for time_us in (4, 8):
        flow.acknowledge(is_marked=True)
        flow.wait_until(time_us * US)
    rates = []
    for step in range(4):
        flow.wait_until((8 + 300 * step) * US)
        rates.append(flow.sender.rate_bps / 1e9)
    assert rates == pytest.approx([25, 37.5, (37.5 + 51) / 2, (44.25 + 55) / 2])


@pytest.mark.parametrize("name", ["dcqcn", "timely"])
def test_a_rate_s_window_is_one_round_trip_of_it_and_only_if_asked_for(name):
    assert Steered(name, window=True).sender.window_bytes == pytest.approx(FULL_BYTES)
    assert Steered(name).sender.window_bytes > 10**12


def timely_after(*rtts_us):
    flow = Steered("timely")
    flow.sender.rate_bps = 50e9
    for rtt_us in rtts_us:
        flow.sender.next_byte = flow.sender.acked_bytes + 1000
        flow.acknowledge(rtt_ps=rtt_us * US)
    return flow.sender.rate_bps / 1e9


@pytest.mark.parametrize(
    ("rtts_us", "rate_gbps"),
    [
        ((10, 40), 50.1),  # below T_low, though it rises
        ((100, 90), 50.1),
        ((100, 110), 50 * (1 - 0.8 * 0.875 * 10 / 20)),
        ((2000, 1000), 50 * (1 - 0.8 * (1 - 500 / 1000))),  # above T_high, though it falls
        ((20,) * 7, 50 + 5 * 0.1 + 0.5),
    ],
)
def test_timely_follows_the_gradient_between_its_thresholds(rtts_us, rate_gbps):
    assert timely_after(*rtts_us) == pytest.approx(rate_gbps)


def send_window(flow, marked=0):
    """Returns the next window, in segments."""
    segments = int(flow.sender.window_bytes) // 1000
    flow.sender.next_byte = flow.sender.acked_bytes + segments * 1000
    for index in range(segments):
        flow.acknowledge(is_marked=index < marked)
        sender = flow.sender
        sender.next_byte = max(sender.next_byte, sender.acked_bytes + int(sender.window_bytes))
    return flow.sender.window_bytes // 1000


def test_reno_doubles_until_a_loss_halves_it_and_then_adds_a_segment_a_round():
    flow = Steered("reno")
    assert [send_window(flow) for _ in range(2)] == [20, 40]
    flow.call("on_loss", False)
    assert flow.sender.window_bytes == 20_000
    assert [send_window(flow) for _ in range(11)][-1] == 30  # a little under one in each


def test_reno_starts_again_from_one_segment_and_a_second_time_out_keeps_its_threshold():
    flow = Steered("reno")
    send_window(flow)
    for _ in range(2):
        flow.call("on_loss", True)
    assert [send_window(flow) for _ in range(4)] == [2, 4, 8, 10]


def test_a_lost_syn_leaves_one_segment_and_all_of_slow_start():
    flow = Steered("reno")
    flow.call("on_loss", True)
    assert [send_window(flow) for _ in range(4)] == [2, 4, 8, 16]


def test_dctcp_halves_a_window_with_marks_and_a_loss_only_once():
    flow = Steered("dctcp", slow_start=True, initial_window=64)
    flow.sender.next_byte = 65_000
    flow.acknowledge(is_marked=True)
    flow.call("on_loss", False)
    assert flow.sender.window_bytes == 32_000


def test_dctcp_starts_slowly_after_a_time_out_though_its_repeats_are_marked():
    flow = Steered("dctcp", slow_start=True, initial_window=64)
    flow.sender.next_byte = 64_000
    flow.call("on_loss", True)
    for _ in range(7):
        flow.acknowledge(is_marked=True)
    assert flow.sender.window_bytes == 8000


def test_dctcp_cuts_once_a_window_by_half_of_alpha():
    flow = Steered("dctcp", slow_start=True, initial_window=64)
    flow.state.marks.alpha, flow.state.marks.round_end_byte = 0.25, 64_000
    assert send_window(flow, marked=64) == 64 * (1 - 0.25 / 2)


def test_dctcp_s_alpha_moves_a_sixteenth_of_the_way_to_the_share_of_marks():
    flow = Steered("dctcp")
    flow.state.marks.round_end_byte = 7000
    for index in range(8):
        flow.acknowledge(is_marked=index < 2)
    assert flow.state.marks.alpha == pytest.approx(15 / 16 + 0.25 / 16)

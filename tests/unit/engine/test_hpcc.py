"""Algorithm 1 of the HPCC paper, on stamps made by hand. Windows are worked out from its lines."""

import ctypes

import pytest

from p4fabric_engine.hosts.algorithms.hpcc import PER_ACK, PER_RTT
from p4fabric_engine.hosts.congestion_control import Ack
from p4fabric_engine.hosts.stamps import LastStamps, StampUnits, compare_stamps
from p4fabric_engine.native.kernels import EntryPoint
from support.algorithms import FULL_BYTES, RTT_NS, Steered


@EntryPoint
def compare(units: StampUnits, last: LastStamps, telemetry: int, now_ps: int, ack: Ack) -> None:
    compare_stamps(units, last, telemetry, now_ps, ack)


class Flow(Steered):
    def __init__(self, algorithm="hpcc", **parameters):
        super().__init__(algorithm, **{"additive_increase_bytes": 80, **parameters})
        self.units = StampUnits.allocate(tick_ps=1000, queue_unit_bytes=80)
        self.units.ps_per_byte[0], self.units.ps_per_byte[1] = 80, 20
        self.last, self.feedback = LastStamps.allocate(), Ack.allocate()

    def ack(self, *hops, path_id=1, new_round=True):
        """Each hop is (speed class, time in ns, bytes sent, bytes queued). Returns the window."""
        stamps = [
            speed << 60 | time % 2**24 << 36 | sent // 128 % 2**20 << 16 | queue // 80
            for speed, time, sent, queue in hops
        ]
        telemetry = ctypes.create_string_buffer(
            (len(hops) << 12 | path_id).to_bytes(2) + b"".join(each.to_bytes(8) for each in stamps)
        )
        if new_round:
            self.sender.acked_bytes = self.sender.next_byte + 1
        self.sender.next_byte += FULL_BYTES
        now_ps = hops[0][1] * 1000
        compare(self.units, self.last, ctypes.addressof(telemetry), now_ps, self.feedback)
        self.call("on_ack", self.feedback)
        return self.sender.window_bytes


def test_a_flow_starts_at_line_rate_with_a_window_of_one_round_trip():
    sender = Flow().sender
    assert (sender.window_bytes, sender.rate_bps) == (pytest.approx(FULL_BYTES), 1e11)


@pytest.mark.parametrize(
    ("full_bytes", "increase_bytes", "is_strict"),
    [(162_500, 81.25, True), (52_000, 50, True), (19_000, 50, False)],
    ids=["the paper's fat tree", "fewer packets than flows", "a margin under a packet"],
)
def test_the_default_increase_and_rounding_follow_from_the_full_window(
    full_bytes, increase_bytes, is_strict
):
    flow = Steered("hpcc")
    flow.sender.full_window_bytes = full_bytes
    flow.call("start")
    assert flow.state.increase_bytes == pytest.approx(increase_bytes)
    assert flow.sender.is_window_strict == is_strict


@pytest.mark.parametrize(
    ("time", "sent"), [(0, 0), (2**24 - 5, 2**27 - 128)], ids=["plain", "wrap"]
)
def test_the_window_follows_the_busiest_link_and_the_lesser_of_its_two_queues(time, sent):
    flow = Flow()
    flow.ack((0, time, sent, FULL_BYTES), (1, time, sent, 0))
    later = time + RTT_NS
    window = flow.ack(
        (0, later, sent + FULL_BYTES, 3 * FULL_BYTES), (1, later, sent + 4 * FULL_BYTES, 0)
    )
    assert window == pytest.approx(FULL_BYTES / (2 / 0.95) + 80)
    assert flow.sender.rate_bps == pytest.approx(1e11 * window / FULL_BYTES)


def test_utilisation_is_averaged_over_a_round_trip():
    flow = Flow()
    flow.ack((0, 0, 0, 4 * FULL_BYTES))
    window = flow.ack((0, RTT_NS // 4, FULL_BYTES // 4, 4 * FULL_BYTES))
    assert window == pytest.approx(FULL_BYTES / ((0.75 * 1 + 0.25 * 5) / 0.95) + 80)


def test_acks_of_one_round_do_not_compound():
    flow = Flow()
    flow.ack((0, 0, 0, FULL_BYTES))
    windows = [
        flow.ack((0, n * RTT_NS, n * FULL_BYTES, FULL_BYTES), new_round=False) for n in (1, 2)
    ]
    assert windows == pytest.approx([FULL_BYTES / (2 / 0.95) + 80] * 2)


def test_an_idle_link_gets_additive_stages_and_then_a_multiplicative_one():
    flow = Flow(max_stage=2)
    flow.ack((0, 0, 0, 9 * FULL_BYTES))
    low = flow.ack((0, RTT_NS, FULL_BYTES, 9 * FULL_BYTES))
    windows = [flow.ack((0, n * RTT_NS, (n + 1) * FULL_BYTES // 2, 0)) for n in (2, 3, 4)]
    assert windows == pytest.approx([low + 80, low + 160, (low + 160) / (0.5 / 0.95) + 80])


def test_stamps_of_another_path_are_not_compared_with_the_last():
    flow = Flow()
    flow.ack((0, 0, 0, FULL_BYTES))
    assert flow.ack((0, RTT_NS, 500 * FULL_BYTES, FULL_BYTES), path_id=2) == pytest.approx(
        FULL_BYTES
    )


def test_reacting_to_each_ack_compounds_and_reacting_once_a_round_waits():
    windows = []
    for react in (PER_ACK, PER_RTT):
        flow = Flow(react=react, additive_increase_bytes=1e-9)
        for n in range(3):
            flow.ack((0, n * RTT_NS, n * FULL_BYTES, FULL_BYTES), new_round=False)
        windows.append(flow.sender.window_bytes)
    assert windows == pytest.approx([FULL_BYTES * (0.95 / 2) ** 2, FULL_BYTES])


def test_acks_further_apart_than_the_switch_s_clock_wraps_give_the_true_interval():
    flow = Flow()
    flow.ack((0, 5, 0, 0))
    flow.ack((0, 5 + 3 * 2**24 + 7, 1280, 0))
    assert flow.feedback.hops[0].elapsed_ps == (3 * 2**24 + 7) * 1000


def test_a_backlogged_port_whose_count_has_wrapped_is_not_taken_for_idle():
    flow = Flow()
    flow.ack((1, 0, 0, FULL_BYTES))
    flow.ack((1, 2**27 // 50 + 100, 2**27 + 5000, FULL_BYTES))
    assert flow.feedback.hops[0].sent_bytes == pytest.approx(2**27 + 5000, abs=50)


def test_powertcp_divides_the_old_window_by_arrival_rate_times_backlog():
    flow = Flow("powertcp")
    flow.ack((0, 0, 0, 0))
    # Twice the link's rate came in, and with the queue there are two round trips' worth.
    window = flow.ack((0, RTT_NS, FULL_BYTES, FULL_BYTES))
    assert window == pytest.approx(0.9 * (FULL_BYTES / 4 + 80) + 0.1 * FULL_BYTES)

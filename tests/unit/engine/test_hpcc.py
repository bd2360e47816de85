"""Algorithm 1 of the HPCC paper, on stamps made by hand. Windows are worked out from its lines."""

import ctypes

import pytest

from p4fabric_engine.hosts.congestion_control import Feedback, Sender
from p4fabric_engine.hosts.hpcc import hpcc

RTT_NS = 10_240
FULL_BYTES = 128_000  # 100 Gb/s for one round trip


class Flow:
    def __init__(self, **settings):
        self.control = hpcc(
            base_rtt_ps=RTT_NS * 1000,
            speeds_bps=[10**11, 4 * 10**11],
            tick_ps=1000,
            queue_unit_bytes=80,
            **{"additive_increase_bytes": 80, **settings},
        )
        self.sender, self.state = Sender.allocate(line_rate_bps=1e11), self.control.state.allocate()
        self.control.start(self.sender, self.state, self.control.parameters)

    def ack(self, *hops, path_id=1, new_round=True):
        """Each hop is (speed class, time in ns, bytes sent, bytes queued). Returns the window."""
        stamps = ctypes.create_string_buffer(
            b"".join(
                (
                    speed << 60 | time % 2**24 << 36 | sent // 128 % 2**20 << 16 | queue // 80
                ).to_bytes(8)
                for speed, time, sent, queue in hops
            )
        )
        if new_round:
            self.sender.acked_bytes = self.sender.next_byte + 1
        self.sender.next_byte += FULL_BYTES
        feedback = Feedback.allocate(
            path_id=path_id, hop_count=len(hops), stamps=ctypes.addressof(stamps)
        )
        self.control.on_ack(self.sender, self.state, self.control.parameters, feedback)
        return self.sender.window_bytes


def test_a_flow_starts_at_line_rate_with_a_window_of_one_round_trip():
    sender = Flow().sender
    assert (sender.window_bytes, sender.rate_bps) == (pytest.approx(FULL_BYTES), 1e11)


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

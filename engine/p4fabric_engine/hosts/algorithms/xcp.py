"""XCP's sender (Katabi et al., SIGCOMM 2002), with the arithmetic that Sharma et al. leave to it.

A packet comes back with the rate that its flow should reach in one control interval. It stands for
its own span of that interval, and moves the window by that share of the difference. A window is
spread over the least round trip, and a loss halves it.
"""

from p4fabric_engine.hosts.congestion_control import Ack, Record, Sender, kernel
from p4fabric_engine.network.link import PS_PER_S

FEEDBACK, ECN = "xcp", False
_PACING_GAIN = 1.25  # so that headers and jitter do not keep a window from being used


class State(Record):
    rtt_ps: int
    min_rtt_ps: int


@kernel
def _set_window(sender: Sender, state: State, window_bytes: float) -> None:
    full_bytes = sender.line_rate_bps * state.rtt_ps / (8 * PS_PER_S)
    sender.window_bytes = max(min(window_bytes, full_bytes), sender.payload_bytes)
    sender.rate_bps = _PACING_GAIN * 8 * PS_PER_S * sender.window_bytes / state.min_rtt_ps


def start(sender: Sender, state: State, parameters: Record) -> None:
    state.rtt_ps = state.min_rtt_ps = int(sender.base_rtt_ps)
    _set_window(sender, state, 0.0)


def on_ack(sender: Sender, state: State, parameters: Record, ack: Ack) -> None:
    if ack.rtt_ps:
        state.rtt_ps, state.min_rtt_ps = ack.rtt_ps, min(ack.rtt_ps, state.min_rtt_ps)
    # A packet that no switch has limited has no interval.
    share = min(1.0, ack.span_ps / ack.interval_ps) if ack.interval_ps else 1.0
    change_bytes = (ack.allowed_bps - ack.sent_at_bps) * state.rtt_ps / (8 * PS_PER_S)
    _set_window(sender, state, sender.window_bytes + share * change_bytes)


def on_loss(sender: Sender, state: State, parameters: Record, is_timeout: bool) -> None:
    _set_window(sender, state, 0.0 if is_timeout else sender.window_bytes / 2)

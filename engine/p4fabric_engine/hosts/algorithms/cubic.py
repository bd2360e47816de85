"""CUBIC: RFC 9438. It is not paced.

Its slow start is Reno's. HyStart++ waits for 4 ms more of delay, which few fabrics can queue.
"""

from typing import Annotated

from p4fabric_engine.hosts.algorithms import reno
from p4fabric_engine.hosts.congestion_control import Ack, Record, Sender, kernel
from p4fabric_engine.native.layout import Inline
from p4fabric_engine.network.link import PS_PER_S

ECN = False
_SEGMENTS_PER_CUBIC_SECOND = 0.4  # C
_MOST_GROWTH = 1.5  # in a round trip
_RTT_GAIN = 1 / 8


class Parameters(Record):
    initial_window: int = reno.INITIAL_WINDOW
    beta: float = 0.7
    fast_convergence: bool = True


class State(Record):
    reno: Annotated[reno.State, Inline()]
    plateau_bytes: float  # W_max; 0 at first, and after a time-out
    prior_bytes: float  # cwnd_prior
    friendly_bytes: float  # W_est; 0 until a stage of congestion avoidance begins
    past_plateau_s: float  # t - K
    last_ack_ps: int
    smoothed_rtt_s: float


@kernel
def _curve_bytes(sender: Sender, state: State, past_plateau_s: float) -> float:
    """W_cubic."""
    segments = _SEGMENTS_PER_CUBIC_SECOND * past_plateau_s**3
    return state.plateau_bytes + segments * sender.payload_bytes


@kernel
def _begin_stage(sender: Sender, state: State) -> None:
    state.friendly_bytes = state.reno.window_bytes
    state.plateau_bytes = max(state.plateau_bytes, state.reno.window_bytes)
    segments = (state.plateau_bytes - state.reno.window_bytes) / sender.payload_bytes
    state.past_plateau_s = -((segments / _SEGMENTS_PER_CUBIC_SECOND) ** (1 / 3))


@kernel
def _avoid_congestion(sender: Sender, state: State, beta: float, acked_bytes: int) -> None:
    if state.friendly_bytes:
        state.past_plateau_s += (sender.now_ps - state.last_ack_ps) / PS_PER_S
    else:
        _begin_stage(sender, state)
    window_bytes = state.reno.window_bytes
    share = min(1.0, acked_bytes / window_bytes)
    alpha = 1.0 if state.friendly_bytes >= state.prior_bytes else 3 * (1 - beta) / (1 + beta)
    state.friendly_bytes += alpha * sender.payload_bytes * share
    if _curve_bytes(sender, state, state.past_plateau_s) < state.friendly_bytes:
        state.reno.window_bytes = max(window_bytes, state.friendly_bytes)
    else:
        target_bytes = _curve_bytes(sender, state, state.past_plateau_s + state.smoothed_rtt_s)
        target_bytes = min(max(target_bytes, window_bytes), _MOST_GROWTH * window_bytes)
        state.reno.window_bytes += (target_bytes - window_bytes) * share


def start(sender: Sender, state: State, parameters: Parameters) -> None:
    reno.open_window(sender, state.reno, parameters.initial_window)
    sender.window_bytes = state.reno.window_bytes


def on_ack(sender: Sender, state: State, parameters: Parameters, ack: Ack) -> None:
    """The curve's clock stands still while the window is not what limits the flow."""
    if ack.rtt_ps:
        gain = _RTT_GAIN if state.smoothed_rtt_s else 1.0
        state.smoothed_rtt_s += gain * (ack.rtt_ps / PS_PER_S - state.smoothed_rtt_s)
    if state.reno.window_bytes < state.reno.threshold_bytes:
        reno.grow(sender, state.reno, ack, 0.0)
    elif reno.may_grow(sender, state.reno, ack):
        _avoid_congestion(sender, state, parameters.beta, ack.acked_bytes)
    state.last_ack_ps = sender.now_ps
    sender.window_bytes = state.reno.window_bytes


def on_loss(sender: Sender, state: State, parameters: Parameters, is_timeout: bool) -> None:
    window_bytes = state.reno.window_bytes
    if is_timeout:
        state.plateau_bytes = 0
    elif parameters.fast_convergence and window_bytes < state.plateau_bytes:
        state.plateau_bytes = window_bytes * (1 + parameters.beta) / 2
    else:
        state.plateau_bytes = window_bytes
    if reno.is_news(sender, state.reno, is_timeout):
        state.prior_bytes = window_bytes
    state.friendly_bytes = 0
    reno.cut(sender, state.reno, parameters.beta, is_timeout)
    sender.window_bytes = state.reno.window_bytes

"""DCTCP: RFC 8257. The window is Reno's, but for a cut in proportion to the share of marks.

Without slow start it is what the HPCC paper compares with: a flow begins at line rate, and its
window is paced, and never larger than the line needs.
"""

from typing import Annotated

from p4fabric_engine.hosts.algorithms import reno
from p4fabric_engine.hosts.congestion_control import (
    Ack,
    Record,
    Sender,
    kernel,
    pace_window,
    window_of,
)
from p4fabric_engine.native.layout import Inline

# As the HPCC paper runs it. With a far lower one, the flows of an incast sink to it together, and
# then send in bursts that are marked again, with the link idle in between.
MIN_RATE_SHARE = 0.01


class Parameters(Record):
    g: float = 1 / 16
    slow_start: bool = False
    initial_window: int = reno.INITIAL_WINDOW
    additive_increase_bytes: float
    rate_increase_bps: float  # the same, as a rate


class Marks(Record):
    alpha: float
    acked_bytes: int  # in this round
    marked_bytes: int
    round_end_byte: int  # WindowEnd


class State(Record):
    reno: Annotated[reno.State, Inline()]
    marks: Annotated[Marks, Inline()]
    increase_bytes: float
    cut_end_byte: int  # one cut answers for all that was sent before it
    uncut_bytes: float  # the window before that cut, if marks caused it
    has_timed_out: bool  # if a time-out did


@kernel
def _apply(sender: Sender, state: State, parameters: Parameters) -> None:
    if parameters.slow_start:
        sender.window_bytes = state.reno.window_bytes
    else:
        pace_window(sender, state.reno.window_bytes)
        state.reno.window_bytes = sender.window_bytes


@kernel
def count_marks(sender: Sender, state: Marks, gain: float, ack: Ack) -> None:
    state.acked_bytes += ack.acked_bytes
    state.marked_bytes += ack.acked_bytes * ack.is_marked
    if sender.acked_bytes > state.round_end_byte:
        state.alpha += gain * (state.marked_bytes / state.acked_bytes - state.alpha)
        state.acked_bytes = state.marked_bytes = 0
        state.round_end_byte = max(sender.next_byte, sender.acked_bytes)


def start(sender: Sender, state: State, parameters: Parameters) -> None:
    if parameters.slow_start:
        reno.open_window(sender, state.reno, parameters.initial_window)
    else:
        state.reno.window_bytes = sender.full_window_bytes
    state.marks.alpha = 1.0
    state.increase_bytes = (
        parameters.additive_increase_bytes
        or window_of(sender, parameters.rate_increase_bps)
        or float(sender.payload_bytes)
    )
    _apply(sender, state, parameters)


def on_ack(sender: Sender, state: State, parameters: Parameters, ack: Ack) -> None:
    count_marks(sender, state.marks, parameters.g, ack)
    window = state.reno
    is_answered = sender.acked_bytes <= state.cut_end_byte
    if is_answered and not state.has_timed_out:
        return
    if ack.is_marked and not is_answered:
        state.uncut_bytes, state.has_timed_out = window.window_bytes, False
        least_bytes = min(window.window_bytes, 2 * sender.payload_bytes * parameters.slow_start)
        window.window_bytes = max(window.window_bytes * (1 - state.marks.alpha / 2), least_bytes)
        window.threshold_bytes, state.cut_end_byte = window.window_bytes, sender.next_byte
    else:
        reno.grow(sender, window, ack, state.increase_bytes)
    _apply(sender, state, parameters)


def on_loss(sender: Sender, state: State, parameters: Parameters, is_timeout: bool) -> None:
    """A window with both marks and a loss is cut once, by half."""
    if sender.acked_bytes < state.cut_end_byte and not is_timeout:
        state.reno.window_bytes = max(state.reno.window_bytes, state.uncut_bytes)
    reno.cut(sender, state.reno, 0.5, is_timeout)
    state.cut_end_byte, state.uncut_bytes, state.has_timed_out = sender.next_byte, 0, is_timeout
    _apply(sender, state, parameters)

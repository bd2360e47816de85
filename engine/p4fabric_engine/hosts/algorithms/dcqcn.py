"""DCQCN: Zhu et al., "Congestion Control for Large-Scale RDMA Deployments" (2015).

This is the form that NICs ship and that the HPCC paper measures. Cuts are spaced by a timer at the
sender, and not by the receiver's notifications; the target rate survives a run of cuts; and
increases go by time alone, with no byte counter. A marked ACK stands for the notification packet.
"""

from p4fabric_engine.hosts.congestion_control import Ack, Record, Sender, kernel, pace_rate

MIN_RATE_SHARE = 0.01
# 5 Mb/s and 50 Mb/s on a line of 25 Gb/s.
_INCREASE_SHARE, _HYPER_INCREASE_SHARE = 2e-4, 2e-3


class Parameters(Record):
    window: bool = False
    g: float = 1 / 256
    alpha_interval_ps: int = 1_000_000  # K
    decrease_interval_ps: int = 4_000_000  # T_d
    increase_interval_ps: int = 300_000_000  # T_i
    fast_recovery_steps: int = 1  # F
    rate_increase_bps: float  # R_AI
    hyper_increase_bps: float  # R_HAI
    clamp_target: bool = False


class State(Record):
    target_bps: float  # R_T
    alpha: float
    has_been_marked: bool
    first_mark_ps: int  # the intervals of alpha and of cuts are counted from here
    alpha_intervals: int  # how many of them alpha has taken in
    is_interval_marked: bool
    is_cut_due: bool
    cut_ps: int
    steps: int  # increases since the last cut


@kernel
def _update_alpha(sender: Sender, state: State, parameters: Parameters) -> None:
    """Catch up with the intervals that have ended, which saves a timer for each."""
    ended = (sender.now_ps - state.first_mark_ps) // parameters.alpha_interval_ps
    if ended > state.alpha_intervals:
        keep = 1 - parameters.g
        state.alpha = keep * state.alpha + parameters.g * state.is_interval_marked
        state.alpha *= keep ** (ended - state.alpha_intervals - 1)
        state.alpha_intervals, state.is_interval_marked = ended, False


@kernel
def _cut(sender: Sender, state: State, parameters: Parameters) -> None:
    _update_alpha(sender, state, parameters)
    if parameters.clamp_target or state.steps > 0:
        state.target_bps = sender.rate_bps
    pace_rate(sender, sender.rate_bps * (1 - state.alpha / 2), parameters.window)
    state.steps, state.is_cut_due = 0, False


@kernel
def _increase(sender: Sender, state: State, parameters: Parameters) -> None:
    line_bps, step_bps = sender.line_rate_bps, 0.0
    if state.steps == parameters.fast_recovery_steps:
        step_bps = parameters.rate_increase_bps or line_bps * _INCREASE_SHARE
    elif state.steps > parameters.fast_recovery_steps:
        step_bps = parameters.hyper_increase_bps or line_bps * _HYPER_INCREASE_SHARE
    state.target_bps = min(line_bps, state.target_bps + step_bps)
    pace_rate(sender, (sender.rate_bps + state.target_bps) / 2, parameters.window)
    state.steps += 1


def start(sender: Sender, state: State, parameters: Parameters) -> None:
    pace_rate(sender, sender.line_rate_bps, parameters.window)
    state.target_bps, state.alpha = sender.line_rate_bps, 1.0


def on_ack(sender: Sender, state: State, parameters: Parameters, ack: Ack) -> None:
    if not ack.is_marked:
        return
    if not state.has_been_marked:
        state.has_been_marked, state.first_mark_ps = True, sender.now_ps
    _update_alpha(sender, state, parameters)
    state.is_interval_marked = True
    if not state.is_cut_due:
        interval_ps = parameters.decrease_interval_ps
        wait_ps = interval_ps - (sender.now_ps - state.first_mark_ps) % interval_ps
        state.is_cut_due, state.cut_ps = True, sender.now_ps + wait_ps
        sender.timer_ps = min(sender.timer_ps, state.cut_ps)


def on_timer(sender: Sender, state: State, parameters: Parameters) -> None:
    if state.is_cut_due and sender.now_ps >= state.cut_ps:
        _cut(sender, state, parameters)
    else:
        _increase(sender, state, parameters)
    sender.timer_ps = sender.now_ps + parameters.increase_interval_ps
    if state.is_cut_due:
        sender.timer_ps = min(sender.timer_ps, state.cut_ps)

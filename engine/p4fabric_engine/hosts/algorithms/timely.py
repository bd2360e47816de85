"""Algorithm 1 of Mittal et al., "TIMELY: RTT-based Congestion Control for the Datacenter" (2015).

The paper updates on the completion of each segment of 16 to 64 KB. Packets are paced singly here,
so an update comes once in a round trip, as in the HPCC paper's comparison.
"""

from p4fabric_engine.hosts.congestion_control import Ack, Record, Sender, pace_rate

ECN = False
MIN_RATE_SHARE = 0.01
_INCREASE_SHARE = 1e-3  # 10 Mb/s on a line of 10 Gb/s
_HYPER_STEPS = 5  # after so many increases in a row, each is so many times as large


class Parameters(Record):
    window: bool = False
    g: float = 0.875  # alpha
    beta: float = 0.8
    t_low_ps: int = 50_000_000
    t_high_ps: int = 500_000_000
    min_rtt_ps: int = 20_000_000
    rate_increase_bps: float  # delta
    hyper_increase_bps: float


class State(Record):
    last_rtt_ps: int
    rtt_change_ps: float  # rtt_diff
    increases: int  # in a row
    last_update_byte: int


def start(sender: Sender, state: State, parameters: Parameters) -> None:
    pace_rate(sender, sender.line_rate_bps, parameters.window)


def on_ack(sender: Sender, state: State, parameters: Parameters, ack: Ack) -> None:
    if ack.rtt_ps == 0 or sender.acked_bytes <= state.last_update_byte:
        return
    last_rtt_ps = state.last_rtt_ps
    state.last_rtt_ps, state.last_update_byte = ack.rtt_ps, sender.next_byte
    if last_rtt_ps == 0:
        return
    state.rtt_change_ps += parameters.g * (ack.rtt_ps - last_rtt_ps - state.rtt_change_ps)
    gradient = state.rtt_change_ps / parameters.min_rtt_ps
    excess = (
        1 - parameters.t_high_ps / ack.rtt_ps if ack.rtt_ps > parameters.t_high_ps else gradient
    )
    if ack.rtt_ps >= parameters.t_low_ps and excess > 0:
        pace_rate(sender, sender.rate_bps * (1 - parameters.beta * excess), parameters.window)
        state.increases = 0
        return
    step_bps = parameters.rate_increase_bps or sender.line_rate_bps * _INCREASE_SHARE
    if state.increases >= _HYPER_STEPS:
        step_bps = parameters.hyper_increase_bps or _HYPER_STEPS * step_bps
    pace_rate(sender, sender.rate_bps + step_bps, parameters.window)
    state.increases += 1

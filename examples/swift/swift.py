"""The core of Swift (Kumar et al., SIGCOMM 2020): hold the round trip at a target."""

from p4fabric_engine.hosts.congestion_control import Ack, Record, Sender, pace_window


class Parameters(Record):
    target_ps: int = 10_000_000
    increase_bytes: float = 1000
    beta: float = 0.8


class State(Record):
    last_cut_ps: int


def start(sender: Sender, state: State, parameters: Parameters) -> None:
    pace_window(sender, sender.full_window_bytes)


def on_ack(sender: Sender, state: State, parameters: Parameters, ack: Ack) -> None:
    window = sender.window_bytes
    if 0 < ack.rtt_ps < parameters.target_ps:
        window += parameters.increase_bytes * min(1, ack.acked_bytes / window)
    elif 0 < ack.rtt_ps < sender.now_ps - state.last_cut_ps:
        window *= max(0.5, 1 - parameters.beta * (1 - parameters.target_ps / ack.rtt_ps))
        state.last_cut_ps = sender.now_ps
    pace_window(sender, window)

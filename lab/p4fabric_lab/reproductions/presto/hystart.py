"""CUBIC with HyStart (Ha and Rhee, 2011), which the paper's Linux has on by default.

Slow start ends when a round's ACKs have lasted half the least round trip, as the path is then full.
HyStart's other sign, a delay that has grown by milliseconds, would come later in a datacenter.
"""

from typing import Annotated

from p4fabric_engine.hosts.algorithms import cubic
from p4fabric_engine.hosts.congestion_control import Ack, Record, Sender, kernel
from p4fabric_engine.native.layout import Inline

ECN = False
_LEAST_SEGMENTS = 16

Parameters = cubic.Parameters
_start, _on_ack, _on_loss = kernel(cubic.start), kernel(cubic.on_ack), kernel(cubic.on_loss)


class State(Record):
    cubic: Annotated[cubic.State, Inline()]
    least_rtt_ps: int
    round_began_ps: int
    round_end_byte: int


def start(sender: Sender, state: State, parameters: Parameters) -> None:
    _start(sender, state.cubic, parameters)


def on_ack(sender: Sender, state: State, parameters: Parameters, ack: Ack) -> None:
    if ack.rtt_ps and not 0 < state.least_rtt_ps < ack.rtt_ps:
        state.least_rtt_ps = ack.rtt_ps
    if sender.acked_bytes > state.round_end_byte:
        state.round_began_ps, state.round_end_byte = sender.now_ps, sender.next_byte
    window = state.cubic.reno
    is_full = 0 < state.least_rtt_ps < 2 * (sender.now_ps - state.round_began_ps)
    if is_full and window.window_bytes >= _LEAST_SEGMENTS * sender.payload_bytes:
        window.threshold_bytes = min(window.threshold_bytes, window.window_bytes)
    _on_ack(sender, state.cubic, parameters, ack)


def on_loss(sender: Sender, state: State, parameters: Parameters, is_timeout: bool) -> None:
    _on_loss(sender, state.cubic, parameters, is_timeout)

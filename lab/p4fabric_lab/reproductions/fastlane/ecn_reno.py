"""NewReno that takes ECN's mark for a loss, once in a window (RFC 3168)."""

from typing import Annotated

from p4fabric_engine.hosts.algorithms import reno
from p4fabric_engine.hosts.congestion_control import Ack, Record, Sender
from p4fabric_engine.native.layout import Inline

Parameters = reno.Parameters


class State(Record):
    reno: Annotated[reno.State, Inline()]
    cut_until_byte: int


def start(sender: Sender, state: State, parameters: Parameters) -> None:
    reno.open_window(sender, state.reno, parameters.initial_window)
    sender.window_bytes = state.reno.window_bytes


def on_ack(sender: Sender, state: State, parameters: Parameters, ack: Ack) -> None:
    if not ack.is_marked:
        reno.grow(sender, state.reno, ack, sender.payload_bytes)
    elif sender.acked_bytes > state.cut_until_byte:
        reno.cut(sender, state.reno, 0.5, False)
        state.cut_until_byte = sender.next_byte
    sender.window_bytes = state.reno.window_bytes


def on_loss(sender: Sender, state: State, parameters: Parameters, is_timeout: bool) -> None:
    if is_timeout or sender.acked_bytes >= state.cut_until_byte:
        reno.cut(sender, state.reno, 0.5, is_timeout)
        state.cut_until_byte = sender.next_byte
    sender.window_bytes = state.reno.window_bytes

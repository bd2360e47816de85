"""Addanki, Michel and Schmid, "PowerTCP: Pushing the Performance Limits of Datacenter Networks".

A port's power is the rate at which bytes arrive, times the bytes that it holds in its queue and in
one round trip. The window is divided by the greatest power on the path, as a share of that of a
full link with no queue. The old window is the one of the last round trip's end.
"""

from p4fabric_engine.hosts.congestion_control import Ack, Record, Sender, kernel, pace_window

STAMPS, ECN = True, False
_EXPECTED_FLOWS = 100  # N. So many flows on one link queue a round trip's worth of bytes.


class Parameters(Record):
    gamma: float = 0.9
    additive_increase_bytes: float  # beta


class State(Record):
    power: float  # smoothed and normalised
    old_window_bytes: float
    last_update_byte: int


@kernel
def _measure_power(sender: Sender, state: State, ack: Ack) -> None:
    highest, interval_ps = 0.0, 0.0
    for index in range(ack.hop_count):
        hop = ack.hops[index]
        arrived_bytes = hop.sent_bytes + hop.queue_bytes - hop.last_queue_bytes
        current = arrived_bytes * hop.ps_per_byte / hop.elapsed_ps
        voltage = 1 + hop.queue_bytes * hop.ps_per_byte / sender.base_rtt_ps
        if current * voltage > highest:
            highest, interval_ps = current * voltage, hop.elapsed_ps
    weight = min(1.0, interval_ps / sender.base_rtt_ps)
    state.power = (1 - weight) * state.power + weight * highest


def start(sender: Sender, state: State, parameters: Parameters) -> None:
    sender.window_bytes = state.old_window_bytes = sender.full_window_bytes
    state.power = 1.0


def on_ack(sender: Sender, state: State, parameters: Parameters, ack: Ack) -> None:
    if ack.hop_count == 0:
        state.last_update_byte = sender.next_byte
        return
    _measure_power(sender, state, ack)
    beta = parameters.additive_increase_bytes or sender.full_window_bytes / _EXPECTED_FLOWS
    wanted_bytes, gamma = state.old_window_bytes / state.power + beta, parameters.gamma
    pace_window(sender, gamma * wanted_bytes + (1 - gamma) * sender.window_bytes)
    if sender.acked_bytes > state.last_update_byte:
        state.old_window_bytes, state.last_update_byte = sender.window_bytes, sender.next_byte

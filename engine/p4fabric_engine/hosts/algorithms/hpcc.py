"""HPCC's sender: Algorithm 1 of Li et al., "HPCC: High Precision Congestion Control" (2019).

The paper leaves open how small and large a window may get. It stays between the windows of the
least rate and of the line's. As in the paper, the bytes in flight stay within the window; its
authors' simulator lets one more packet go.

The paper takes a round trip to hold many packets, and there are two departures where it holds few.
The rule of thumb for W_AI counts no more flows than can each have a packet in flight. And if the
margin of 1 - eta is under a packet, a window is rounded up, or a lone flow could not reach eta.
"""

from p4fabric_engine.hosts.congestion_control import (
    Ack,
    Record,
    Sender,
    kernel,
    pace_window,
    window_of,
)

STAMPS, ECN = True, False
# The paper's way, and the two that it is compared with.
BOTH, PER_ACK, PER_RTT = range(3)
_EXPECTED_FLOWS = 100  # N, on one link, in the paper's rule of thumb for W_AI


class Parameters(Record):
    eta: float = 0.95
    max_stage: int = 0
    additive_increase_bytes: float  # W_AI
    rate_increase_bps: float  # the same, as a rate
    react: int = BOTH


class State(Record):
    utilisation: float  # U
    reference_window_bytes: float  # W^c
    increase_bytes: float
    stage: int  # incStage
    last_update_byte: int  # lastUpdateSeq


@kernel
def _measure_inflight(sender: Sender, state: State, ack: Ack) -> None:
    highest, interval_ps = 0.0, 0.0
    for index in range(ack.hop_count):
        hop = ack.hops[index]
        queue_bytes = min(hop.queue_bytes, hop.last_queue_bytes)
        bytes_per_ps = queue_bytes / sender.base_rtt_ps + hop.sent_bytes / hop.elapsed_ps
        utilisation = bytes_per_ps * hop.ps_per_byte
        if utilisation > highest:
            highest, interval_ps = utilisation, hop.elapsed_ps
    weight = min(1.0, interval_ps / sender.base_rtt_ps)
    state.utilisation = (1 - weight) * state.utilisation + weight * highest


@kernel
def _compute_window(sender: Sender, state: State, parameters: Parameters, update: bool) -> None:
    window_bytes, stage = state.reference_window_bytes, state.stage + 1
    if state.utilisation >= parameters.eta or state.stage >= parameters.max_stage:
        window_bytes, stage = window_bytes * parameters.eta / state.utilisation, 0
    pace_window(sender, window_bytes + state.increase_bytes)
    if update:
        state.reference_window_bytes, state.stage = sender.window_bytes, stage


def start(sender: Sender, state: State, parameters: Parameters) -> None:
    sender.window_bytes = state.reference_window_bytes = sender.full_window_bytes
    state.utilisation = 1.0
    spare_bytes = sender.full_window_bytes * (1 - parameters.eta)
    sender.is_window_strict = spare_bytes >= sender.payload_bytes
    flows = min(_EXPECTED_FLOWS, sender.full_window_bytes / sender.payload_bytes)
    state.increase_bytes = (
        parameters.additive_increase_bytes
        or window_of(sender, parameters.rate_increase_bps)
        or spare_bytes / flows
    )


def on_ack(sender: Sender, state: State, parameters: Parameters, ack: Ack) -> None:
    if ack.hop_count == 0:
        state.last_update_byte = sender.next_byte
        return
    _measure_inflight(sender, state, ack)
    update = sender.acked_bytes > state.last_update_byte or parameters.react == PER_ACK
    if update or parameters.react == BOTH:
        _compute_window(sender, state, parameters, update)
    if update:
        state.last_update_byte = sender.next_byte

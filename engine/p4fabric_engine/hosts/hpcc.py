"""HPCC's sender: Algorithm 1 of Li et al., "HPCC: High Precision Congestion Control" (2019).

The paper leaves open how small and large a window may get. It stays between the window that
fills the host's link and a ten-thousandth of that.
"""

from collections.abc import Sequence
from typing import Annotated

from p4fabric_engine.hosts.congestion_control import CongestionControl, Feedback, Sender
from p4fabric_engine.hosts.frames import MAX_HOPS, STAMP_BYTES
from p4fabric_engine.native.kernels import EntryPoint, kernel
from p4fabric_engine.native.layout import Inline
from p4fabric_engine.native.machine import read64
from p4fabric_engine.native.records import Array, Record
from p4fabric_engine.network.link import PS_PER_S, ps_per_byte

_SPEED_CLASSES = 16
_TX_UNIT_BYTES = 128
_LEAST_WINDOW_SHARE = 1e-4
_EXPECTED_FLOWS = 100  # on one link, for the paper's rule of thumb for W_AI


class Parameters(Record):
    target_utilisation: float  # eta
    max_stage: int
    additive_increase_bytes: float  # W_AI; negative for the rule of thumb
    base_rtt_ps: float  # T
    tick_ps: int
    queue_unit_bytes: int
    ps_per_byte: Annotated[Array[float], Inline(_SPEED_CLASSES)]  # 1 / B, by speed class


class State(Record):
    utilisation: float  # U
    reference_window_bytes: float  # W^c
    stage: int  # incStage
    last_update_byte: int  # lastUpdateSeq
    path_id: int
    hop_count: int
    stamps: Annotated[Array[int], Inline(MAX_HOPS)]  # L


@kernel
def _unpack(stamp: int) -> tuple[int, int, int, int]:
    """Speed class, time, bytes sent and queue length."""
    return stamp >> 60 & 0xF, stamp >> 36 & 0xFFFFFF, stamp >> 16 & 0xFFFFF, stamp & 0xFFFF


@kernel
def _measure_inflight(state: State, parameters: Parameters, feedback: Feedback) -> None:
    highest, interval_ps = 0.0, 0.0
    for hop in range(feedback.hop_count):
        speed, time, sent, queue = _unpack(read64(feedback.stamps + hop * STAMP_BYTES))
        _, last_time, last_sent, last_queue = _unpack(state.stamps[hop])
        elapsed_ps = float((time - last_time & 0xFFFFFF) * parameters.tick_ps)
        if elapsed_ps == 0:
            continue
        sent_bytes = (sent - last_sent & 0xFFFFF) * _TX_UNIT_BYTES
        queue_bytes = min(queue, last_queue) * parameters.queue_unit_bytes
        bytes_per_ps = queue_bytes / parameters.base_rtt_ps + sent_bytes / elapsed_ps
        utilisation = bytes_per_ps * parameters.ps_per_byte[speed]
        if utilisation > highest:
            highest, interval_ps = utilisation, elapsed_ps
    weight = min(1.0, interval_ps / parameters.base_rtt_ps)
    state.utilisation = (1 - weight) * state.utilisation + weight * highest


@kernel
def _full_window_bytes(sender: Sender, parameters: Parameters) -> float:
    return sender.line_rate_bps * parameters.base_rtt_ps * (1 / (8 * PS_PER_S))


@kernel
def _compute_window(sender: Sender, state: State, parameters: Parameters, update: bool) -> None:
    full_bytes = _full_window_bytes(sender, parameters)
    increase_bytes = parameters.additive_increase_bytes
    if increase_bytes < 0:
        increase_bytes = full_bytes * (1 - parameters.target_utilisation) * (1 / _EXPECTED_FLOWS)
    window_bytes, stage = state.reference_window_bytes, state.stage + 1
    if state.utilisation >= parameters.target_utilisation or state.stage >= parameters.max_stage:
        window_bytes, stage = window_bytes * parameters.target_utilisation / state.utilisation, 0
    window_bytes = min(
        full_bytes, max(window_bytes + increase_bytes, full_bytes * _LEAST_WINDOW_SHARE)
    )
    if update:
        state.reference_window_bytes, state.stage = window_bytes, stage
    sender.window_bytes = window_bytes
    sender.rate_bps = window_bytes * (8.0 * PS_PER_S) / parameters.base_rtt_ps


@EntryPoint
def start(sender: Sender, state: State, parameters: Parameters) -> int:
    sender.rate_bps = sender.line_rate_bps
    sender.window_bytes = state.reference_window_bytes = _full_window_bytes(sender, parameters)
    state.utilisation = 1.0
    state.stage = 0
    state.hop_count = 0
    return 0


@EntryPoint
def on_ack(sender: Sender, state: State, parameters: Parameters, feedback: Feedback) -> int:
    if 0 < feedback.hop_count == state.hop_count and feedback.path_id == state.path_id:
        _measure_inflight(state, parameters, feedback)
        update = sender.acked_bytes > state.last_update_byte
        _compute_window(sender, state, parameters, update)
        if update:
            state.last_update_byte = sender.next_byte
    else:  # the first stamps of a path have nothing to be compared with
        state.hop_count, state.path_id = feedback.hop_count, feedback.path_id
        state.last_update_byte = sender.next_byte
    for hop in range(feedback.hop_count):
        state.stamps[hop] = read64(feedback.stamps + hop * STAMP_BYTES)
    return 0


def hpcc(
    *,
    base_rtt_ps: int,
    speeds_bps: Sequence[int],
    tick_ps: int,
    queue_unit_bytes: int,
    target_utilisation: float = 0.95,
    max_stage: int = 0,
    additive_increase_bytes: float | None = None,
) -> CongestionControl:
    """`speeds_bps`, `tick_ps` and `queue_unit_bytes` say what the switches' stamps mean."""
    if len(speeds_bps) > _SPEED_CLASSES:
        raise ValueError(f"a stamp tells {_SPEED_CLASSES} link rates apart, not {len(speeds_bps)}")
    parameters = Parameters.allocate(
        target_utilisation=target_utilisation,
        max_stage=max_stage,
        additive_increase_bytes=-1 if additive_increase_bytes is None else additive_increase_bytes,
        base_rtt_ps=base_rtt_ps,
        tick_ps=tick_ps,
        queue_unit_bytes=queue_unit_bytes,
    )
    for speed, rate_bps in enumerate(speeds_bps):
        parameters.ps_per_byte[speed] = ps_per_byte(rate_bps)
    return CongestionControl(start, on_ack, State, parameters)

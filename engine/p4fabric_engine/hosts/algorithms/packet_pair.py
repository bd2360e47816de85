"""Packet-pair flow control, from Sharma et al., "Approximating Fair Queueing on Reconfigurable
Switches" (NSDI 2018), after Keshav (1991).

Under fair queueing, two packets that leave together arrive as far apart as the flow's fair share
allows. So one round trip finds the rate. ECN's marks then slow it as in DCTCP, to drain what
errors have queued, and a bound on the bytes in flight makes room for a newcomer at once.
"""

from typing import Annotated

from p4fabric_engine.hosts.algorithms import dctcp
from p4fabric_engine.hosts.congestion_control import Ack, Record, Sender, kernel
from p4fabric_engine.native.layout import Inline
from p4fabric_engine.network.link import PS_PER_S

PAIRS = True
_MAX_GAIN = 0.5


class Parameters(Record):
    g: float = 1 / 16
    window_factor: float = 1.5  # CWND_FACTOR
    first_spacing_bytes: int  # makes the first pair span two rounds that are longer than a packet


class State(Record):
    marks: Annotated[dctcp.Marks, Inline()]
    ps_per_byte: float  # the mean gap; 0 until a pair has been timed
    min_rtt_ps: int


@kernel
def _probe(sender: Sender, state: State, parameters: Parameters) -> None:
    """One pair at a time."""
    state.ps_per_byte = 0
    sender.window_bytes, sender.rate_bps = 1, sender.line_rate_bps
    sender.pair_spacing_bytes = parameters.first_spacing_bytes


def start(sender: Sender, state: State, parameters: Parameters) -> None:
    _probe(sender, state, parameters)


def on_ack(sender: Sender, state: State, parameters: Parameters, ack: Ack) -> None:
    dctcp.count_marks(sender, state.marks, parameters.g, ack)
    if ack.rtt_ps:
        state.min_rtt_ps = min(ack.rtt_ps, state.min_rtt_ps or ack.rtt_ps)
    if not ack.pair_ps_per_byte:
        return
    rtt_ps = state.min_rtt_ps or sender.base_rtt_ps
    # The mean reaches back about one round trip.
    gain = min(_MAX_GAIN, 2 * sender.payload_bytes * state.ps_per_byte / rtt_ps) or 1.0
    state.ps_per_byte += gain * (ack.pair_ps_per_byte - state.ps_per_byte)
    sender.rate_bps = 8 * PS_PER_S / state.ps_per_byte * (1 - state.marks.alpha / 2)
    sender.window_bytes = parameters.window_factor * rtt_ps / state.ps_per_byte
    sender.pair_spacing_bytes = 0


def on_loss(sender: Sender, state: State, parameters: Parameters, is_timeout: bool) -> None:
    if is_timeout:
        _probe(sender, state, parameters)

"""Reno's window: RFC 5681, with RFC 6928's ten segments to start with. It is not paced."""

from p4fabric_engine.hosts.congestion_control import UNLIMITED_BYTES, Ack, Record, Sender, kernel

ECN = False
INITIAL_WINDOW = 10


class Parameters(Record):
    initial_window: int = INITIAL_WINDOW


class State(Record):
    window_bytes: float  # cwnd
    threshold_bytes: float  # ssthresh
    timed_out_byte: int  # one past where the last time-out was


@kernel
def open_window(sender: Sender, state: State, segments: int) -> None:
    state.window_bytes, state.threshold_bytes = segments * sender.payload_bytes, UNLIMITED_BYTES
    sender.is_window_strict = True


@kernel
def may_grow(sender: Sender, state: State, ack: Ack) -> bool:
    """A window that the host's own link leaves half unused does not grow (RFC 7661)."""
    used_bytes = sender.next_byte - sender.acked_bytes + ack.acked_bytes
    return not sender.is_recovering and 2 * used_bytes >= state.window_bytes


@kernel
def grow(sender: Sender, state: State, ack: Ack, increase_bytes: float) -> None:
    if not may_grow(sender, state, ack):
        return
    if state.window_bytes < state.threshold_bytes:
        state.window_bytes += min(ack.acked_bytes, sender.payload_bytes)
    else:
        state.window_bytes += increase_bytes * min(1.0, ack.acked_bytes / state.window_bytes)


@kernel
def is_news(sender: Sender, state: State, is_timeout: bool) -> bool:
    """A segment that times out again says no more of the path, and nor, in Linux, does a SYN."""
    return sender.next_byte > 0 and not (is_timeout and sender.acked_bytes < state.timed_out_byte)


@kernel
def cut(sender: Sender, state: State, kept_share: float, is_timeout: bool) -> None:
    if is_news(sender, state, is_timeout):
        flight_bytes = min(state.window_bytes, sender.next_byte - sender.acked_bytes)
        state.threshold_bytes = max(flight_bytes * kept_share, 2 * sender.payload_bytes)
        if is_timeout:
            state.timed_out_byte = sender.acked_bytes + 1
    least_bytes = sender.payload_bytes if is_timeout else state.threshold_bytes
    state.window_bytes = min(state.window_bytes, least_bytes)


def start(sender: Sender, state: State, parameters: Parameters) -> None:
    open_window(sender, state, parameters.initial_window)
    sender.window_bytes = state.window_bytes


def on_ack(sender: Sender, state: State, parameters: Parameters, ack: Ack) -> None:
    grow(sender, state, ack, sender.payload_bytes)
    sender.window_bytes = state.window_bytes


def on_loss(sender: Sender, state: State, parameters: Parameters, is_timeout: bool) -> None:
    cut(sender, state, 0.5, is_timeout)
    sender.window_bytes = state.window_bytes

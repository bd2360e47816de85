"""How hosts carry their reliable flows: the algorithm, the frames, and recovery from loss."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

from p4fabric_engine.hosts import frames, roce, tcp
from p4fabric_engine.hosts.algorithm import Algorithm
from p4fabric_engine.hosts.drop_list import Dropped
from p4fabric_engine.hosts.records import Connection, SharedByHosts
from p4fabric_engine.hosts.round_trips import TIMED_PACKETS, TimedPacket
from p4fabric_engine.hosts.scoreboard import MAX_THRESHOLD
from p4fabric_engine.hosts.stamps import SPEED_CLASSES
from p4fabric_engine.native.pool import new_pool
from p4fabric_engine.native.records import Pointer
from p4fabric_engine.network.link import PS_PER_NS, PS_PER_S, ps_per_byte

_ROCE_BACKOFFS, _TCP_BACKOFFS = 4, 6
_IRN_SHORT_TIMEOUT_SHARE = 100 / 320  # RTO_low over RTO_high, in IRN's paper
_TCP_BUFFER_BYTES = 64 * 10**6  # a receiver's, beyond two round trips of its line


@dataclass(frozen=True, kw_only=True)
class Transport:
    """`speeds_bps`, `tick_ps` and `queue_unit_bytes` say what the switches' stamps mean."""

    algorithm: Algorithm
    parameters: Mapping[str, object] = field(default_factory=dict)
    base_rtt_ps: int
    timeout_ps: int  # the least by which a time-out exceeds the round trip
    carrier: Literal["go_back_n", "irn", "tcp"] = "go_back_n"
    fast_retransmit: bool = True
    handshake: bool = True  # without it, TCP's connections are open already
    payload_bytes: int = frames.PAYLOAD_BYTES
    min_rate_bps: int = 0  # 0 for the algorithm's own
    ack_priority: bool = False
    speeds_bps: Sequence[int] = ()
    tick_ps: float = PS_PER_NS
    queue_unit_bytes: int = 1

    @property
    def protocol(self) -> int:
        return frames.TCP_PROTOCOL if self.carrier == "tcp" else frames.UDP_PROTOCOL

    @property
    def port(self) -> int:
        if self.carrier == "tcp":
            return frames.TCP_PORT
        if self.algorithm.feedback:
            return frames.FEEDBACK_PORT
        return frames.STAMPED_PORT if self.algorithm.wants_stamps else frames.ROCE_PORT

    @property
    def max_backoff(self) -> int:
        return _TCP_BACKOFFS if self.carrier == "tcp" else _ROCE_BACKOFFS

    def configure(self, shared: SharedByHosts, line_rate_bps: float) -> None:
        """The rate is the fastest host's."""
        shared.payload_bytes, shared.base_rtt_ps = self.payload_bytes, self.base_rtt_ps
        shared.data_service = frames.ECN_CAPABLE if self.algorithm.wants_ecn else 0
        shared.ack_service = frames.NETWORK_CONTROL if self.ack_priority else 0
        shared.has_feedback, shared.data_port = bool(self.algorithm.feedback), self.port
        shared.has_pairs = self.algorithm.wants_pairs
        self._configure_stamps(shared)
        self._configure_control(shared)
        self._configure_recovery(shared, line_rate_bps)

    def _configure_stamps(self, shared: SharedByHosts) -> None:
        shared.has_stamps = self.algorithm.wants_stamps
        if len(self.speeds_bps) > SPEED_CLASSES:
            raise ValueError(f"a stamp tells only {SPEED_CLASSES} link rates apart")
        units = shared.stamp_units
        units.tick_ps, units.queue_unit_bytes = self.tick_ps, self.queue_unit_bytes
        for speed, rate_bps in enumerate(self.speeds_bps):
            units.ps_per_byte[speed] = ps_per_byte(rate_bps)

    def _configure_control(self, shared: SharedByHosts) -> None:
        control, algorithm = shared.control, self.algorithm
        for name, address in algorithm.compile().items():
            setattr(control, name, Pointer(address, algorithm))
        control.parameters = algorithm.new_parameters(self.parameters)  # type: ignore[assignment]
        control.state_bytes = -(-algorithm.state.size() // 8) * 8
        control.min_rate_bps, control.min_rate_share = self.min_rate_bps, algorithm.min_rate_share
        slot_bytes = Connection.size() + control.state_bytes + TIMED_PACKETS * TimedPacket.size()
        shared.connections = new_pool(slot_bytes)
        shared.dropped = new_pool(Dropped.size())

    def _configure_recovery(self, shared: SharedByHosts, line_rate_bps: float) -> None:
        shared.timeout_ps = shared.short_timeout_ps = self.timeout_ps
        shared.max_backoff, shared.fast_retransmit = self.max_backoff, self.fast_retransmit
        round_trip_bytes = int(line_rate_bps * self.base_rtt_ps / (8 * PS_PER_S))
        shared.span_packets = most_packets = roce.PSN_MASK // 4
        if self.carrier == "irn":
            shared.loss_threshold = 1
            shared.span_packets = min(round_trip_bytes // self.payload_bytes + 1, most_packets)
            shared.short_timeout_ps = int(self.timeout_ps * _IRN_SHORT_TIMEOUT_SHARE)
        elif self.carrier == "tcp":
            shared.loss_threshold = MAX_THRESHOLD
            window_bytes = min(_TCP_BUFFER_BYTES + 2 * round_trip_bytes, tcp.MAX_WINDOW_BYTES)
            shared.span_packets = window_bytes // self.payload_bytes
        # A word to spare keeps the two ends of a ring apart.
        words = shared.span_packets // 64 + 2 if shared.loss_threshold else 1
        shared.sets.ring_words = 1 << (words - 1).bit_length()
        shared.sets.rings = new_pool(8 * shared.sets.ring_words, starts_zeroed=True)

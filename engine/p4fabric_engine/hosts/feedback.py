"""RCP's and XCP's header, of five words, which an ACK echoes.

The rate that is allowed, which switches lower, and the control interval of the last that did. Then
the sender's rate, the time that this packet takes at that rate, and the sender's round trip.
"""

from p4fabric_engine.hosts.congestion_control import Ack, Sender
from p4fabric_engine.native.kernels import cold_kernel, kernel
from p4fabric_engine.native.machine import read32, write32
from p4fabric_engine.network.link import PS_PER_NS, PS_PER_S

FEEDBACK_BYTES = 20
_BPS_PER_KBPS = 1000
_MAX_WORD = 2**32 - 1


@kernel
def _write(address: int, value: float) -> None:
    write32(address, int(min(value, _MAX_WORD)))


@cold_kernel
def write_feedback(header: int, sender: Sender, length: int, rtt_ps: int) -> None:
    """`rtt_ps` is 0 until there has been one."""
    packets = sender.window_bytes / sender.payload_bytes
    rate_bps = 8.0 * PS_PER_S * packets * length / (rtt_ps or sender.base_rtt_ps)
    rate_bps = max(min(rate_bps, sender.rate_bps), _BPS_PER_KBPS)
    _write(header, _MAX_WORD)
    _write(header + 4, 0)
    _write(header + 8, rate_bps / _BPS_PER_KBPS)
    _write(header + 12, 8.0 * PS_PER_S * length / rate_bps / PS_PER_NS)
    _write(header + 16, rtt_ps / PS_PER_NS)


@cold_kernel
def read_feedback(header: int, ack: Ack) -> None:
    ack.allowed_bps = read32(header) * _BPS_PER_KBPS
    ack.interval_ps = read32(header + 4) * PS_PER_NS
    ack.sent_at_bps = read32(header + 8) * _BPS_PER_KBPS
    ack.span_ps = read32(header + 12) * PS_PER_NS

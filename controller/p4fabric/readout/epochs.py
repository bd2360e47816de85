"""How often sketches are collected."""

import math

from p4fabric.connection import Capabilities

LAG_EPOCHS = 3  # one to fill a bank, one to read it, and one to decode it

_BULK_EPOCH_NS = 10_000_000  # as in both papers
_LATENCIES_PER_EPOCH = 16  # a collection takes several round trips
_LATENCIES_PER_IN_BAND_EPOCH = 100  # and this one many
_IN_BAND_EPOCH_TICKS = 10**6  # a real second on BMv2, however slow the fabric's time


def shortest_epoch_ns(capabilities: Capabilities) -> int:
    if capabilities.reads_registers:
        return max(_LATENCIES_PER_EPOCH * capabilities.control_latency_ns, _BULK_EPOCH_NS // 64)
    return max(
        _LATENCIES_PER_IN_BAND_EPOCH * capabilities.control_latency_ns,
        round(_IN_BAND_EPOCH_TICKS * capabilities.clock_tick_ns),
    )


def usual_epoch_ns(capabilities: Capabilities) -> int:
    least_ns = _BULK_EPOCH_NS if capabilities.reads_registers else 0
    return max(least_ns, shortest_epoch_ns(capabilities))


def epoch_end_ns(time_ns: int, epoch_ns: int) -> int:
    """The end of the epoch that holds this time. All switches keep the same epochs."""
    return (time_ns // epoch_ns + 1) * epoch_ns


def power_of_two_above(least: float) -> int:
    return 1 << max(math.ceil(least) - 1, 0).bit_length()

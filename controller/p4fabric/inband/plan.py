"""What a switch is told to find worth a report, in its own units."""

import math
from dataclasses import dataclass
from itertools import pairwise

from p4fabric.commands import COARSE_TICKS
from p4fabric.connection import Capabilities
from p4fabric.entries import Prefix, Range
from p4fabric.features.inband import IntSettings
from p4fabric.inband.instructions import FIXED_BYTES, hop_words
from p4fabric.topology import Topology

_PACKET_BYTES = 1500
_SHORT_PACKETS = 10_000
_LONGEST_PERIOD_NS = 10**9
_STEP_PACKETS = 16
# About twice where DCTCP holds a queue, so that its steady state is no burst.
_BURST_NS, _LEAST_BURST_BYTES = 50_000, 60_000
_LEAST_BURST_DEPTH = 4
_MAX_DEPTH = 2**19 - 1
_LEVELS_PER_DOUBLING = 4  # BURST_FALL in p4src/int/types.p4


def short_time_ns(rate_bps: int) -> int:
    """The time of 10,000 full packets: about 1 ms at 100 Gb/s. A microburst is over within it."""
    return _SHORT_PACKETS * _PACKET_BYTES * 8 * 10**9 // rate_bps


def max_hops(settings: IntSettings) -> int:
    return settings.max_hops or settings.hops_that_fit


def mtu_bytes(settings: IntSettings) -> int:
    """By default, what a host's longest packet needs."""
    stack_bytes = 4 * hop_words(settings.instructions) * max_hops(settings)
    return settings.mtu or _PACKET_BYTES + FIXED_BYTES + stack_bytes


@dataclass(frozen=True)
class Plan:
    period_ticks: int  # a power of two
    step_ticks: int  # a power of two
    burst_depth: int

    @property
    def period_mask(self) -> int:
        return self.period_ticks // COARSE_TICKS - 1

    @property
    def quiet_depth(self) -> int:
        """A burst has ended once the queue is no deeper."""
        return self.burst_depth // 4

    def latency_levels(self) -> list[Prefix]:
        """A level for each doubling. A latency's is that of the longest prefix that it has."""
        return [Prefix(0, 32 - bits) for bits in range(self.step_ticks.bit_length() - 1, 33)]

    def depth_levels(self) -> dict[int, Range]:
        steps = math.floor(_LEVELS_PER_DOUBLING * math.log2(_MAX_DEPTH / self.burst_depth))
        starts = [
            math.ceil(self.burst_depth * 2 ** (step / _LEVELS_PER_DOUBLING))
            for step in range(steps + 1)
        ]
        ranges = enumerate(pairwise([*starts, _MAX_DEPTH + 1]), _LEVELS_PER_DOUBLING)
        return {level: Range(low, end - 1) for level, (low, end) in ranges if low < end}


def _power_of_two_below(value: float, least: int, most: int) -> int:
    return 1 << min(max(int(value), least), most).bit_length() - 1


def plan_switch(
    settings: IntSettings, topology: Topology, switch: str, capabilities: Capabilities
) -> Plan:
    """Defaults follow from the rate of its slowest port."""
    rate_bps = min(port.rate_bps for port in topology.ports[switch].values())
    period_ns = settings.period or min(short_time_ns(rate_bps), _LONGEST_PERIOD_NS)
    step_ns = settings.latency_step or _STEP_PACKETS * _PACKET_BYTES * 8e9 / rate_bps
    burst_bytes = settings.burst or min(
        max(rate_bps * _BURST_NS // (8 * 10**9), _LEAST_BURST_BYTES), capabilities.buffer_bytes // 4
    )
    tick_ns, depth = capabilities.clock_tick_ns, burst_bytes // capabilities.queue_unit_bytes
    return Plan(
        period_ticks=_power_of_two_below(period_ns / tick_ns, 2 * COARSE_TICKS, 2**39),
        step_ticks=_power_of_two_below(step_ns / tick_ns, 1, 2**31),
        burst_depth=min(max(depth, _LEAST_BURST_DEPTH), _MAX_DEPTH),
    )

"""Sundial's periods and errors on one target, and equation 3.1 as a switch works it out."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

from p4fabric.connection import Capabilities
from p4fabric.features.sundial import MAX_INTERVAL_NS, SundialSettings
from p4fabric.planner import plan_clocks
from p4fabric.topology import Port, Topology

MESSAGE_BYTES = 60
INTERVALS_PER_MEASUREMENT = 10
# As in p4src/sundial/clock.p4: the drift table's key is an age, without its low bits.
AGE_UNIT_TICKS = 2**10
EXPIRY_TICKS = 2**30

# The paper's settings, in ticks.
_INTERVAL, _TIMEOUT, _SECOND_TIMEOUT = 90_000, 185_000, 180_000
_ROOT_TICKS_PER_INTERVAL = 18
_LEAST_PERIOD_TICKS = 1000
_MAX_LINK_SHARE = 0.01
# A message and the delay that is added to it each differ from the truth by up to a tick and the
# error of a timestamp. Halving the round trip and rounding the drift take one tick more.
_ROUNDING_TICKS = 3
# A message waits behind a frame. So did the reply that measured its link, for which half counts.
_FRAMES_WAITED = 1.5
_EXACT_STEPS = 100
_STEPS_IN_ALL = 200


@dataclass(frozen=True)
class Timing:
    tick_ns: float
    interval_ns: int
    timeout_ns: int
    second_timeout_ns: int
    hop_error_ticks: int
    max_drift: float
    frame_bits: int  # of the largest

    def ticks(self, time_ns: float) -> int:
        return round(time_ns / self.tick_ns)

    @property
    def root_tick_ns(self) -> int:
        """The period at which the root and the backup root look at their timers."""
        fitting = self.ticks(self.interval_ns) // _LEAST_PERIOD_TICKS
        return self.interval_ns // max(1, min(_ROOT_TICKS_PER_INTERVAL, fitting))

    def error_over(self, links: Iterable[Port]) -> int:
        """In ticks. Oscillators also drift while a message waits for one of these, and crosses."""
        waited_bits = _FRAMES_WAITED * self.frame_bits
        crossings_ns = (p.delay_ns + waited_bits * 1e9 / p.rate_bps for p in links)
        return self.hop_error_ticks + self.ticks(self.max_drift * max(crossings_ns, default=0))

    @cached_property
    def drift_steps(self) -> list[tuple[int, int]]:
        """A staircase over age times drift: the age at which each step ends, and its height.

        It is right to the nearest tick for the ages that local recovery sees. Then its steps grow.
        """
        ends = [*range(1, _EXACT_STEPS + 1)]
        ends = [int((end - 0.5) / self.max_drift) // AGE_UNIT_TICKS for end in ends]
        units, steps_left = EXPIRY_TICKS // AGE_UNIT_TICKS, _STEPS_IN_ALL - _EXACT_STEPS
        first = max(1, ends[-1])
        ends += [int(first * (units / first) ** (n / steps_left)) for n in range(steps_left)]
        ages = sorted({min(end, units) * AGE_UNIT_TICKS for end in (*ends, units) if end})
        return [(age, math.ceil(age * self.max_drift - 0.5)) for age in ages]


def least_hop_error_ns(tick_ns: float, timestamp_error_ns: int) -> float:
    return _ROUNDING_TICKS * tick_ns + 2 * timestamp_error_ns


def _jitter_ns(settings: SundialSettings, topology: Topology) -> float:
    """How late a message can be, if it waits behind a frame at each hop of the first plan."""
    nodes = plan_clocks(topology, root=settings.root).nodes
    depth = max(nodes[name].depth or 0 for name in topology.switches)
    slowest_bps = min((link.rate_bps for link in topology.links), default=math.inf)
    return depth * settings.largest_frame * 8e9 / slowest_bps


def choose_timing(settings: SundialSettings, topology: Topology, target: Capabilities) -> Timing:
    """The paper's settings, but for slow or long links and for timestamps taken in software."""
    tick_ns = target.clock_tick_ns
    wanted_ns = max(
        _INTERVAL * tick_ns,
        9 * target.timestamp_error_ns,
        _jitter_ns(settings, topology),
        *(4 * link.delay_ns for link in topology.links),
        *(8e9 * MESSAGE_BYTES / link.rate_bps / _MAX_LINK_SHARE for link in topology.links),
    )
    interval_ns = settings.interval or round(min(wanted_ns, MAX_INTERVAL_NS * tick_ns))
    error_ns = settings.hop_error or least_hop_error_ns(tick_ns, target.timestamp_error_ns)
    return Timing(
        tick_ns=tick_ns,
        interval_ns=interval_ns,
        timeout_ns=settings.timeout or interval_ns * _TIMEOUT // _INTERVAL,
        second_timeout_ns=settings.second_timeout or interval_ns * _SECOND_TIMEOUT // _INTERVAL,
        hop_error_ticks=math.ceil(error_ns / tick_ns),
        max_drift=settings.max_drift / 1e6,
        frame_bits=8 * settings.largest_frame,
    )

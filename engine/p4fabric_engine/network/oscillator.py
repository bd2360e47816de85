"""A node's crystal, which runs a little fast or slow, and the timestamps that it gives."""

from typing import Annotated

from p4fabric_engine.native.kernels import kernel
from p4fabric_engine.native.layout import Inline
from p4fabric_engine.native.random import Generator, random_fraction
from p4fabric_engine.native.records import Record


class Oscillator(Record):
    """It was `lead_ps` ahead of true time at `since_ps`. Its owner changes these as time passes."""

    since_ps: int
    lead_ps: float
    drift: float  # what it gains in a unit of time
    noise_ps: float  # the width of the span in which a timestamp falls, evenly
    last_ticks: int
    generator: Annotated[Generator, Inline()]


@kernel
def timestamp(oscillator: Oscillator, now_ps: int, tick_ps: int) -> int:
    lead_ps = oscillator.lead_ps + oscillator.drift * (now_ps - oscillator.since_ps)
    noise_ps = oscillator.noise_ps * (random_fraction(oscillator.generator) - 0.5)
    return (now_ps + int(lead_ps + noise_ps)) // tick_ps


@kernel
def next_timestamp(oscillator: Oscillator, now_ps: int, tick_ps: int) -> int:
    """Never less than the last, so that noise makes no wait negative."""
    oscillator.last_ticks = max(oscillator.last_ticks, timestamp(oscillator, now_ps, tick_ps))
    return oscillator.last_ticks

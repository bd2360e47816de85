"""A scenario's oscillators, and what else in it concerns the clocks."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Annotated

from pydantic import Field

from p4fabric.features.sundial import SundialSettings
from p4fabric.settings import Settings
from p4fabric.topology import Topology
from p4fabric.units import Ppm, TimeNs, format_time
from p4fabric_lab import limits
from p4fabric_lab.faults import BrokenClock, CorruptSync, Fault, RootDown
from p4fabric_lab.inputs.fields import within
from p4fabric_lab.inputs.nodes import find_switch
from p4fabric_lab.inputs.place import Place

_Ppm = Annotated[Ppm, Field(ge=0, le=5000)]


class OscillatorSettings(Settings):
    drift: _Ppm = 100  # from the nominal rate, at most, wander included
    wander: _Ppm = 20  # either way, as the temperature swings
    wander_period: Annotated[TimeNs, within(10**7, limits.MAX_TIME_NS, format_time)] = 10**8
    timestamp_noise: Annotated[TimeNs, within(0, 1000, format_time)] = 1


def resolve_oscillators(
    given: OscillatorSettings | None,
    sundial: SundialSettings | None,
    faults: Sequence[Fault],
    place: Place,
    notes: list[str],
) -> OscillatorSettings | None:
    """None if every clock is perfect."""
    if not (given or sundial or any(isinstance(fault, BrokenClock) for fault in faults)):
        return None
    oscillators = given or OscillatorSettings()
    if sundial and sundial.max_drift < 2 * oscillators.drift:
        cause = f"two oscillators can differ by {2 * oscillators.drift:g} ppm, so bounds may fail"
        notes.append(place.at("features", "sundial", "max_drift").says(cause))
    if sundial and sundial.hop_error:
        from p4fabric.clocks.timing import least_hop_error_ns  # which loads Numba

        least_ns = least_hop_error_ns(1, oscillators.timestamp_noise)
        if sundial.hop_error < least_ns:
            cause = f"a hop can add {least_ns:g} ns of error, so bounds may fail"
            notes.append(place.at("features", "sundial", "hop_error").says(cause))
    return oscillators


def resolve_root(
    sundial: SundialSettings | None, topology: Topology, faults: Sequence[Fault], place: Place
) -> list[Fault]:
    """The faults, with the first plan's root named in those that ask for it."""
    if sundial is None:
        if any(isinstance(fault, RootDown | CorruptSync) for fault in faults):
            raise place.at("faults").error("root_down and corrupt_sync need `features.sundial`")
        return list(faults)
    root = sundial.root
    if root is not None:
        find_switch(topology, root, place.at("features", "sundial", "root"))
    elif any(isinstance(fault, RootDown) for fault in faults):
        from p4fabric.planner import plan_clocks

        root = plan_clocks(topology).root
    return [replace(f, switch=root) if root and isinstance(f, RootDown) else f for f in faults]

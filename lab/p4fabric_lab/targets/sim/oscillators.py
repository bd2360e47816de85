"""Every node's oscillator: where it starts, how it wanders with temperature, and how it breaks."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from p4fabric_engine.native.random import derive_seed
from p4fabric_engine.native.records import Array
from p4fabric_engine.network.link import PS_PER_NS, PS_PER_S
from p4fabric_engine.network.oscillator import Oscillator
from p4fabric_lab.faults import BrokenClock
from p4fabric_lab.inputs.clocks import OscillatorSettings
from p4fabric_lab.paths import Integers

Floats = NDArray[np.float64]


def error_ns(fault: BrokenClock, times_ns: Integers) -> Floats:
    """What it has put on its clock by then, which stays when it ends."""
    broken_ns = times_ns.clip(fault.at_ns, fault.until_ns) - fault.at_ns
    errors: Floats = broken_ns * fault.drift_ppm / 1e6 + fault.jump_ns * (times_ns >= fault.at_ns)
    return errors


class Oscillators:
    """Each starts up to a second ahead. Its rate holds from one `retune` to the next."""

    def __init__(self, settings: OscillatorSettings, nodes: Sequence[str], seed: int) -> None:
        self._settings, self._numbers = settings, {name: n for n, name in enumerate(nodes)}
        random = np.random.default_rng(derive_seed(seed, "oscillators") % 2**64)
        self._wander_ppm = min(settings.wander, settings.drift)
        self._own_ppm = random.uniform(-1, 1, len(nodes)) * (settings.drift - self._wander_ppm)
        self._phases = random.random(len(nodes))
        self.records: Array[Oscillator] = Array.allocate(Oscillator, len(nodes))
        self._columns = columns = self.records.values
        columns["lead_ps"] = random.uniform(0.001, 1, len(nodes)) * PS_PER_S
        columns["noise_ps"] = settings.timestamp_noise * PS_PER_NS
        columns["generator"]["state"] = random.integers(2**63, size=len(nodes))
        self.retune(0, 0, ())

    def leads_ps(self, nodes: Integers, times_ps: Integers) -> Floats:
        """How far each is ahead of true time, at a moment since the last `retune`."""
        each = self._columns[nodes]
        leads: Floats = each["lead_ps"] + each["drift"] * (times_ps - each["since_ps"])
        return leads

    def retune(self, now_ps: int, time_ns: int, faults: Sequence[BrokenClock]) -> None:
        """`time_ns` is the run's. Call this once at each time when a fault comes or goes."""
        columns = self._columns
        columns["lead_ps"] += columns["drift"] * (now_ps - columns["since_ps"])
        columns["since_ps"] = now_ps
        warmth = np.sin(2 * np.pi * (time_ns / self._settings.wander_period + self._phases))
        columns["drift"] = (self._own_ppm + self._wander_ppm * warmth) / 1e6
        for fault in faults:
            node = self._numbers[fault.node]
            columns["drift"][node] += fault.holds_at(time_ns) * fault.drift_ppm / 1e6
            columns["lead_ps"][node] += (time_ns == fault.at_ns) * fault.jump_ns * PS_PER_NS

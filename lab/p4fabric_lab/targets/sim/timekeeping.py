"""Gives a simulated fabric imperfect oscillators, and under Sundial watches its clocks."""

from collections.abc import Mapping
from dataclasses import replace

import pyarrow as pa

from p4fabric.clocks.timing import choose_timing
from p4fabric_engine.hosts.clock import NicClock
from p4fabric_engine.native.records import Array
from p4fabric_engine.network.link import PS_PER_NS
from p4fabric_engine.network.network import Network
from p4fabric_lab.experiment import Experiment
from p4fabric_lab.faults import BrokenClock
from p4fabric_lab.inputs.clocks import OscillatorSettings
from p4fabric_lab.targets.clock import Clock
from p4fabric_lab.targets.faults import change_times_ns
from p4fabric_lab.targets.sim.clock_states import ClockStates
from p4fabric_lab.targets.sim.clock_table import ClockTable
from p4fabric_lab.targets.sim.connection import SimulatedConnection
from p4fabric_lab.targets.sim.oscillators import Oscillators

_RETUNE_NS = 1_000_000


class Timekeeping:
    """Make it before the fabric is programmed, and `start` it at time 0."""

    def __init__(
        self,
        experiment: Experiment,
        settings: OscillatorSettings,
        network: Network,
        connections: Mapping[str, SimulatedConnection],
    ) -> None:
        self._experiment, self._network = experiment, network
        switches, hosts = experiment.topology.switches, experiment.topology.host_by_name
        self._oscillators = Oscillators(settings, [*switches, *hosts], experiment.seed)
        self._breaks = [fault for fault in experiment.faults if isinstance(fault, BrokenClock)]
        self._changes_ns = change_times_ns(experiment.faults)
        for node, (name, switch) in enumerate(zip(switches, network.switches, strict=True)):
            switch.datapath.oscillator = self._oscillators.records[node]
            target = replace(
                connections[name].capabilities, timestamp_error_ns=settings.timestamp_noise
            )
            connections[name].capabilities = target
        sundial = experiment.features.sundial
        self._timing = sundial and choose_timing(sundial, experiment.topology, target)
        self._table: ClockTable | None = None
        self._nics: Array[NicClock] = Array.allocate(NicClock, len(hosts))
        if self._timing:
            for index, host in enumerate(network.hosts):
                nic = host.nic.clock = self._nics[index]
                nic.oscillator = self._oscillators.records[len(switches) + index]
                nic.tick_ps, nic.max_drift = PS_PER_NS, self._timing.max_drift

    def start(self, clock: Clock) -> None:
        self._clock = clock
        if self._timing:
            self._states = ClockStates(self._network)
            self._table = ClockTable(
                self._experiment, self._timing, self._oscillators, self._states.take()
            )
        self._retune(0)

    def stop(self) -> None:
        self._timer.cancel()
        self._sample(self._clock.now_ns, is_last=True)

    def tables(self) -> dict[str, pa.Table]:
        return self._table.tables() if self._table else {}

    def _sample(self, time_ns: int, *, is_last: bool) -> None:
        if self._table:
            now_ps = self._clock.origin_ps + time_ns * PS_PER_NS
            self._table.add(self._states.take(), now_ps, is_last=is_last)

    def _retune(self, time_ns: int) -> None:
        if time_ns:
            self._sample(time_ns, is_last=False)
        self._oscillators.retune(self._clock.origin_ps + time_ns * PS_PER_NS, time_ns, self._breaks)
        changes_ns = (each for each in self._changes_ns if each > time_ns)
        next_ns = min(time_ns + _RETUNE_NS, next(changes_ns, time_ns + _RETUNE_NS))
        self._timer = self._clock.call_at(next_ns, lambda: self._retune(next_ns))

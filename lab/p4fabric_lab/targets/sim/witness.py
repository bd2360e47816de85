"""The simulator knows the flow of each packet that it drops, and how many are under way."""

import numpy as np
import pyarrow as pa

from p4fabric_engine.hosts.frames import INITIAL_TTL
from p4fabric_engine.hosts.traffic import Traffic
from p4fabric_engine.network.link import PS_PER_NS
from p4fabric_lab.experiment import Experiment
from p4fabric_lab.targets.clock import Clock
from p4fabric_lab.targets.course import step_ns
from p4fabric_lab.targets.queues import QueueSampler
from p4fabric_lab.targets.reordering import buffer_tables
from p4fabric_lab.targets.sim.fabric import SimulatedFabric
from p4fabric_lab.targets.sim.models import QueueModels
from p4fabric_lab.targets.sim.pauses import PauseMonitor
from p4fabric_lab.targets.truth import PACKET, true_losses_table


class SimulatorWitness:
    def __init__(self, experiment: Experiment, fabric: SimulatedFabric, clock: Clock) -> None:
        self._experiment, self._fabric, self._clock = experiment, fabric, clock
        self._sampler = QueueSampler(experiment, fabric.switches, clock)
        self._models = QueueModels(experiment, fabric.switches) if experiment.needs_models else None
        self._pauses = [PauseMonitor(fabric, clock, n) for n in range(len(fabric.lossless_classes))]
        if fabric.timekeeping:
            fabric.timekeeping.start(clock)

    @property
    def switch_hops(self) -> int:
        return self._fabric.network.switch_hops

    async def await_last_packet(self) -> None:
        clock, stopped_ns = self._clock, self._clock.now_ns
        self._sampler.stop()
        if self._fabric.timekeeping:
            self._fabric.timekeeping.stop()
        for monitor in self._pauses:
            monitor.break_deadlocks()
        while self._fabric.network.host_packets_in_flight:
            await clock.sleep_until(clock.now_ns + step_ns(clock.now_ns - stopped_ns))

    def health(self) -> None:
        """Virtual time waits for everything."""

    def tables(self, traffic: Traffic) -> dict[str, pa.Table]:
        drops = self._fabric.network.take_drops()
        lost = np.zeros(len(drops), PACKET)
        lost["time_ns"] = (drops["time_ps"] - self._clock.origin_ps) // PS_PER_NS
        lost["link"] = drops["port"]
        for name, values in traffic.five_tuples(drops["flow"], drops["is_ack"]).items():
            lost[name] = values
        lost["ip_id"] = drops["ip_id"]
        lost["expired"] = drops["switch_hops"] >= INITIAL_TTL
        true_losses = true_losses_table(self._experiment, lost, drops["reason"])
        by_priority = [monitor.tables() for monitor in self._pauses]
        pauses = {
            name: pa.concat_tables(each[name] for each in by_priority).sort_by("time_ns")
            for name in (by_priority[0] if by_priority else ())
        }
        ranks = self._models.tables() if self._models else {}
        clocks = self._fabric.timekeeping.tables() if self._fabric.timekeeping else {}
        samples = {**self._sampler.tables(), **buffer_tables(self._fabric.buffers)}
        return {**samples, **clocks, **pauses, **ranks, "true_losses": true_losses}

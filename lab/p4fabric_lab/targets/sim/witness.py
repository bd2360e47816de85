"""The simulator knows the flow of each packet that it drops, and how many are under way."""

import numpy as np
import pyarrow as pa

from p4fabric_engine.hosts.frames import ACK_PORT, INITIAL_TTL, UDP_PROTOCOL
from p4fabric_engine.hosts.traffic import Traffic
from p4fabric_engine.network.link import PS_PER_NS
from p4fabric_lab.experiment import Experiment
from p4fabric_lab.targets.clock import Clock
from p4fabric_lab.targets.course import step_ns
from p4fabric_lab.targets.queues import QueueSampler
from p4fabric_lab.targets.sim.fabric import SimulatedFabric
from p4fabric_lab.targets.truth import PACKET, true_losses_table


class SimulatorWitness:
    def __init__(self, experiment: Experiment, fabric: SimulatedFabric, clock: Clock) -> None:
        self._experiment, self._fabric, self._clock = experiment, fabric, clock
        self._sampler = QueueSampler(experiment, fabric.switches, clock)

    @property
    def switch_hops(self) -> int:
        return self._fabric.network.world.switch_hops

    async def await_last_packet(self) -> None:
        clock, stopped_ns = self._clock, self._clock.now_ns
        self._sampler.stop()
        while self._fabric.network.host_packets_in_flight:
            await clock.sleep_until(clock.now_ns + step_ns(clock.now_ns - stopped_ns))

    def health(self) -> None:
        """Virtual time waits for everything."""

    def tables(self, traffic: Traffic) -> dict[str, pa.Table]:
        drops = self._fabric.network.take_drops()
        flows, flow, is_ack = traffic.flows, drops["flow"], drops["is_ack"]
        src, dst = flows["src_ip"][flow], flows["dst_ip"][flow]
        lost = np.zeros(len(drops), PACKET)
        lost["time_ns"] = (drops["time_ps"] - self._clock.origin_ps) // PS_PER_NS
        lost["link"] = drops["port"]
        lost["src_ip"], lost["dst_ip"] = np.where(is_ack, dst, src), np.where(is_ack, src, dst)
        lost["proto"] = UDP_PROTOCOL
        lost["src_port"] = flows["src_port"][flow]
        lost["dst_port"] = np.where(is_ack, ACK_PORT, flows["dst_port"][flow])
        lost["ip_id"] = drops["ip_id"]
        lost["expired"] = drops["switch_hops"] >= INITIAL_TTL
        true_losses = true_losses_table(self._experiment, lost, drops["reason"])
        return {**self._sampler.tables(), "true_losses": true_losses}

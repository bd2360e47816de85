"""The probing agents of the engine's hosts, as the controller sees them."""

import numpy as np
from numpy.typing import NDArray

from p4fabric.probing.agents import Arrivals, Assignment
from p4fabric_engine.hosts.probing import ProbingHosts
from p4fabric_engine.network.link import PS_PER_NS
from p4fabric_lab.targets.clock import Clock
from p4fabric_lab.targets.fabric import Fabric


class _Campaign:
    def __init__(self, fabric: Fabric, hosts: ProbingHosts, number: int) -> None:
        self._paused, self._hosts, self._number = fabric.network.paused, hosts, number

    def sent(self) -> NDArray[np.int64]:
        with self._paused():
            return self._hosts.sent(self._number)

    def take_arrivals(self) -> Arrivals:
        with self._paused():
            probes, arrivals = self._hosts.take_arrivals(self._number)
        rounds = arrivals["round"].astype(np.int64)
        return Arrivals(probes, rounds, arrivals["delay_ns"], arrivals["is_timed"])


class EngineAgents:
    """The hosts must have their traffic, whose end is also that of the probes."""

    def __init__(self, fabric: Fabric, clock: Clock, seed: int) -> None:
        self._fabric, self._clock = fabric, clock
        self._hosts = ProbingHosts(list(fabric.hosts.values()), seed)

    def assign(self, assignment: Assignment) -> _Campaign:
        network = self._fabric.network
        with network.paused():
            number = self._hosts.add(
                assignment.senders,
                assignment.datagrams,
                self._clock.origin_ps,
                assignment.round_ns * PS_PER_NS,
                network.now_ps,
            )
        return _Campaign(self._fabric, self._hosts, number)

"""The truth about switches that tell nothing: it is worked out from every frame on their links."""

from collections import Counter
from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from p4fabric.topology import Port
from p4fabric_engine.network.world import DropReason
from p4fabric_lab.targets import EmulatorHealth
from p4fabric_lab.targets.clock import Clock
from p4fabric_lab.targets.emulation.fabrics.base import EmulatedFabric
from p4fabric_lab.targets.emulation.truth.health import assess
from p4fabric_lab.targets.emulation.truth.witness import EmulatorWitness

_REFUSING_PACKETS = 4  # a scheduler drops long before its port is full


class Bmv2Witness(EmulatorWitness):
    """`packet_times_ns` has what each port takes to send one."""

    traces_all = True

    def __init__(
        self,
        fabric: EmulatedFabric,
        clock: Clock,
        queue_packets: int,
        packet_times_ns: Mapping[Port, float],
    ) -> None:
        super().__init__(fabric, clock)
        has_scheduler = fabric.experiment.features.scheduler is not None
        self._full_packets = _REFUSING_PACKETS if has_scheduler else queue_packets
        self._packet_times_ns = packet_times_ns

    @property
    def switch_hops(self) -> int:
        to_switch = np.array([link.peer not in self._fabric.hosts for link in self._links])
        return sum(int(to_switch[packets["link"]].sum()) for packets, *_ in self._traced)

    def _losses(self, drops: Counter[Port]) -> tuple[NDArray[np.void], NDArray[np.integer]]:
        lost, reasons = super()._losses(drops)
        doubtful = [self._numbers[link] for link in drops]
        gone, met_full = self._journeys.vanished(lost, self._full_packets, doubtful)
        causes = np.where(met_full, DropReason.QUEUE, DropReason.INGRESS)
        return np.concatenate([lost, gone]), np.concatenate([reasons, causes])

    def health(self) -> EmulatorHealth:
        lags_ns = [
            self._journeys.excess_stays_ns(number, self._packet_times_ns[link])
            for link, number in self._numbers.items()
        ]
        return assess(self._fabric, np.concatenate(lags_ns))

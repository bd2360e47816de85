"""Samples the backlog of every switch port, evenly in time."""

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from p4fabric_lab.limits import MAX_QUEUE_ROWS
from p4fabric_lab.targets.sim.clock import Clock
from p4fabric_lab.targets.sim.fabric import SimulatedFabric


class QueueSampler:
    """A run that outlasts the table's limit keeps every other sample, and doubles the period."""

    def __init__(self, fabric: SimulatedFabric, clock: Clock, period_ns: int) -> None:
        self._clock, self._period_ns = clock, period_ns
        topology = fabric.topology
        self._ports = [
            port for name in fabric.switches for _, port in sorted(topology.ports[name].items())
        ]
        # The CPU's port has the highest number, and comes last.
        self._backlogs = [switch.backlog_bytes[:-1] for switch in fabric.switches.values()]
        self._samples: list[NDArray[np.int64]] = []
        self._sample()

    def _sample(self) -> None:
        self._samples.append(np.concatenate(self._backlogs))
        if len(self._samples) * len(self._ports) > MAX_QUEUE_ROWS:
            self._samples, self._period_ns = self._samples[::2], 2 * self._period_ns
        self._timer = self._clock.call_at(len(self._samples) * self._period_ns, self._sample)

    def finish(self) -> pa.Table:
        self._timer.cancel()
        samples, ports = len(self._samples), len(self._ports)
        which = np.tile(np.arange(ports), samples)
        return pa.table(
            {
                "time_ns": np.repeat(np.arange(samples) * self._period_ns, ports),
                "node": pa.array([port.node for port in self._ports]).take(which),
                "peer": pa.array([port.peer for port in self._ports]).take(which),
                "bytes": np.concatenate(self._samples),
            }
        )

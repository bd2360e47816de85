"""The backlog of every switch port, evenly in time."""

from collections.abc import Mapping

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from p4fabric.topology import Topology, switch_ports
from p4fabric_engine.switch.switch import Switch
from p4fabric_lab.experiment import Experiment
from p4fabric_lab.limits import MAX_QUEUE_ROWS
from p4fabric_lab.targets.clock import Clock


def queues_table(topology: Topology, period_ns: int, backlogs: NDArray[np.int64]) -> pa.Table:
    """`backlogs` has a row for each sample, and a column for each of `switch_ports`."""
    ports = switch_ports(topology)
    which = np.tile(np.arange(len(ports)), len(backlogs))
    return pa.table(
        {
            "time_ns": np.repeat(np.arange(len(backlogs)) * period_ns, len(ports)),
            "node": pa.array([port.node for port in ports]).take(which),
            "peer": pa.array([port.peer for port in ports]).take(which),
            "bytes": backlogs.ravel(),
        }
    )


class QueueSampler:
    """Samples the engine's switches, if the experiment asks for that.

    A run that outlasts the table's limit keeps every other sample, and doubles the period.
    """

    def __init__(
        self, experiment: Experiment, switches: Mapping[str, Switch], clock: Clock
    ) -> None:
        self._topology, self._clock = experiment.topology, clock
        self._period_ns = experiment.queue_sample_ns or 0
        # The CPU's port has the highest number, and comes last.
        self._backlogs = [switch.backlog_bytes[:-1] for switch in switches.values()]
        self._samples: list[NDArray[np.int64]] = []
        if self._period_ns:
            self._sample()

    def _sample(self) -> None:
        self._samples.append(np.concatenate(self._backlogs))
        if len(self._samples) * len(self._samples[0]) > MAX_QUEUE_ROWS:
            self._samples, self._period_ns = self._samples[::2], 2 * self._period_ns
        self._timer = self._clock.call_at(len(self._samples) * self._period_ns, self._sample)

    def stop(self) -> None:
        if self._samples:
            self._timer.cancel()

    def tables(self) -> dict[str, pa.Table]:
        if not self._samples:
            return {}
        return {"queues": queues_table(self._topology, self._period_ns, np.stack(self._samples))}

"""Samples the payload that each flow delivers, evenly in time."""

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from p4fabric_engine.hosts.traffic import Traffic
from p4fabric_lab.targets.clock import Clock


class ThroughputSampler:
    """A row tells of the interval that begins at its time. An idle flow has none."""

    def __init__(self, traffic: Traffic, clock: Clock, period_ns: int | None) -> None:
        self._traffic, self._clock, self._period_ns = traffic, clock, period_ns or 0
        self._counted_bytes = np.zeros(len(traffic.flows), np.int64)
        self._rows: list[NDArray[np.int64]] = []
        if period_ns:
            self._timer = clock.call_at(period_ns, self._sample)

    def _sample(self) -> None:
        delivered_bytes = self._traffic.flows["delivered_bytes"].astype(np.int64)
        gains = delivered_bytes - self._counted_bytes
        self._counted_bytes = delivered_bytes
        [flows] = gains.nonzero()
        began_ns = np.full(len(flows), len(self._rows) * self._period_ns)
        self._rows.append(np.stack([began_ns, flows, gains[flows]]))
        self._timer = self._clock.call_at((len(self._rows) + 1) * self._period_ns, self._sample)

    def tables(self) -> dict[str, pa.Table]:
        """Call this once, when the last packet has arrived."""
        if not self._period_ns:
            return {}
        self._timer.cancel()
        self._sample()
        self._timer.cancel()
        columns = list(np.concatenate(self._rows, axis=1))
        return {"throughput": pa.table(columns, names=["time_ns", "flow_id", "bytes"])}

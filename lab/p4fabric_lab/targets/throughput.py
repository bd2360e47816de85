"""Samples the payload that each flow delivers, evenly in time."""

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from p4fabric_engine.hosts.traffic import Traffic
from p4fabric_engine.network.link import PS_PER_NS
from p4fabric_lab.targets.clock import Clock


class ThroughputSampler:
    """A row tells of the interval that begins at its time. An idle flow has none.

    A sample looks only at the flows that are under way, of which a long run has few.
    """

    def __init__(self, traffic: Traffic, clock: Clock, period_ns: int) -> None:
        self._flows, self._clock, self._period_ns = traffic.flows, clock, period_ns
        self._starts_ns = (self._flows["start_ps"] - clock.origin_ps) // PS_PER_NS
        self._counted_bytes = np.zeros(len(self._flows), np.int64)
        self._begun, self._under_way = 0, np.arange(0)
        self._rows: list[NDArray[np.int64]] = []
        self._timer = clock.call_at(period_ns, self._sample)

    def _sample(self) -> None:
        begun = int(np.searchsorted(self._starts_ns, self._clock.now_ns, "right"))
        chosen = np.append(self._under_way, np.arange(self._begun, begun))
        self._count(chosen)
        has_more = self._counted_bytes[chosen] < self._flows["size_bytes"][chosen]
        is_udp = self._flows["rate_bps"][chosen] > 0
        self._begun, self._under_way = begun, chosen[has_more | is_udp]
        self._timer = self._clock.call_at((len(self._rows) + 1) * self._period_ns, self._sample)

    def _count(self, flows: NDArray[np.int64]) -> None:
        gains = self._flows["delivered_bytes"][flows] - self._counted_bytes[flows]
        self._counted_bytes[flows] += gains
        began_ns = np.full(len(flows), len(self._rows) * self._period_ns)
        self._rows.append(np.stack([began_ns, flows, gains])[:, gains != 0])

    def tables(self) -> dict[str, pa.Table]:
        """Call this once, when the last packet has arrived."""
        self._timer.cancel()
        self._count(np.arange(len(self._flows)))
        columns = list(np.concatenate(self._rows, axis=1))
        return {"throughput": pa.table(columns, names=["time_ns", "flow_id", "bytes"])}

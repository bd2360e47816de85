"""What an operator knows of the traffic in advance, from which sketches take their sizes."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True)
class Workload:
    """One element per flow. Hosts are indexes into `Topology.hosts`.

    A flow with a rate is constant-rate UDP until `stop_ns`; any other sends `size_bytes` under
    congestion control, and is acknowledged.
    """

    src: NDArray[np.int64]
    dst: NDArray[np.int64]
    start_ns: NDArray[np.int64]
    size_bytes: NDArray[np.int64]
    rate_bps: NDArray[np.int64]
    stop_ns: NDArray[np.int64]

    def __len__(self) -> int:
        return len(self.src)

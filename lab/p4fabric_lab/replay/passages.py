"""The table `passages`: a row for each host's packet at each queue that it left."""

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from p4fabric.topology import Topology
from p4fabric_engine.network.link import PS_PER_NS
from p4fabric_lab.targets.truth import directed_links


def passages_table(topology: Topology, passages: NDArray[np.void], origin_ps: int) -> pa.Table:
    """`passages` are the engine's `Passage` records. Names are indexes, as there are many rows."""
    links = directed_links(topology)
    names = {
        end: pa.array([getattr(link, end) for link in links]).dictionary_encode()
        for end in ("node", "peer")
    }
    return pa.table(
        {
            "time_ns": (passages["arrived_ps"] - origin_ps) // PS_PER_NS,
            "left_ns": (passages["left_ps"] - origin_ps) // PS_PER_NS,
            **{end: column.take(passages["port"]) for end, column in names.items()},
            "flow_id": passages["flow"].copy(),
            "is_ack": passages["is_ack"].copy(),
            "ip_id": passages["ip_id"].astype(np.int32),
            "bytes": passages["length"].copy(),
        }
    )

"""The HPCC simulator's flow.txt. Host 7 is h7, and priority groups are not used."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from p4fabric.topology import Topology
from p4fabric.units import format_size, format_time
from p4fabric_lab.inputs.nodes import find_host
from p4fabric_lab.inputs.place import Place, read_text
from p4fabric_lab.inputs.rows import Rows
from p4fabric_lab.limits import MAX_FLOW_BYTES, MAX_FLOWS, MAX_TIME_NS

_COLUMNS = "src dst priority port size_in_bytes start_in_seconds"
_MAX_PORT = 65_535


@dataclass(frozen=True)
class FlowFile:
    """Hosts are indexes into the topology's. Starts count from the first, at `origin_ns`."""

    src: NDArray[np.int64]
    dst: NDArray[np.int64]
    port: NDArray[np.int64]
    size_bytes: NDArray[np.int64]
    start_ns: NDArray[np.int64]
    origin_ns: int


def read_hpcc_flows(path: Path, topology: Topology, named_at: Place, notes: list[str]) -> FlowFile:
    rows = Rows(read_text(path, named_at), path)
    header = rows.take("its number of flows")
    rows.check_columns(header, "number_of_flows")
    count = rows.whole(header[0], "the number of flows")
    if count > MAX_FLOWS:
        raise rows.place.error(f"{count:,} flows are over the limit of {MAX_FLOWS:,}")
    indexes: Mapping[str, int] = {host.name: index for index, host in enumerate(topology.hosts)}

    def host(word: str) -> int:
        index = indexes.get(f"h{word}")
        if index is None:
            return indexes[find_host(topology, f"h{rows.whole(word, 'a host')}", rows.place).name]
        return index

    table = np.empty((count, 5), np.int64)
    for index, row in enumerate(rows.take_declared(count, "flows", _COLUMNS, notes)):
        src, dst, port = host(row[0]), host(row[1]), rows.whole(row[3], "the port")
        size, start_ns = rows.whole(row[4], "the size"), rows.number(row[5], "the start") * 1e9
        if src == dst:
            raise rows.place.error(f"host {row[0]} is both the source and the destination")
        if port > _MAX_PORT:
            raise rows.place.error(f"a port is at most {_MAX_PORT}, not {port}")
        if not 1 <= size <= MAX_FLOW_BYTES:
            raise rows.place.error(f"a flow has from 1 B to {format_size(MAX_FLOW_BYTES)}")
        if start_ns > MAX_TIME_NS:
            raise rows.place.error(f"flows must start within {format_time(MAX_TIME_NS)}")
        table[index] = src, dst, port, size, round(start_ns)
    sources, destinations, ports, sizes_bytes, starts_ns = table.T
    origin_ns = int(starts_ns.min()) if count else 0
    return FlowFile(sources, destinations, ports, sizes_bytes, starts_ns - origin_ns, origin_ns)

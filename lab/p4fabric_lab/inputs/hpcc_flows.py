"""The HPCC simulator's flow.txt. Host 7 is h7, and priority groups are not used."""

from collections.abc import Callable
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
_WHOLE = "a host", "a host", "the port", "the size"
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
    table, place_of = rows.take_numbers(count, "flows", _COLUMNS, notes)
    ends, (ports, sizes_bytes, starts_s) = table[:, :2], table.T[3:]

    def refuse(is_wrong: NDArray[np.bool_], cause: str, shown: NDArray[np.float64]) -> None:
        if is_wrong.any():
            row = int(is_wrong.argmax())
            raise place_of(row).error(cause.format(f"{shown[row]:.15g}"))

    for column, what in zip((*ends.T, ports, sizes_bytes), _WHOLE, strict=True):
        refuse(column != column.round(), f"{what} should be a whole number, not '{{}}'", column)
    refuse(ends[:, 0] == ends[:, 1], "host {} is both the source and the destination", ends[:, 0])
    refuse(ports > _MAX_PORT, f"a port is at most {_MAX_PORT}, not {{}}", ports)
    refuse(
        (sizes_bytes < 1) | (sizes_bytes > MAX_FLOW_BYTES),
        f"a flow has from 1 B to {format_size(MAX_FLOW_BYTES)}, not {{}} B",
        sizes_bytes,
    )
    refuse(
        starts_s > MAX_TIME_NS / 1e9,
        f"flows must start within {format_time(MAX_TIME_NS)}, not at {{}} s",
        starts_s,
    )
    src, dst = _host_indexes(ends, topology, place_of).T
    starts_ns = np.rint(starts_s * 1e9).astype(np.int64)
    origin_ns = int(starts_ns.min()) if count else 0
    port, size_bytes = ports.astype(np.int64), sizes_bytes.astype(np.int64)
    return FlowFile(src, dst, port, size_bytes, starts_ns - origin_ns, origin_ns)


def _host_indexes(
    ends: NDArray[np.float64], topology: Topology, place_of: Callable[[int], Place]
) -> NDArray[np.int64]:
    index_of = {host.name: index for index, host in enumerate(topology.hosts)}
    numbers = np.unique(ends)
    known = np.array([index_of.get(f"h{number:.0f}", -1) for number in numbers], np.int64)
    indexes: NDArray[np.int64] = known[np.searchsorted(numbers, ends)]
    for row, end in np.argwhere(indexes < 0)[:1]:
        find_host(topology, f"h{ends[row, end]:.0f}", place_of(row))
    return indexes

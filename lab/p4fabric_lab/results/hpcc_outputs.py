"""fct.txt and pfc.txt as the HPCC simulator writes them, with its clock, addresses and ports."""

from collections.abc import Mapping
from io import BytesIO

import numpy as np
import pyarrow as pa
from pyarrow import csv

from p4fabric_lab.inputs.hpcc_topology import node_numbers
from p4fabric_lab.inputs.scenario import Scenario
from p4fabric_lab.paths import Integers, shortest_paths

_FIRST_ADDRESS = 0x0B000001
_FIRST_SOURCE_PORT = 10_000
# What the simulator counts of Ethernet, IP, UDP and its own transport header.
_HEADER_BYTES = 48
_HOST_INTERFACE = 1


def fct_text(scenario: Scenario, tables: Mapping[str, pa.Table]) -> str:
    """A line for each finished flow, in the order that they finished."""
    flows, topology = scenario.flows, scenario.experiment.topology
    numbers = node_numbers(topology)
    addresses = pa.array(f"{_FIRST_ADDRESS + 256 * numbers[h.name]:08x}" for h in topology.hosts)
    earlier = _earlier_alike(flows.src * len(addresses) + flows.dst)
    fct_ns = tables["flows"]["fct_ns"].fill_null(0).to_numpy()
    [finished] = fct_ns.nonzero()
    finished = finished[np.argsort((flows.start_ns + fct_ns)[finished], kind="stable")]
    columns = {
        "src": addresses.take(flows.src[finished]),
        "dst": addresses.take(flows.dst[finished]),
        "src_port": (_FIRST_SOURCE_PORT + earlier[finished]) % 2**16,
        "dst_port": flows.hpcc_port[finished],
        "size": flows.size_bytes[finished],
        "start": (flows.start_ns + flows.hpcc_origin_ns)[finished],
        "fct": fct_ns[finished],
        "standalone": _standalone_ns(scenario, finished),
    }
    text = BytesIO()
    options = csv.WriteOptions(include_header=False, delimiter=" ", quoting_style="none")
    csv.write_csv(pa.table(columns), text, options)
    return text.getvalue().decode()


def _earlier_alike(keys: Integers) -> Integers:
    """For each key, how many before it are the same."""
    order = np.argsort(keys, kind="stable")
    counts = np.empty_like(keys)
    counts[order] = np.arange(len(keys)) - np.searchsorted(keys[order], keys[order])
    return counts


def _standalone_ns(scenario: Scenario, chosen: Integers) -> Integers:
    """The simulator's ideal: a full packet's round trip, then all bytes at the least rate."""
    flows, experiment = scenario.flows, scenario.experiment
    paths = shortest_paths(experiment.topology, flows.src[chosen], flows.dst[chosen])
    payload_bytes, size_bytes = experiment.transport.frame_sizes.payload, flows.size_bytes[chosen]
    total_bytes = size_bytes - (-size_bytes // payload_bytes) * _HEADER_BYTES
    round_trip_ns = np.rint(2 * paths.delay_ns + payload_bytes * paths.total_cost_ns)
    # The small term keeps a whole number whole, where a cost such as 0.08 is not exact in binary.
    return np.asarray(round_trip_ns + total_bytes * paths.greatest_cost_ns + 1e-6, np.int64)


def pfc_text(scenario: Scenario, tables: Mapping[str, pa.Table]) -> str:
    """A line when a port is paused (1) and when it resumes (0)."""
    topology = scenario.experiment.topology
    numbers, origin_ns = node_numbers(topology), int(scenario.flows.hpcc_origin_ns.max(initial=0))
    interfaces = {
        (node, port.peer): f"{numbers[node]} 0 {_HOST_INTERFACE}"
        if node in topology.host_by_name
        else f"{numbers[node]} 1 {number}"
        for node, ports in topology.ports.items()
        for number, port in ports.items()
    }
    events: list[tuple[int, str, int]] = []
    for pause in tables["pauses"].to_pylist() if "pauses" in tables else ():
        interface, began_ns = interfaces[pause["node"], pause["peer"]], origin_ns + pause["time_ns"]
        events += (began_ns, interface, 1), (began_ns + pause["duration_ns"], interface, 0)
    events.sort(key=lambda event: event[0])
    return "".join(f"{time_ns} {interface} {is_pause}\n" for time_ns, interface, is_pause in events)


WRITERS = {"fct.txt": fct_text, "pfc.txt": pfc_text}

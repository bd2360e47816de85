"""The tables that a daemon adds to the controller's."""

import pyarrow as pa

from p4fabric.topology import Topology
from p4fabric_lab.results.tables import LINKS

DAEMON_SCHEMAS = {
    "hosts": pa.schema({"name": pa.string(), "ip": pa.string(), "switch": pa.string()}),
    "links": LINKS,
    "alerts": pa.schema(
        {
            "time_ns": pa.int64(),
            "alert": pa.string(),
            "place": pa.string(),
            "state": pa.string(),
            "value": pa.float64(),
            "detail": pa.string(),
        }
    ),
}


def hosts_of(topology: Topology) -> pa.Table:
    rows = [
        {"name": host.name, "ip": str(host.ip), "switch": topology.uplink(host.name).peer}
        for host in topology.hosts
    ]
    return pa.Table.from_pylist(rows, DAEMON_SCHEMAS["hosts"])

"""The tables of a result: the target's, with what follows from the scenario alone."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from p4fabric.topology import Topology
from p4fabric_lab.inputs.scenario import Scenario
from p4fabric_lab.inputs.traffic_items import NO_GROUP
from p4fabric_lab.results.database import Database
from p4fabric_lab.targets import Outcome

LINKS = pa.schema(
    {"node": pa.string(), "peer": pa.string(), "rate_bps": pa.int64(), "delay_ns": pa.int64()}
)
_GROUPS = """
    SELECT group_id, names.kind, count(*) AS flows, sum(size_bytes)::BIGINT AS size_bytes,
           min(start_ns) AS start_ns,
           if(count(fct_ns) = count(*), max(start_ns + fct_ns) - min(start_ns), NULL)
               AS completion_ns
    FROM flows JOIN names USING (group_id) GROUP BY group_id, names.kind ORDER BY group_id"""


def links_table(topology: Topology) -> pa.Table:
    ports = [port for node in topology.ports.values() for port in node.values()]
    return pa.table({name: [getattr(port, name) for port in ports] for name in LINKS.names}, LINKS)


def complete_tables(scenario: Scenario, outcome: Outcome) -> dict[str, pa.Table]:
    topology, deployment = scenario.experiment.topology, scenario.experiment.deployment
    hosts = pa.table(
        {
            "name": [host.name for host in topology.hosts],
            "ip": [str(host.ip) for host in topology.hosts],
            "switch": [deployment.cable(host.name).peer for host in topology.hosts],
        }
    )
    links = links_table(topology)
    flows = outcome.tables["flows"]
    ideal_ns = pa.array(scenario.ideal_fct_ns, mask=scenario.ideal_fct_ns == 0)
    flows = flows.add_column(flows.column_names.index("fct_ns") + 1, "ideal_fct_ns", ideal_ns)
    plan = scenario.flows
    flows = flows.append_column("group_id", pa.array(plan.group, mask=plan.group == NO_GROUP))
    flows = flows.append_column(
        "deadline_ns", pa.array(plan.deadline_ns, mask=plan.deadline_ns == 0)
    )
    groups = {"groups": _groups_table(flows, plan.group_kinds)} if plan.group_kinds else {}
    return {**outcome.tables, "hosts": hosts, "links": links, "flows": flows, **groups}


def _groups_table(flows: pa.Table, kinds: Sequence[str]) -> pa.Table:
    names = pa.table({"group_id": np.arange(len(kinds)), "kind": kinds})
    return pa.table(Database({"flows": flows, "names": names}).connection.sql(_GROUPS))

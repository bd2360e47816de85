"""The tables of a result: the target's, with what follows from the scenario alone."""

import pyarrow as pa

from p4fabric_lab.inputs.scenario import Scenario
from p4fabric_lab.targets import Outcome


def complete_tables(scenario: Scenario, outcome: Outcome) -> dict[str, pa.Table]:
    topology, deployment = scenario.experiment.topology, scenario.experiment.deployment
    hosts = pa.table(
        {
            "name": [host.name for host in topology.hosts],
            "ip": [str(host.ip) for host in topology.hosts],
            "switch": [deployment.cable(host.name).peer for host in topology.hosts],
        }
    )
    flows = outcome.tables["flows"]
    ideal_ns = pa.array(scenario.ideal_fct_ns, mask=scenario.ideal_fct_ns == 0)
    flows = flows.add_column(flows.column_names.index("fct_ns") + 1, "ideal_fct_ns", ideal_ns)
    return {**outcome.tables, "hosts": hosts, "flows": flows}

from collections import Counter

from p4fabric_lab.inputs.scenario import scenario_from
from p4fabric_lab.progress import Unwatched
from p4fabric_lab.targets import load_target


def test_samples_add_up_to_each_flow_and_fall_within_its_life():
    keys = {
        "topology": {"star": {"hosts": 4, "rate": "10Gbps", "delay": "1us"}},
        "duration": "2ms",
        "record": ["throughput"],
        "queue_interval": "20us",
        "traffic": [
            {"poisson": {"sizes": "hadoop", "load": 0.3}},
            {"udp": {"src": "h1", "dst": "h2", "rate": "100Mbps", "start": "500us", "stop": "1ms"}},
        ],
    }
    tables = load_target("sim").run(scenario_from(keys, "s").experiment, Unwatched()).tables
    flows, totals = tables["flows"].to_pylist(), Counter()
    for row in tables["throughput"].to_pylist():
        flow = flows[row["flow_id"]]
        totals[row["flow_id"]] += row["bytes"]
        life_ns = 600_000 if flow["kind"] == "udp" else flow["fct_ns"] or 3_000_000
        assert -20_000 < row["time_ns"] - flow["start_ns"] <= life_ns
    assert len(totals) > 10
    assert totals == Counter({flow["flow_id"]: flow["delivered_bytes"] for flow in flows})

"""No result depends on where the event loop's windows fall."""

import pytest

from p4fabric_lab.inputs.scenario import scenario_from
from p4fabric_lab.progress import Phases
from p4fabric_lab.targets import load_target


def graph(*pairs):
    names = sorted({name for pair in pairs for name in pair})
    return {
        "hosts": [name for name in names if name.startswith("h")],
        "switches": [name for name in names if name.startswith("s")],
        "links": [{"ends": list(pair), "rate": "10Gbps", "delay": "1us"} for pair in pairs],
    }


LINE = ("h1", "s1"), ("h2", "s1"), ("s1", "s2"), ("s2", "s3"), ("h3", "s3"), ("h4", "s2")
# No shortest path takes this triangle, but with it the nodes have no two sides.
TRIANGLE = ("s3", "s4"), ("s4", "s5"), ("s5", "s3")


def flows(pairs, transport):
    traffic = [{"poisson": {"sizes": "hadoop", "load": 0.6}}]
    keys = {"topology": graph(*pairs), "duration": "3ms", "buffer": "100KB", "traffic": traffic}
    with Phases() as phases:
        experiment = scenario_from({**keys, "transport": transport}, "windows").experiment
        return load_target("sim").run(experiment, phases).tables["flows"]


@pytest.mark.parametrize("transport", [{"kind": "hpcc", "base_rtt": "13us"}, "reno"])
def test_sides_that_leapfrog_give_the_flows_of_plain_windows(transport):
    leaping, plain = flows(LINE, transport), flows(LINE + TRIANGLE, transport)
    assert leaping.num_rows > 20
    assert leaping.equals(plain)

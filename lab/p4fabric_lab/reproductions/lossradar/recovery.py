"""Section 5.7.4: traffic is moved off a black hole, and off a link that drops at random."""

from collections.abc import Iterator

from p4fabric_lab.report.charts import loss_chart
from p4fabric_lab.reproductions import Claim, ScenarioKeys, Simulate, Study, at_most
from p4fabric_lab.reproductions._measures import number
from p4fabric_lab.results.parts import Chart, Part

_FAULT_MS, _DURATION_MS = 21, 60  # just after a batch has begun
_FAULTS = {
    "black hole": {"blackhole": {"switch": "spine1", "dst": "h3", "at": f"{_FAULT_MS}ms"}},
    "random drops": {
        "random_drop": {"link": ["leaf1", "spine1"], "rate": 0.01, "at": f"{_FAULT_MS}ms"}
    },
}


def _scenario(fault: object) -> ScenarioKeys:
    shape = {"leaves": 2, "spines": 2, "hosts_per_leaf": 2, "rate": "10Gbps", "delay": "1us"}
    return {
        "topology": {"leaf_spine": shape},
        "duration": f"{_DURATION_MS}ms",
        "features": {"loss_radar": {"mitigate": True, "epoch": "10ms"}},
        "traffic": [{"udp": {"src": "h1", "dst": "h3", "rate": "500Mbps"}}] * 8,
        "faults": [fault],
    }


def _run(simulate: Simulate) -> Iterator[Claim | Part]:
    for name, run in simulate.each({name: _scenario(f) for name, f in _FAULTS.items()}).items():
        lasted_ms = number(run, f"SELECT max(time_ns) / 1e6 - {_FAULT_MS} FROM true_losses")
        paper = 250 if name == "black hole" else "not given"
        yield at_most(f"{name}: from the fault to the last loss, ms", paper, lasted_ms, 20)
        yield Chart(loss_chart(run, "true_losses", _DURATION_MS * 10**6), f"Losses to {name}.")


STUDY = Study(
    "recovery",
    "Recovery by routing around a fault (figures 5.10 and 5.11)",
    "Eight UDP flows over two paths. The paper's time is for TCP's throughput to return on a "
    "testbed, and so includes a retransmission time-out; ours must be under two batches.",
    _run,
)

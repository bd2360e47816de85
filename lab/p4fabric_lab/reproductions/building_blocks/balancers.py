"""Flowlet switching and WCMP. The paper only describes them, so the trials are ours."""

from collections.abc import Iterator

from p4fabric_lab.reproductions import Claim, ScenarioKeys, Simulate, Study, at_least
from p4fabric_lab.reproductions._measures import percent_less, percentile
from p4fabric_lab.reproductions.building_blocks.conga import UNEVEN, mean_ms, two_racks
from p4fabric_lab.results.parts import Line, Part

_FLOWS, _POD_HOSTS, _OTHER_HOSTS = 600, 4, 12
_POD_WITH_THREE_UPLINKS: ScenarioKeys = {
    "topology": {"fat_tree": {"k": 4, "rate": "10Gbps", "delay": "1us"}},
    "transport": "reno",
    "faults": [{"link_down": {"link": ["agg1", "core1"]}}],
    "traffic": [
        {
            "flow": {
                "src": f"h{1 + n % _POD_HOSTS}",
                "dst": f"h{1 + _POD_HOSTS + n // _POD_HOSTS % _OTHER_HOSTS}",
                "size": "50KB",
                "start": "3ms",  # once routing has settled
            }
        }
        for n in range(_FLOWS)
    ],
}


def _under(scenario: ScenarioKeys, *balancers: object) -> list[ScenarioKeys]:
    return [{**scenario, "features": {"load_balancer": each}} for each in balancers]


def _flowlets(simulate: Simulate) -> Iterator[Claim | Part]:
    scenarios = _under(two_racks(*UNEVEN), "ecmp", "flowlet", {"kind": "flowlet", "weighted": True})
    ecmp_ms, plain_ms, weighted_ms = map(mean_ms, simulate(scenarios))
    less = percent_less(plain_ms, ecmp_ms)
    yield at_least("mean completion time, % below ECMP", "not measured", less, 10)
    yield Line(
        f"ECMP takes {ecmp_ms:.2f} ms, flowlets {plain_ms:.2f} ms, "
        f"and weighted ones {weighted_ms:.2f} ms."
    )


def _wcmp(simulate: Simulate) -> Iterator[Claim | Part]:
    runs = simulate(_under(_POD_WITH_THREE_UPLINKS, "ecmp", "wcmp"))
    ecmp_ms, wcmp_ms = (percentile(run, "fct_ns / 1e6", 100, "true") for run in runs)
    # The one link left to agg1 carries a third of the flows, in place of half.
    less = percent_less(wcmp_ms, ecmp_ms)
    yield at_least("time for all flows, % below ECMP", "33, by arithmetic", less, 25)
    yield Line(f"ECMP takes {ecmp_ms:.2f} ms, and WCMP {wcmp_ms:.2f} ms.")


FLOWLETS = Study(
    "flowlets",
    "Flowlet switching beside a slow link",
    "CONGA's two racks at 60% load, with one link at a quarter of its rate.",
    _flowlets,
)
WCMP = Study(
    "wcmp",
    "WCMP after a failure",
    f"{_FLOWS} equal flows leave a pod of a fat tree that has lost one of its four core links.",
    _wcmp,
)

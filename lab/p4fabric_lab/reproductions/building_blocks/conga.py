"""Figure 3.5: CONGA with a running minimum and a flowlet sketch, beside an exact model of it."""

from collections.abc import Iterator
from itertools import product
from pathlib import Path

from p4fabric_lab.inputs.sizes import BUILT_IN
from p4fabric_lab.reproductions import Claim, ScenarioKeys, Simulate, Study, at_most
from p4fabric_lab.reproductions._figures import compared
from p4fabric_lab.reproductions._measures import mean, percent_less
from p4fabric_lab.reproductions._scenarios import numbered
from p4fabric_lab.results.database import Database
from p4fabric_lab.results.parts import Part

_EXACT = Path(__file__).with_name("exact_conga")
_SYSTEMS: dict[str, ScenarioKeys] = {
    "approximate": {"features": {"load_balancer": "conga"}},
    "exact": {"program": str(_EXACT / "exact_conga.json"), "apps": [str(_EXACT / "app.py")]},
    "ECMP": {},
}
_HOSTS_PER_LEAF, _SPINES, _UPLINK_GBPS = 32, 4, 40
_SIZES = "web_search"
_FLOWS = 1500  # in each run
# The load on the whole bisection, and the rate of one spine's link to one leaf.
UNEVEN = 0.6, _UPLINK_GBPS // 4
_CASES = {
    "30% load": (0.3, _UPLINK_GBPS),
    "60% load": (0.6, _UPLINK_GBPS),
    "60% load, a link at a quarter of its rate": UNEVEN,
}
_TOLERANCE_PERCENT = 10


def two_racks(load: float, last_link_gbps: int) -> ScenarioKeys:
    racks = [
        [f"h{leaf * _HOSTS_PER_LEAF + n + 1}" for n in range(_HOSTS_PER_LEAF)] for leaf in (0, 1)
    ]
    leaves, spines = ["leaf1", "leaf2"], numbered("spine", _SPINES)
    gbps = {(host, leaf): 10 for leaf, rack in zip(leaves, racks, strict=True) for host in rack}
    gbps |= dict.fromkeys(product(leaves, spines), _UPLINK_GBPS)
    gbps[leaves[-1], spines[-1]] = last_link_gbps
    rack_per_second = load * _SPINES * _UPLINK_GBPS * 1e9 / 8 / BUILT_IN[_SIZES].mean_bytes
    requests = {
        "sizes": _SIZES,
        "per_second": rack_per_second / _HOSTS_PER_LEAF,
        "stop": f"{round(_FLOWS / 2 / rack_per_second * 1e6)}us",
    }
    return {
        "topology": {
            "hosts": racks[0] + racks[1],
            "switches": leaves + spines,
            "links": [
                {"ends": list(ends), "rate": f"{rate}Gbps", "delay": "50us"}
                for ends, rate in gbps.items()
            ],
        },
        "transport": "reno",
        "traffic": [
            {"request_response": {**requests, "clients": clients, "servers": servers}}
            for clients, servers in (racks, racks[::-1])
        ],
    }


def mean_ms(run: Database) -> float:
    return mean(run, "completion_ns / 1e6", table="groups")


def _run(simulate: Simulate) -> Iterator[Claim | Part]:
    runs = simulate.each(
        {
            (s, case): {**two_racks(*_CASES[case]), **_SYSTEMS[s]}
            for s in _SYSTEMS
            for case in _CASES
        }
    )
    means_ms = {s: {case: mean_ms(runs[s, case]) for case in _CASES} for s in _SYSTEMS}
    for case in _CASES:
        excess = abs(percent_less(means_ms["approximate"][case], means_ms["exact"][case]))
        metric = f"{case}: mean completion time's difference from exact CONGA, %"
        yield at_most(metric, "close", excess, _TOLERANCE_PERCENT)
    yield from compared(means_ms, "mean (ms)", "Completion times.")


STUDY = Study(
    "conga",
    "Approximate CONGA beside the original (figure 3.5)",
    f"{_FLOWS:,} transfers of the web search workload, for the paper's enterprise one. Four spines "
    "stand for two with double links. The slow link is ours: there the choice of path counts.",
    _run,
)

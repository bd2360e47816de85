"""Figure 3.4: RCP and XCP from the building blocks, beside exact models of them and TCP."""

from collections.abc import Iterator
from itertools import product
from pathlib import Path

from p4fabric.feedback import KINDS
from p4fabric_lab.reproductions import Claim, ScenarioKeys, Simulate, Study, at_most
from p4fabric_lab.reproductions._figures import bars, grid
from p4fabric_lab.reproductions._measures import mean
from p4fabric_lab.results.database import Database
from p4fabric_lab.results.parts import Part

_EXACT = Path(__file__).with_name("exact_feedback")
_LEAVES, _HOSTS_PER_LEAF, _UPLINK_GBPS = 4, 40, 10
_FLOWS = 15_000  # in each run
_MEAN_BYTES = 25_000
_CORE_LOADS = (0.3, 0.7)
_SIZES = {"short": (0, 50_000), "medium": (50_000, 500_000), "long": (500_000, 2**62)}
_TOLERANCE_PERCENT = 10
_SYSTEMS: dict[str, ScenarioKeys] = {
    **{kind.upper(): {"transport": kind} for kind in KINDS},
    **{
        f"exact {kind.upper()}": {
            "transport": kind,
            "program": str(_EXACT / "exact_feedback.json"),
            "apps": [str(_EXACT / f"{kind}.py")],
        }
        for kind in KINDS
    },
    "TCP": {"transport": {"kind": "reno", "payload": "1000B"}},
}


def _scenario(core_load: float, system: str) -> ScenarioKeys:
    load = core_load * _UPLINK_GBPS / _HOSTS_PER_LEAF * _LEAVES / (_LEAVES - 1)
    stop_us = round(_FLOWS * _MEAN_BYTES * 8 / (load * _LEAVES * _HOSTS_PER_LEAF * 1000))
    shape = {"leaves": _LEAVES, "spines": 1, "hosts_per_leaf": _HOSTS_PER_LEAF}
    links = {"rate": "1Gbps", "uplink_rate": f"{_UPLINK_GBPS}Gbps", "delay": "25us"}
    sizes = {"pareto": {"shape": 1.2, "mean": f"{_MEAN_BYTES}B"}}
    return {
        "topology": {"leaf_spine": shape | links},
        "traffic": [{"poisson": {"sizes": sizes, "load": load, "stop": f"{stop_us}us"}}],
        **_SYSTEMS[system],
    }


def _mean_ms(run: Database, least_bytes: int = 0, end_bytes: int = 2**62) -> float:
    return mean(run, "fct_ns / 1e6", f"size_bytes >= {least_bytes} AND size_bytes < {end_bytes}")


def _run(simulate: Simulate) -> Iterator[Claim | Part]:
    runs = simulate.each({point: _scenario(*point) for point in product(_CORE_LOADS, _SYSTEMS)})
    for load, name in product(_CORE_LOADS, map(str.upper, KINDS)):
        excess = abs(_mean_ms(runs[load, name]) / _mean_ms(runs[load, f"exact {name}"]) - 1)
        metric = f"{load:.0%} load: mean completion time's difference from exact {name}, %"
        yield at_most(metric, "close", 100 * excess, _TOLERANCE_PERCENT)
    overall = {s: {f"{n:.0%} load": _mean_ms(runs[n, s]) for n in _CORE_LOADS} for s in _SYSTEMS}
    yield bars(overall, "mean (ms)", "Completion times.")
    by_size = {
        system: {
            f"{load:.0%}, {size}": _mean_ms(runs[load, system], *bounds)
            for load, (size, bounds) in product(_CORE_LOADS, _SIZES.items())
        }
        for system in _SYSTEMS
    }
    yield grid(by_size, "mean (ms), by load and size")


STUDY = Study(
    "feedback",
    "Approximate RCP and XCP beside the originals (figure 3.4)",
    f"{_FLOWS:,} flows among {_LEAVES * _HOSTS_PER_LEAF} hosts, for the paper's 2,560, with its "
    "rates, oversubscription and sizes. Load is that of the core. The higher one is ours.",
    _run,
)

"""netdiff's check that a fat tree is one big switch, and three faults planted in its tables."""

import time
from collections.abc import Iterator

from p4fabric.verify.big_switch import Verdict, verify
from p4fabric_lab.inputs.scenario import scenario_from
from p4fabric_lab.report.charts import titled
from p4fabric_lab.reproductions import Claim, Study, at_most
from p4fabric_lab.reproductions._figures import curves
from p4fabric_lab.results.parts import Part
from p4fabric_lab.snapshots import simulated_snapshot

PAPER = (
    "Dumitrescu, Stoenescu, Popovici, Negreanu and Raiciu, Dataplane equivalence and its "
    "applications, NSDI 2019"
)
_K = 10
_FABRIC = {
    "duration": "1ms",
    "acl": [{"deny": {"src": "h1", "dst": "h2", "proto": "tcp", "dst_port": 22}}],
}
_FAULTS = [
    {"loop": {"switches": ["agg7", "core6"], "dst": "h100"}},
    {"blackhole": {"switch": "core25", "dst": "h200"}},
    {"flipped_bit": {"switch": "edge1", "rule": 1, "field": "action"}},
]
_PLANTED = {
    ("loop", frozenset({"agg7", "core6"})),
    ("blackhole", frozenset({"core25"})),
    ("acl_leak", frozenset({"edge1", "h2"})),
}


def _verify(k: int = _K, **more: object) -> tuple[Verdict, float]:
    topology = {"fat_tree": {"k": k, "rate": "10Gbps", "delay": "1us"}}
    scenario = scenario_from({**_FABRIC, "topology": topology, **more}, "netdiff")
    snapshot = simulated_snapshot(scenario.experiment)
    began_s = time.process_time()
    return verify(snapshot), time.process_time() - began_s


def _big_switch() -> Iterator[Claim | Part]:
    _verify(4)  # so that what is done only once is not timed
    smaller_s = {k: _verify(k)[1] for k in range(4, _K, 2)}
    verdict, cpu_s = _verify()
    yield at_most("violations in a sound fabric", 0, verdict.count, 0)
    yield at_most("seconds to check 125 switches", 240, round(cpu_s, 2), 5)
    violations = _verify(faults=_FAULTS)[0].violations
    found = {(each.kind, frozenset(each.place.split("->"))) for each in violations}
    yield Claim(
        "planted faults found",
        "not tried",
        len(found & _PLANTED),
        found == _PLANTED,
        "these 3 alone",
    )
    times_s = {5 * k * k / 4: seconds for k, seconds in (smaller_s | {_K: cpu_s}).items()}
    axes = titled("switches"), titled("CPU time (s)")
    yield curves({"p4fabric": times_s}, *axes, "The time to check fat trees, on this machine.")


STUDIES = (
    Study(
        "big-switch",
        "A fat tree of 125 switches acts as one",
        "Sets of packets go through the fabric's own tables. The paper executes any program.",
        lambda simulate: simulate.apart(_big_switch),
    ),
)

"""netdiff's check that a fat tree is one big switch, and three faults planted in its tables."""

import time
from collections.abc import Iterator

from p4fabric.verify.big_switch import Verdict, verify
from p4fabric_lab.inputs.scenario import scenario_from
from p4fabric_lab.reproductions import Claim, Simulate, Study, at_most
from p4fabric_lab.snapshots import simulated_snapshot

PAPER = (
    "Dumitrescu, Stoenescu, Popovici, Negreanu and Raiciu, Dataplane equivalence and its "
    "applications, NSDI 2019"
)
_FABRIC = {
    "topology": {"fat_tree": {"k": 10, "rate": "10Gbps", "delay": "1us"}},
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


def _verify(**more: object) -> tuple[Verdict, float]:
    snapshot = simulated_snapshot(scenario_from(_FABRIC | more, "netdiff").experiment)
    began_s = time.process_time()
    return verify(snapshot), time.process_time() - began_s


def _big_switch(_: Simulate) -> Iterator[Claim]:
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


STUDIES = (
    Study(
        "big-switch",
        "A fat tree of 125 switches acts as one",
        "Sets of packets go through the fabric's own tables. The paper executes any program.",
        _big_switch,
    ),
)

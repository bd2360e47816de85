"""Section 3.6.1.3's failures: 50 in succession, none of which is mended."""

from dataclasses import dataclass
from random import Random
from typing import Any

from p4fabric_lab.reproductions.sundial.testbed import ROOT

_KINDS = ["link"] * 24 + ["switch"] * 23 + ["domain"] * 2
_ROOT_IS_NUMBER = 40
SPACING_NS = 5_000_000  # the controller has planned again well within this
_PHASES_NS = 90_000


@dataclass(frozen=True)
class Failure:
    kind: str
    at_ns: int
    fault: dict[str, object]
    cut_off: frozenset[str]  # hosts that lose their one switch


def random_failures(fabric: dict[str, Any], seed: int) -> list[Failure]:
    """Each is of something that still works."""
    random = Random(seed)
    kinds = random.sample(_KINDS, len(_KINDS))
    kinds.insert(_ROOT_IS_NUMBER - 1, "root")
    hosts = set(fabric["hosts"])
    switch_of = dict(link["ends"] for link in fabric["links"] if link["ends"][0] in hosts)
    links = [link["ends"] for link in fabric["links"] if link["ends"][0] not in hosts]
    switches, domains = [name for name in fabric["switches"] if name != ROOT], {**fabric["domains"]}
    heirs = {name for ends in links if ROOT in ends for name in ends}
    failures = []
    for number, kind in enumerate(kinds, 1):
        at_ns = number * SPACING_NS + random.randrange(_PHASES_NS)
        dead: list[str] = []
        if kind == "link":
            fault, place = "link_down", {"link": links.pop(random.randrange(len(links)))}
        elif kind == "domain":
            name = random.choice([*domains])
            fault, place, dead = "domain_down", {"domain": name}, domains.pop(name)
        else:
            # Once the root has failed, one of its neighbours is the root.
            others = [s for s in switches if number < _ROOT_IS_NUMBER or s not in heirs]
            dead = [ROOT if kind == "root" else random.choice(others)]
            fault, place = "switch_down", {"switch": dead[0]}
        switches = [name for name in switches if name not in dead]
        links = [ends for ends in links if {*ends}.isdisjoint(dead)]
        cut_off = frozenset(host for host, switch in switch_of.items() if switch in dead)
        failures.append(Failure(kind, at_ns, {fault: {**place, "at": f"{at_ns}ns"}}, cut_off))
    return failures

"""Section 5.7.4: one bit of a large ACL is flipped, and the lost packets point to its rule."""

from collections.abc import Iterator
from ipaddress import IPv4Network
from random import Random
from statistics import fmean

import numpy as np

from p4fabric.acl import FIELD_BITS, AclRule
from p4fabric.acl_table import AclTable, Headers
from p4fabric.loss.corruption import suspect_rules
from p4fabric_lab.reproductions import Claim, Study, at_most

_RULES = (50_000, 200_000)
_TRIALS = 100
_FLOWS_PER_RULE = 4
_SERVICES = (None, 22, 25, 53, 80, 123, 443, 445, 3306, 8080)


def _prefix(random: Random) -> IPv4Network:
    address, length = 10 << 24 | random.getrandbits(20), random.choice((20, 24, 24, 28, 32))
    return IPv4Network((address, length), strict=False)


def _rule(random: Random) -> AclRule:
    proto, port = random.choice((6, 17)), random.choice(_SERVICES)
    return AclRule(random.random() < 0.5, _prefix(random), _prefix(random), proto, dst_port=port)


def _flow_within(rule: AclRule, random: Random) -> list[int]:
    fields = ((rule.ternary(name), bits) for name, bits in FIELD_BITS.items())
    return [value | random.getrandbits(bits) & ~mask for (value, mask), bits in fields]


def _flip(acl: AclTable, random: Random) -> tuple[int, Headers]:
    """A rule, and what a flip in it loses of the flows within its old and its new match."""
    index = random.randrange(len(acl.rules))
    rule = acl.rules[index]
    bits = [(f, bit) for f in FIELD_BITS for bit in range(32) if rule.ternary(f).mask >> bit & 1]
    wrong = rule.flipped(*random.choice([("action", 0), *bits]))
    rows = [_flow_within(each, random) for each in (rule, wrong) * _FLOWS_PER_RULE]
    flows = np.array(rows, np.uint32)
    matching = np.concatenate([np.flatnonzero(~acl.mismatch(flow).any(0)) for flow in flows])
    broken = AclTable([wrong if n == index else acl.rules[n] for n in np.unique(matching)])
    return index, flows[broken.denies(flows) & ~acl.denies(flows)]


def _run() -> Iterator[Claim]:
    random = Random(1)
    rules = [_rule(random) for _ in range(max(_RULES))]
    for size in _RULES:
        acl, missed = AclTable(rules[:size]), 0
        suspects: list[int] = []
        while len(suspects) < _TRIALS:
            culprit, lost = _flip(acl, random)
            if len(lost):
                found = [suspect.rule for suspect in suspect_rules(acl, lost)]
                suspects.append(len(found))
                missed += culprit not in found
        yield at_most(f"{size:,} rules: trials that miss the rule", 0, missed, 0)
        yield at_most(f"{size:,} rules: suspects, mean", "2 to 2.5", fmean(suspects), 2.5)


STUDY = Study(
    "corrupted-rule",
    "Finding the ACL rule with a flipped bit (section 5.7.4)",
    f"{_TRIALS} flips that lose packets. The rules are drawn at random, not from ClassBench, and "
    "go to the library without a switch, whose table holds 1,024.",
    lambda simulate: simulate.apart(_run),
)

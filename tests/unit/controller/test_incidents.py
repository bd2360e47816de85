from ipaddress import IPv4Network

import numpy as np
import pytest

from p4fabric.acl import FIELD_BITS, AclRule
from p4fabric.acl_table import AclTable
from p4fabric.features.loss_radar import LossRadarSettings
from p4fabric.loss.corruption import Suspect, suspect_rules
from p4fabric.loss.deployment import Deployment
from p4fabric.loss.evidence import Cause
from p4fabric.loss.incidents import IncidentLog, Losses
from p4fabric.loss.wording import Wording
from unit.controller.fakes import leaf_spine

TOPOLOGY = leaf_spine(3, 2)
WORDING = Wording(Deployment(TOPOLOGY, LossRadarSettings()), AclTable([]))
H5 = int(TOPOLOGY.host_by_name["h5"].ip)
MS = 10**6


def link(node, peer):
    return next(port for port in TOPOLOGY.ports[node].values() if port.peer == peer)


def losses(ends, cause, packets, batch=0, senders=1, **more):
    """Of a batch of 10 ms and 10,000 packets."""
    headers = np.array([(n % senders, H5, 17, 7, 7) for n in range(packets)], np.uint32)
    times, sent = (
        (batch * 10 * MS, (batch + 1) * 10 * MS),
        range(batch * 10**4, (batch + 1) * 10**4),
    )
    return Losses(link(*ends.split()), cause, packets, headers, *times, sent, **more)


def told(*all_losses, now_ns=10**10):
    log = IncidentLog(quiet_ns=100 * MS)
    incidents = dict.fromkeys([log.add(each) for each in all_losses])
    return [(WORDING.place(each), WORDING.describe(each, now_ns)) for each in incidents]


def test_an_incident_spans_batches_and_gives_the_rate_since_it_began():
    batches = [losses("leaf2 spine1", Cause.RANDOM, n, b) for b, n in enumerate([10, 100, 100], 1)]
    start = "leaf2 -> spine1 drops 1.0% at random"
    assert told(*batches, now_ns=40 * MS) == [
        ("leaf2->spine1", f"{start} since 10 ms: 210 packets, 1 flow")
    ]
    assert told(*batches)[0][1] == f"{start} from 10 ms to 40 ms: 210 packets, 1 flow"


def test_a_quiet_spell_or_another_cause_makes_another_incident():
    spells = [(Cause.RANDOM, 0), (Cause.CONGESTION, 1), (Cause.RANDOM, 12), (Cause.CONGESTION, 13)]
    assert len(told(*(losses("leaf1 spine1", cause, 9, batch) for cause, batch in spells))) == 4


def test_a_fault_that_traffic_seldom_meets_is_still_one_incident():
    assert len(told(*(losses("leaf1 spine1", Cause.RANDOM, 1, batch) for batch in (0, 50)))) == 1
    retries = [losses("leaf1 spine1", Cause.BLACKHOLE, 1, b, switches=("spine1",)) for b in (0, 50)]
    assert len(told(*retries)) == 1


def test_a_black_hole_is_one_incident_by_however_many_links_it_is_fed():
    fed = [losses(f"leaf{n} spine1", Cause.BLACKHOLE, 4, switches=("spine1",)) for n in (1, 2)]
    [(place, detail)] = told(*fed)
    assert place == "spine1"
    assert detail.startswith("spine1 is a black hole for h5 (")
    assert detail.endswith("8 packets, 1 flow")


def test_an_incast_is_one_incident_by_however_many_queues_it_overflows():
    [(place, detail)] = told(
        losses("spine1 leaf3", Cause.CONGESTION, 5, senders=2),
        losses("leaf3 h5", Cause.CONGESTION, 50, senders=6),
    )
    assert place == "leaf3->h5"
    assert "overflow their queues in an incast of 6 senders to h5" in detail


RULES = [
    AclRule(deny=True, dst=IPv4Network("10.0.4.0/24")),
    AclRule(deny=False, proto=6, dst_port=22),
    AclRule(deny=True, proto=6, dst_port=23),
    AclRule(deny=True, src=IPv4Network("10.9.0.0/16")),
]


@pytest.mark.parametrize(
    ("lost", "suspects"),
    [
        ([(1, 0x0A000501, 17, 5, 5), (2, 0x0A0005FF, 6, 9, 9)], [Suspect(0, "dst", 8)]),
        ([(1, 0x0A000501, 17, 5, 5), (1, 0x0A000601, 17, 5, 5)], []),
        ([(1, 2, 6, 5, 22)], [Suspect(1)]),  # the deny rule one bit away comes too late to matter
        ([(1, 2, 6, 5, 21), (1, 0x0A000401, 6, 5, 80)], [Suspect(2, "dst_port", 1)]),
        ([(1, 0x0A000401, 6, 5, 80)], []),
    ],
)
def test_suspects_are_the_rules_in_which_one_bit_would_explain_every_loss(lost, suspects):
    assert suspect_rules(AclTable(RULES), np.array(lost, np.uint32)) == suspects


def test_every_flip_that_costs_packets_leaves_its_rule_among_the_suspects():
    choices = [
        [1, 0x0A080001, 0x0A090001],
        [2, 0x0A000401, 0x0A000501],
        [6, 17],
        [5],
        range(18, 26),
    ]
    traffic = np.stack(np.meshgrid(*choices), -1).reshape(-1, 5).astype(np.uint32)
    right, harmful = AclTable(RULES), 0
    for index, rule in enumerate(RULES):
        bits = [(f, b) for f in FIELD_BITS for b in range(32) if rule.ternary(f).mask >> b & 1]
        for flip in [("action", 0), *bits]:
            wrong = AclTable([*RULES[:index], rule.flipped(*flip), *RULES[index + 1 :]])
            lost = traffic[wrong.denies(traffic) & ~right.denies(traffic)]
            harmful += len(lost) > 0
            assert not len(lost) or index in [each.rule for each in suspect_rules(right, lost)]
    assert harmful > 20

import numpy as np
import pytest

from p4fabric.loss.causes import Cause, Evidence, classify, classify_unnamed
from p4fabric.loss.digest import Counts
from p4fabric.loss.incidents import IncidentLog
from p4fabric.topology import Port

SENT = 10_000
LINK = Port("leaf2", 3, "spine1", 2, 10**10, 1000)
ONE_FLOW = np.array([[0x0A000101, 0x0A000201, 7, 0, 0, 1]], np.uint32)


def evidence(lost, flow=0, expiring=False, silent=False):
    """Packet n left at n microseconds, with IP ID n."""
    ids, *rest = np.broadcast_arrays(np.array(lost), flow, expiring, silent)
    return Evidence(ids * 1000, rest[0], ids, *rest[1:])


def counts(queue=0, link=0, switch=0, sent=SENT):
    return Counts(sent, sent - queue, sent - queue - link, sent - queue - link - switch)


@pytest.mark.parametrize("lost", [range(5000), range(0, SENT, 2), range(0, SENT, 97), [3]])
def test_a_queues_drops_are_congestion_whatever_they_look_like(lost):
    assert set(classify(evidence(lost), counts(queue=len(lost)))) == {Cause.CONGESTION}


@pytest.mark.parametrize("rate", [0.0005, 0.01, 0.1, 0.5])
def test_independent_drops_on_a_link_are_random(rate):
    for seed in range(20):
        lost = np.flatnonzero(np.random.default_rng(seed).random(SENT) < rate)
        assert set(classify(evidence(lost), counts(link=len(lost)))) <= {Cause.RANDOM}


def test_the_loss_of_a_batchs_only_packet_does_not_make_its_link_dead():
    assert list(classify(evidence([0]), counts(link=1, sent=1))) == [Cause.RANDOM]


def test_a_link_that_lost_its_heartbeats_too_is_a_black_hole():
    assert list(classify(evidence([5], silent=True), counts(link=1))) == [Cause.BLACKHOLE]


def test_an_outage_too_short_for_heartbeats_shows_among_random_drops():
    lost = [100, 900, *range(4000, 4200), 7000]
    causes = classify(evidence(lost), counts(link=len(lost)))
    assert list(causes) == [Cause.RANDOM] * 2 + [Cause.BLACKHOLE] * 200 + [Cause.RANDOM]


def test_drops_inside_a_switch_are_a_loop_if_the_ttl_ran_out_and_else_a_black_hole():
    causes = classify(evidence([1, 50], expiring=[False, True]), counts(switch=2))
    assert list(causes) == [Cause.BLACKHOLE, Cause.LOOP]


def test_three_causes_on_one_link_are_told_apart():
    lost = [10, *range(2000, 2040, 2), 3000, *range(5000, 5030), 9000]
    causes = classify(evidence(lost), counts(queue=20, link=3, switch=30))
    gray = [Cause.RANDOM]
    assert list(causes) == gray + [Cause.CONGESTION] * 20 + gray + [Cause.BLACKHOLE] * 30 + gray


def test_a_few_decoded_losses_of_a_mixed_batch_are_not_guessed_at():
    mixed = counts(queue=900, link=100)
    causes = classify(evidence([1, 2, 3]), mixed)
    assert set(causes) == {Cause.UNKNOWN}
    assert classify_unnamed(causes, mixed, link_was_silent=False) == Cause.UNKNOWN


@pytest.mark.parametrize(
    ("where", "silent", "cause"),
    [
        ("queue", True, Cause.CONGESTION),
        ("switch", False, Cause.BLACKHOLE),
        ("link", True, Cause.BLACKHOLE),
        ("link", False, Cause.RANDOM),
    ],
)
def test_losses_that_did_not_decode_still_have_a_cause(where, silent, cause):
    assert classify_unnamed(np.array([], np.int64), counts(**{where: 5000}), silent) == cause


def test_an_incident_spans_batches_and_gives_the_rate_since_it_began():
    log = IncidentLog(quiet_ns=10**8)
    for batch, packets in enumerate([10, 100, 100]):
        incident = log.incident_at(LINK, Cause.RANDOM, (batch + 1) * 10**7)
        incident.add(
            packets,
            ONE_FLOW.repeat(packets, 0),
            (batch + 1) * 10**7,
            counts(link=packets),
            batch * SENT,
        )
    assert [incident.describe() for incident in log.incidents] == [
        "leaf2 -> spine1 drops about 1% at random from 10 ms to 30 ms: 210 packets, 1 flow"
    ]


def test_a_quiet_spell_or_another_cause_makes_another_incident():
    log = IncidentLog(quiet_ns=100)
    for cause, time_ns in [(Cause.BLACKHOLE, 0), (Cause.LOOP, 50), (Cause.BLACKHOLE, 101)]:
        log.incident_at(LINK, cause, time_ns).add(1, ONE_FLOW, time_ns, counts(switch=1), 0)
    assert len(log.incidents) == 3
    assert "is a black hole for 10.0.2.1, inside spine1," in log.incidents[0].describe()

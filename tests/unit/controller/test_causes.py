from dataclasses import replace

import numpy as np
import pytest

from p4fabric.loss.causes import classify, classify_unnamed
from p4fabric.loss.evidence import Cause
from p4fabric.loss.patterns import Thresholds, classify_bursts, classify_long_term
from support.losses import DST, SENT, counts, evidence

GRAY, HOLE, QUEUE = [Cause.RANDOM], [Cause.BLACKHOLE], [Cause.CONGESTION]


@pytest.mark.parametrize("lost", [range(5000), range(0, SENT, 2), range(0, SENT, 97), [3]])
def test_a_queues_drops_are_congestion_whatever_they_look_like(lost):
    assert set(classify(evidence(lost, in_queue=True), counts(queue=len(lost)))) == set(QUEUE)


@pytest.mark.parametrize("flows", [1, 7, 300])
@pytest.mark.parametrize("since", [0, 9000])
@pytest.mark.parametrize("rate", [0.0005, 0.01, 0.1, 0.5, 0.7])
def test_independent_drops_on_a_link_are_random(rate, since, flows):
    for seed in range(10):
        lost = since + np.flatnonzero(np.random.default_rng(seed).random(SENT - since) < rate)
        assert set(classify(evidence(lost, flows), counts(link=len(lost)))) <= set(GRAY)


def test_the_loss_of_a_batchs_only_packet_does_not_make_its_link_dead():
    assert list(classify(evidence([0]), counts(link=1, sent=1))) == GRAY


def test_a_link_that_lost_its_heartbeats_too_is_a_black_hole():
    assert list(classify(evidence([5], link_silent=True), counts(link=1))) == HOLE


@pytest.mark.parametrize(("flows", "length"), [(1, 200), (1, 6), (10, 20), (40, 100)])
def test_an_outage_too_short_for_heartbeats_shows_among_random_drops(flows, length):
    lost = [100, 900, *range(4000, 4000 + length), 7000]
    causes = classify(evidence(lost, flows), counts(link=len(lost)))
    assert list(causes) == GRAY * 2 + HOLE * length + GRAY


def test_an_outage_that_costs_each_flow_one_packet_shows_in_the_switchs_serial_numbers():
    lost = replace(evidence(range(4000, 4012), flows=50), serial=np.arange(12))
    assert list(classify(lost, counts(link=12))) == HOLE * 12


def test_drops_inside_a_switch_are_a_loop_if_the_ttl_ran_out_and_else_a_black_hole():
    causes = classify(evidence([1, 50], expiring=[False, True]), counts(switch=2))
    assert list(causes) == [Cause.BLACKHOLE, Cause.LOOP]


def test_three_causes_on_one_link_are_told_apart_even_within_one_burst():
    lost = [10, *range(2000, 2020), *range(5000, 5030), 9000]
    truth = np.array(GRAY + QUEUE * 9 + GRAY + QUEUE * 10 + HOLE * 30 + GRAY)
    seen = evidence(lost, in_queue=truth == QUEUE, dst=DST + (truth == HOLE))
    assert list(classify(seen, counts(queue=19, link=3, switch=30))) == list(truth)


def test_a_few_decoded_losses_of_two_faults_are_not_guessed_at():
    mixed = counts(link=900, switch=100)
    causes = classify(evidence([1, 2, 3]), mixed)
    assert set(causes) == {Cause.UNKNOWN}
    assert classify_unnamed(causes, mixed, link_was_silent=False) == Cause.UNKNOWN


@pytest.mark.parametrize(
    ("where", "silent", "cause"),
    [("switch", False, *HOLE), ("link", True, *HOLE), ("link", False, *GRAY)],
)
def test_losses_that_did_not_decode_still_have_a_cause(where, silent, cause):
    lost = counts(queue=10, **{where: 5000})
    assert classify_unnamed(np.array([], np.int64), lost, silent) == cause


def by_pattern(lost, rate_bps=10**10):
    thresholds = Thresholds.for_rate(rate_bps)
    return list(classify_long_term(lost, classify_bursts(lost, thresholds), thresholds))


@pytest.mark.parametrize("rate_bps", [10**10, 10**11])
@pytest.mark.parametrize(
    ("lost", "causes"),
    [
        (lambda _: range(0, 20, 2), lambda _: QUEUE * 10),
        (lambda n_bb: range(n_bb), lambda n_bb: QUEUE * n_bb),
        (lambda n_bb: range(n_bb + 1), lambda n_bb: HOLE * (n_bb + 1)),
        (lambda n_bb: [*range(n_bb + 1), n_bb + 2], lambda n_bb: QUEUE * (n_bb + 2)),
        (lambda _: range(0, 8, 2), lambda _: [Cause.UNKNOWN] * 4),
        (lambda _: range(0, 2500, 25), lambda _: GRAY * 100),
    ],
)
def test_algorithms_10_and_11_scale_with_the_link(lost, causes, rate_bps):
    n_bb, gap_ns = 30 * rate_bps // 10**10, 10**13 // rate_bps
    assert by_pattern(evidence(lost(n_bb), gap_ns=gap_ns), rate_bps) == causes(n_bb)


def test_a_slow_flow_that_loses_all_and_handshakes_that_fail_are_black_holes():
    assert by_pattern(evidence(range(5), gap_ns=10**6)) == HOLE * 5
    assert by_pattern(evidence(range(20), flows=20, gap_ns=10**6, syn=True)) == HOLE * 20


def test_losses_that_are_neither_bursts_nor_evenly_spread_stay_unknown():
    assert by_pattern(evidence([*range(0, 1000, 50), 10**6])) == [Cause.UNKNOWN] * 21

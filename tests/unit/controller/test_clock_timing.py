from itertools import pairwise

import pytest

from p4fabric.clocks.timing import EXPIRY_TICKS, Timing


def steps_at(ppm):
    return Timing(1, 90_000, 185_000, 180_000, 5, ppm / 1e6, 8 * 1600).drift_steps


@pytest.mark.parametrize("ppm", [0.01, 1, 200, 10_000])
def test_the_drift_table_fits_and_is_never_half_a_tick_under_equation_3_1(ppm):
    steps = steps_at(ppm)
    assert len(steps) <= 256
    assert steps[-1][0] == EXPIRY_TICKS
    assert all(height >= end * ppm / 1e6 - 0.5 for end, height in steps)


def test_it_is_exact_through_local_recovery_and_within_a_tenth_after():
    steps = steps_at(200)
    heights = [next(h for end, h in steps if end > age) for age in (90_000, 270_000, 365_000)]
    assert heights == [18, 54, 73]
    assert all(height <= 1.1 * start * 200e-6 + 1 for (start, _), (_, height) in pairwise(steps))

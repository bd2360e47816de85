from collections import Counter

import pytest

from p4fabric.apps.codel import signals_due
from p4fabric.blocks.arithmetic import LogTables
from p4fabric.blocks.curves import spans


def test_spans_are_those_of_the_dissertations_example():
    """For three bits, of which two lead: 001, 010, 011, 10x and 11x."""
    assert list(spans(3, 2)) == [(1, 0), (2, 0), (3, 0), (4, 1), (6, 1)]


@pytest.mark.parametrize(
    ("bits", "error", "exps", "logs"),
    [(16, 0.1, 64, 59), (16, 0.01, 512, 383), (32, 0.05, 256, 239), (32, 0.01, 1024, 895)],
)
def test_an_error_takes_the_entries_of_table_3_4_and_one_for_zero(bits, error, exps, logs):
    entries = LogTables.for_error(error, bits).product_entries("x")
    sizes = Counter(each.table for each in entries if each.match)
    assert sizes == {"x.exp": exps, "x.log_a.points": logs + 1, "x.log_b.points": logs + 1}


def test_an_error_out_of_reach_is_refused():
    with pytest.raises(ValueError, match="cannot do better"):
        LogTables.for_error(0.001)


def test_codels_signals_are_an_interval_over_the_root_of_their_count_apart():
    intervals = 1.0
    for count in range(1, 500):
        assert (signals_due(intervals - 0.015), signals_due(intervals + 0.015)) == (
            count - 1,
            count,
        )
        intervals += count**-0.5

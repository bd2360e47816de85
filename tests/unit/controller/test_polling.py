from collections import Counter

import pytest

from p4fabric.apps.scheduler.calendar import Calendar
from p4fabric.apps.scheduler.polling import Days, next_days

CALENDAR = Calendar(
    pace="polled",
    queues=16,
    group_days=8,
    by_controller=True,
    by_pauses=False,
    sees_depths=False,
    quantum_bytes=1500,
    day_ns=1000,
    fastest_bps=10**7,
)


@pytest.mark.parametrize(
    ("before", "busy_days", "after"),
    [
        pytest.param(Days(16, 16), [19, 20], Days(16, 19), id="the head follows the first packets"),
        pytest.param(Days(16, 20), [19, 25], Days(16, 20), id="and never goes back"),
        pytest.param(Days(16, 23), [25], Days(16, 25), id="ingress leaves a group before a swap"),
        pytest.param(Days(16, 25), [23, 25], Days(16, 25), id="which waits for stragglers"),
        pytest.param(Days(16, 25), [25, 31], Days(24, 25), id="and then happens"),
        pytest.param(Days(16, 20), [], Days(16, 31), id="an empty port is parked"),
        pytest.param(Days(16, 20), [31], Days(16, 30), id="a busy one never is"),
        pytest.param(Days(16, 31), [31], Days(24, 31), id="a backlog wakes it"),
    ],
)
def test_a_poll_moves_the_days(before, busy_days, after):
    waiting = Counter(map(CALENDAR.queue_of, busy_days))
    assert next_days(CALENDAR, before, waiting) == after

import re
import signal

import pytest

# A test that waits on the real clock has one of these in its name, its file's or its parameters'.
REAL_TIME_WORDS = {
    *("live", "bmv2", "linux", "emulated", "emulation", "real", "ptf", "differential"),
    *("serve", "election", "ticker", "tutorials"),
}


def pytest_configure():
    # A shell starts background jobs with Ctrl-C ignored, and the commands that tests interrupt
    # would inherit that.
    signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if REAL_TIME_WORDS & set(re.split(r"[^a-z0-9]+", item.nodeid)):
            item.add_marker("real_time")

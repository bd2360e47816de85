import os
import signal


def pytest_configure():
    # A shell starts background jobs with Ctrl-C ignored, and the commands that tests interrupt
    # would inherit that.
    signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_xdist_auto_num_workers():
    """A test in real time waits for about half of it, which another can use."""
    return 2 * (os.cpu_count() or 1)

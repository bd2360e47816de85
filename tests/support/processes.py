"""The processes under one that a test started, as /proc shows them."""

import os
import signal
from contextlib import contextmanager, suppress
from pathlib import Path

from support.waiting import eventually


def descendants(pid):
    found = []
    for children in Path(f"/proc/{pid}/task").glob("*/children"):
        with suppress(OSError):
            found += map(int, children.read_text().split())
    return found + [each for child in found for each in descendants(child)]


def status(pid, key):
    """The words of a line of proc_pid_status(5). One that has ended has none."""
    with suppress(OSError):
        lines = Path(f"/proc/{pid}/status").read_text().splitlines()
        return next((line.split()[1:] for line in lines if line.startswith(f"{key}:")), [])
    return []


def is_running(pid):
    return status(pid, "State")[:1] not in ([], ["Z"])


@contextmanager
def stopped(pid):
    """None of its threads runs within the block. A signal alone takes effect only in time."""

    def all_have_stopped():
        threads = (task.name for task in Path(f"/proc/{pid}/task").iterdir())
        return all(status(thread, "State")[:1] in ([], ["T"]) for thread in threads)

    os.kill(pid, signal.SIGSTOP)
    try:
        eventually(all_have_stopped)
        yield
    finally:
        os.kill(pid, signal.SIGCONT)

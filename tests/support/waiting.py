"""Waits for a condition, and never for a time: no machine is too slow for these."""

import asyncio
import time

# Only a test that is failing waits this long, or one that compiles on a busy machine.
PATIENCE_S = 300


def eventually(condition):
    """Returns the condition's first true value."""
    deadline_s = time.monotonic() + PATIENCE_S
    while not (value := condition()):
        assert time.monotonic() < deadline_s, "it never came about"
        time.sleep(0.02)
    return value


async def until(condition):
    async with asyncio.timeout(PATIENCE_S):
        while not condition():  # noqa: ASYNC110
            await asyncio.sleep(0.002)

"""A limit on how many jobs begin at once, which no job that hangs can use up."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager


class Turns:
    """A job gives its turn up when it ends, or after `longest_s`, though it goes on."""

    def __init__(self, count: int, longest_s: float) -> None:
        self._free, self._longest_s = asyncio.Semaphore(count), longest_s

    @asynccontextmanager
    async def turn(self) -> AsyncIterator[None]:
        await self._free.acquire()
        over = asyncio.get_running_loop().create_task(asyncio.sleep(self._longest_s))
        over.add_done_callback(lambda _: self._free.release())
        try:
            yield
        finally:
            over.cancel()

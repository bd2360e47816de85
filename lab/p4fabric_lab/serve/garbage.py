"""When a daemon collects its garbage.

Python goes by how many objects have been made, and for a command's sake that threshold is high. A
daemon makes few that last, so dead cycles, such as all of a former term, would stay for hours.
"""

import asyncio
import gc

import pyarrow as pa

_PERIOD_S = 5
# A full collection walks every entry of every switch, and would hold up a reroute.
_PERIODS_PER_FULL = 60


class Collector:
    def __init__(self) -> None:
        self._periods_to_full = _PERIODS_PER_FULL

    def collect_all_soon(self) -> None:
        self._periods_to_full = 1

    async def run(self) -> None:
        while True:
            await asyncio.sleep(_PERIOD_S)
            self._periods_to_full -= 1
            if self._periods_to_full:
                gc.collect(1)
            else:
                self._periods_to_full = _PERIODS_PER_FULL
                gc.collect()
                pa.default_memory_pool().release_unused()

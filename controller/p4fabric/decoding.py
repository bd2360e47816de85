"""Where sketches are decoded: in line in virtual time, and off the event loop in real time.

A job is a pure function, so it gives the same result on a thread as on another machine.
"""

import asyncio
import logging
import os
from collections import Counter
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Annotated, Any, TypeVar

from pydantic import Field

from p4fabric.settings import Settings
from p4fabric.units import PeriodNs, SizeBytes

T = TypeVar("T")

BEHIND = "behind"  # the reason of a gap
COUNTS = {
    "decoded_locally": "Decoding jobs done on this machine.",
    "decoded_by_cluster": "Decoding jobs done by Dask workers.",
    "cluster_failures": "Decoding jobs that Dask did not do, and that were left to this machine.",
    "decodes_shed": "Decoding jobs given up, as it had fallen behind. Each leaves a gap.",
}

_LOG = logging.getLogger(__name__)
# A job goes to the cluster once it has waited this long for a thread. The journey costs 10 ms.
_LOCAL_WAIT_S = 0.05
_WARNING_INTERVAL_S = 10


class DecodingSettings(Settings):
    scheduler: str | None = None
    threads: Annotated[int, Field(ge=1, le=256, strict=True)] | None = None
    backlog: Annotated[SizeBytes, Field(gt=0)] = 512_000_000
    patience: Annotated[PeriodNs, Field(ge=10**8)] = 30 * 10**9


class FallenBehindError(Exception):
    """The work was not done, and will not be. The caller marks a gap."""


class ClusterError(Exception):
    """The cluster did not run a job, for whatever reason."""


Cluster = Callable[[Callable[[], Any]], Awaitable[Any]]


class Decoder:
    """For virtual time, in which decoding takes none."""

    @contextmanager
    def holding(self, size_bytes: int) -> Iterator[None]:
        """Around the time that work waits in memory. It may raise `FallenBehindError`."""
        yield

    def gives_up_after(self, waited_ns: int) -> bool:
        """Whether work that has waited this long is to be shed. If so, that is counted."""
        return False

    async def decode(self, job: Callable[[], T]) -> T:
        """`job` is pure, and can be pickled. This may raise `FallenBehindError`."""
        return job()

    async def analyze(self, job: Callable[[], T]) -> T:
        """For a job that has state, which nothing else may touch meanwhile."""
        return job()


class RealTimeDecoder(Decoder):
    def __init__(self, settings: DecodingSettings, cluster: Cluster | None = None) -> None:
        self.backlog_bytes = 0
        self.counts = Counter[str]()
        self._settings, self._cluster = settings, cluster
        self._threads = asyncio.Semaphore(settings.threads or max(1, (os.cpu_count() or 1) - 1))
        self._quiet_until_s = 0.0

    @contextmanager
    def holding(self, size_bytes: int) -> Iterator[None]:
        if size_bytes and 0 < self.backlog_bytes > self._settings.backlog - size_bytes:
            raise self._shed("its backlog is full")
        self.backlog_bytes += size_bytes
        try:
            yield
        finally:
            self.backlog_bytes -= size_bytes

    def gives_up_after(self, waited_ns: int) -> bool:
        if is_late := waited_ns > self._settings.patience:
            self._shed("an epoch waited too long")
        return is_late

    async def decode(self, job: Callable[[], T]) -> T:
        try:
            async with asyncio.timeout(self._settings.patience / 1e9):
                return await self._place(job)
        except TimeoutError:
            raise self._shed("a job took too long") from None

    async def analyze(self, job: Callable[[], T]) -> T:
        return await asyncio.to_thread(job)

    async def _place(self, job: Callable[[], T]) -> T:
        if await self._take_thread(_LOCAL_WAIT_S if self._cluster else None):
            return await self._run_on_thread(job)
        away = asyncio.create_task(self._send_away(job))
        here = asyncio.create_task(self._take_back(job, away))
        try:
            await asyncio.wait([away, here], return_when=asyncio.FIRST_COMPLETED)
            if away.done():
                with suppress(ClusterError):
                    return away.result()
            return await here
        finally:
            away.cancel()
            here.cancel()

    async def _take_back(self, job: Callable[[], T], away: asyncio.Task[T]) -> T:
        """If the cluster fails. An idle thread races it too, as a worker may be slow to start."""
        while not away.done() and self._threads.locked():
            await asyncio.wait([away], timeout=_LOCAL_WAIT_S)
        if away.done() and not away.exception():
            return away.result()
        await self._threads.acquire()
        return await self._run_on_thread(job)

    async def _run_on_thread(self, job: Callable[[], T]) -> T:
        """The caller has taken one."""
        running = asyncio.get_running_loop().run_in_executor(None, job)
        # A job that is given up keeps its thread until it ends.
        running.add_done_callback(lambda _: self._threads.release())
        result = await asyncio.shield(running)
        self.counts["decoded_locally"] += 1
        return result

    async def _take_thread(self, wait_s: float | None) -> bool:
        with suppress(TimeoutError):
            async with asyncio.timeout(wait_s):
                return await self._threads.acquire()
        return False

    async def _send_away(self, job: Callable[[], T]) -> T:
        """Half the patience is kept, to do the job here after all."""
        assert self._cluster
        try:
            result: T = await asyncio.wait_for(self._cluster(job), self._settings.patience / 2e9)
        except (ClusterError, TimeoutError) as error:
            self.counts["cluster_failures"] += 1
            self._warn("the cluster did not decode", str(error) or "it took too long")
            raise ClusterError from None
        self.counts["decoded_by_cluster"] += 1
        return result

    def _shed(self, cause: str) -> FallenBehindError:
        self.counts["decodes_shed"] += 1
        self._warn("decoding has fallen behind", cause)
        return FallenBehindError(cause)

    def _warn(self, message: str, cause: str) -> None:
        if (now_s := asyncio.get_running_loop().time()) >= self._quiet_until_s:
            self._quiet_until_s = now_s + _WARNING_INTERVAL_S
            _LOG.warning(message, extra={"error": cause})

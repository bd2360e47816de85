"""Dask workers for a daemon's decoder. The daemon never waits for them to come up."""

import asyncio
import logging
import pickle
from collections.abc import AsyncIterator, Callable
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import asynccontextmanager
from typing import Any

from p4fabric.decoding import ClusterError, DecodingSettings, RealTimeDecoder
from p4fabric_lab.dask_client import connect_client, count_workers
from p4fabric_lab.sweeps.fingerprint import code_digest

_LOG = logging.getLogger(__name__)
_POLL_S = 1
_CONNECT_TIMEOUT_S = 2  # the daemon's exit waits for an attempt to end


@asynccontextmanager
async def open_decoder(settings: DecodingSettings) -> AsyncIterator[RealTimeDecoder]:
    if settings.scheduler is None:
        yield RealTimeDecoder(settings)
        return
    cluster = DecodingCluster(settings.scheduler)
    attending = asyncio.create_task(cluster.attend())
    try:
        yield RealTimeDecoder(settings, cluster.run)
    finally:
        attending.cancel()


def _run_job(job: bytes, client_code: str) -> object:
    """The job comes as bytes, since Dask would look for its own keys among the arguments."""
    if client_code != code_digest():
        raise ClusterError("a worker has another version of p4fabric")
    return pickle.loads(job)()


class DecodingCluster:
    """Dask's client blocks, so all calls to it are made on one thread, in order."""

    def __init__(self, address: str) -> None:
        self.workers: int | None = 0  # None while there is no scheduler
        self._address = address
        self._client: Any = None
        self._thread = ThreadPoolExecutor(1)

    async def attend(self) -> None:
        """Keeps connected until it is cancelled."""
        try:
            while True:
                workers = await asyncio.wrap_future(self._thread.submit(self._poll))
                if workers != self.workers:
                    self.workers, where = workers, {"scheduler": self._address}
                    if workers is None:
                        _LOG.warning("no Dask scheduler answers; decoding here", extra=where)
                    else:
                        _LOG.info("decoding has %d Dask workers", workers, extra=where)
                await asyncio.sleep(_POLL_S)
        finally:
            self.workers = None
            self._thread.submit(self._disconnect)
            self._thread.shutdown(wait=False)

    async def run(self, job: Callable[[], object]) -> object:
        if not self.workers:
            raise ClusterError("it has no workers")
        loop, ended = asyncio.get_running_loop(), asyncio.Event()
        try:
            # Dask drops a job once nothing refers to its future.
            future = await asyncio.wrap_future(self._thread.submit(self._submit, job))
            future.add_done_callback(lambda _: loop.call_soon_threadsafe(ended.set))
            await ended.wait()
            return await asyncio.to_thread(self._result, future)
        except Exception as error:
            raise ClusterError(str(error) or repr(error)) from None

    def _submit(self, job: Callable[[], object]) -> Any:
        return self._client.submit(_run_job, pickle.dumps(job), code_digest(), pure=False)

    @staticmethod
    def _result(future: Any) -> object:
        """asyncio would take Dask's cancellation for that of the caller."""
        try:
            return future.result()
        except (CancelledError, asyncio.CancelledError):
            raise ClusterError("the scheduler was lost") from None

    def _poll(self) -> int | None:
        try:
            self._client = self._client or connect_client(self._address, _CONNECT_TIMEOUT_S)
        except Exception as error:  # a refusal, a bad certificate, another version of Dask
            _LOG.debug("cannot connect to Dask", extra={"error": str(error)})
            return None
        if (workers := count_workers(self._client)) is None:
            self._disconnect()
        return workers

    def _disconnect(self) -> None:
        client, self._client = self._client, None
        if client:
            client.close()

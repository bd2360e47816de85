"""Runs jobs on a Dask cluster, whose scheduler gives a lost worker's jobs to another."""

import logging
import warnings
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any, Self, TypeVar

from p4fabric_lab.console import print_line
from p4fabric_lab.errors import BadInputError, RunError

Value = TypeVar("Value")

_CONNECT_TIMEOUT_S = 10


class DaskWorkers:
    def __init__(self, address: str) -> None:
        try:
            import distributed
        except ImportError:
            cause = "this needs Dask; install it with: pip install 'p4fabric[cluster]'"
            raise BadInputError(f"--scheduler: {cause}") from None
        # Failures reach the user as messages; Dask would log each again, with a traceback.
        for logger in ("distributed", "distributed.client"):
            logging.getLogger(logger).setLevel(logging.CRITICAL)
        warnings.filterwarnings("ignore", "Sending large graph")
        self._address = address
        self._known_workers: int | None = None
        try:
            distributed.comm.addressing.get_address_host_port(address)
        except (ValueError, NotImplementedError):
            raise BadInputError(f"--scheduler {address}: write it like tcp://HOST:8786") from None
        connect: Any = distributed.Client
        try:
            self._client = connect(address, timeout=_CONNECT_TIMEOUT_S, set_as_default=False)
        except OSError as error:
            raise BadInputError(f"--scheduler {address}: no scheduler answers: {error}") from None
        self._executor = self._client.get_executor(pure=False)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._client.close()

    @property
    def slots(self) -> int:
        """One a worker process, however many threads it has, as a run holds Python's lock."""
        try:
            workers = len(self._client.nthreads()) if self._client.status == "running" else None
        except OSError:
            workers = None
        if workers is None:
            raise RunError(f"the scheduler at {self._address} was lost")
        if workers != self._known_workers:
            self._known_workers = workers
            waiting = "" if workers else "; waiting for one"
            print_line(f"Workers at {self._address}: {workers}{waiting}", "dim", stderr=True)
        return workers

    def submit(self, job: Callable[..., Value], *arguments: Any) -> Future[Value]:
        future: Future[Value] = self._executor.submit(job, *arguments)
        return future

"""Runs jobs on a Dask cluster, whose scheduler gives a lost worker's jobs to another."""

from collections.abc import Callable
from concurrent.futures import Future
from typing import Any, Self, TypeVar

from p4fabric_lab.console import print_line
from p4fabric_lab.dask_client import check_scheduler, connect_client, count_workers
from p4fabric_lab.errors import BadInputError, RunError

Value = TypeVar("Value")


class DaskWorkers:
    def __init__(self, address: str) -> None:
        self._address = address
        self._known_workers: int | None = None
        try:
            check_scheduler(address)
        except ValueError as error:
            raise BadInputError(f"--scheduler {address}: {error}") from None
        try:
            self._client = connect_client(address)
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
        workers = count_workers(self._client)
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

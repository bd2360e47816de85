"""Runs jobs on this machine's cores, in processes that are reused and that may be lost."""

import gc
import multiprocessing
import os
import signal
import threading
from collections.abc import Callable
from concurrent.futures import CancelledError, Future, ProcessPoolExecutor, ThreadPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from typing import Any, Self, TypeVar

from p4fabric_lab.errors import RunError

Value = TypeVar("Value")

_ATTEMPTS = 3


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _live_with_parent(*gc_thresholds: int) -> None:
    """Ctrl-C is the parent's to handle, and no worker outlives a parent that was killed."""
    gc.set_threshold(*gc_thresholds)
    signal.signal(signal.SIGINT, signal.SIG_IGN)

    def follow() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
        os._exit(1)

    threading.Thread(target=follow, daemon=True).start()


def _run_and_collect(job: Callable[..., Value], arguments: tuple[Any, ...]) -> Value:
    """A fabric is full of cycles, which hold its arrays. What earlier jobs kept is not walked."""
    try:
        return job(*arguments)
    finally:
        gc.collect(1)


class LocalWorkers:
    """Each process has a pool of its own, as a pool fails all its jobs when it loses a process."""

    def __init__(self, slots: int) -> None:
        self.slots = slots
        self._threads = ThreadPoolExecutor(slots)
        self._pools: dict[int, ProcessPoolExecutor] = {}
        self._starting = threading.Lock()
        self._is_closed = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with self._starting:
            self._is_closed = True
        for process in multiprocessing.active_children():
            process.kill()
        self._threads.shutdown(cancel_futures=True)
        for pool in self._pools.values():
            pool.shutdown()

    def submit(self, job: Callable[..., Value], *arguments: Any) -> Future[Value]:
        """Whatever is submitted or under way when the workers close is cancelled."""
        with self._starting:
            if self._is_closed:
                raise CancelledError
            return self._threads.submit(self._run, job, arguments)

    def _run(self, job: Callable[..., Value], arguments: tuple[Any, ...]) -> Value:
        slot = threading.get_ident()
        for _ in range(_ATTEMPTS):
            try:
                with self._starting:
                    if self._is_closed:
                        raise CancelledError
                    if slot not in self._pools:
                        context = multiprocessing.get_context("spawn")
                        self._pools[slot] = ProcessPoolExecutor(
                            1, context, _live_with_parent, gc.get_threshold()
                        )
                    running = self._pools[slot].submit(_run_and_collect, job, arguments)
                return running.result()
            except BrokenProcessPool:
                self._pools.pop(slot).shutdown()
        raise RunError(f"its process died {_ATTEMPTS} times; is memory short?")

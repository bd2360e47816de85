"""Studies on `sim` share the cores. Those in real time follow, one at a time and alone."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, as_completed
from itertools import groupby

from p4fabric_lab.reproductions import Simulate
from p4fabric_lab.studies.attempt import Attempt
from p4fabric_lab.workers import LocalWorkers

# So that cores have work while studies wait for one long run, or read their tables.
_STUDIES_PER_JOB = 3


def run_attempts(attempts: Sequence[Attempt], jobs: int, on_end: Callable[[Attempt], None]) -> None:
    """`on_end` is called in this thread."""
    # The workers close first, which ends every study that waits for them.
    with ThreadPoolExecutor(_STUDIES_PER_JOB * jobs) as threads, LocalWorkers(jobs) as workers:
        try:
            started = dict(_start(attempts, threads, workers))
            for future in as_completed(started):
                on_end(started[future])
        finally:
            threads.shutdown(wait=False, cancel_futures=True)
    with LocalWorkers(1) as workers:
        for attempt in attempts:
            if attempt.is_in_real_time:
                attempt.run(Simulate(workers, attempt.chosen.system))
                on_end(attempt)


def _start(
    attempts: Sequence[Attempt], threads: ThreadPoolExecutor, workers: LocalWorkers
) -> Iterator[tuple[Future[None], Attempt]]:
    """Only its studies hold a system's runs, so those are freed when the last of them ends."""
    for system, own in groupby(attempts, lambda attempt: attempt.chosen.system):
        simulate = Simulate(workers, system)
        for attempt in own:
            if not attempt.is_in_real_time:
                yield threads.submit(attempt.run, simulate), attempt

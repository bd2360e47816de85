"""How a study gets its heavy work done: on the workers that all studies share."""

import threading
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import Future
from typing import TypeVar

import pyarrow as pa

from p4fabric_lab.inputs.scenario import scenario_from
from p4fabric_lab.progress import Unwatched
from p4fabric_lab.results.database import Database
from p4fabric_lab.results.tables import complete_tables
from p4fabric_lab.targets import load_target
from p4fabric_lab.workers import LocalWorkers

ScenarioKeys = Mapping[str, object]
Key = TypeVar("Key")
Value = TypeVar("Value")


class Simulate:
    """The studies of a system share one of these, which runs each scenario only once."""

    def __init__(self, workers: LocalWorkers, system: str) -> None:
        self._workers, self._system = workers, system
        self._runs: dict[str, Future[dict[str, pa.Table]]] = {}
        self._starting = threading.Lock()

    def __call__(self, scenarios: Sequence[ScenarioKeys]) -> list[Database]:
        """Runs them side by side on `sim`, and gives the tables of each, in the same order."""
        runs = [self._start(keys) for keys in scenarios]
        return [Database(run.result()) for run in runs]

    def each(
        self, scenarios: Mapping[Key, ScenarioKeys], shared: Mapping[str, object] = {}
    ) -> dict[Key, Database]:
        """The same by name. Each scenario's keys are laid over `shared`."""
        runs = self([{**shared, **keys} for keys in scenarios.values()])
        return dict(zip(scenarios, runs, strict=True))

    def map(self, job: Callable[[Key], Value], cases: Iterable[Key]) -> list[Value]:
        """For other work that takes seconds. `job` must be a function of a module."""
        futures = [self._workers.submit(job, case) for case in cases]
        return [future.result() for future in futures]

    def apart(self, study: Callable[[], Iterable[Value]]) -> list[Value]:
        """All that such a function yields."""
        return self._workers.submit(_listed, study).result()

    def _start(self, keys: ScenarioKeys) -> Future[dict[str, pa.Table]]:
        text = repr(keys)
        with self._starting:
            if text not in self._runs:
                self._runs[text] = self._workers.submit(_tables_of, keys, self._system)
            return self._runs[text]


def _tables_of(keys: ScenarioKeys, name: str) -> dict[str, pa.Table]:
    scenario = scenario_from(keys, name)
    return complete_tables(scenario, load_target("sim").run(scenario.experiment, Unwatched()))


def _listed(study: Callable[[], Iterable[Value]]) -> list[Value]:
    return list(study())

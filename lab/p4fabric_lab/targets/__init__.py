"""A target runs an experiment. Each is a module here, which is imported only when it runs."""

from dataclasses import dataclass
from importlib import import_module
from typing import Literal, Protocol, cast

import pyarrow as pa

from p4fabric_lab.experiment import Experiment

TARGETS = ("sim",)
Ending = Literal["duration", "finished", "stalled"]


class Progress(Protocol):
    def stage(self, text: str) -> None:
        """A phase begins, and the one before it has ended. `bench` times the phases by `text`."""

    def advance(self, fraction: float, simulated_ns: int) -> None:
        """The present phase is `fraction` done."""


@dataclass(frozen=True)
class Outcome:
    tables: dict[str, pa.Table]
    simulated_ns: int
    switch_hops: int
    ended: Ending


class Target(Protocol):
    def run(self, experiment: Experiment, progress: Progress) -> Outcome: ...


def load_target(name: str) -> Target:
    return cast(Target, import_module(f"{__name__}.{name}"))

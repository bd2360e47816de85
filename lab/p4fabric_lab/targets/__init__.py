"""A target runs an experiment. Each is a module here, which is imported only when it runs.

`doctor` imports this package, so it must load none of the libraries that that checks.
"""

from __future__ import annotations

from dataclasses import dataclass
from importlib import import_module
from typing import TYPE_CHECKING, Literal, Protocol, cast

from p4fabric_lab.errors import BadInputError, suggest

if TYPE_CHECKING:
    import pyarrow as pa

    from p4fabric_lab.experiment import Experiment
    from p4fabric_lab.inputs.scenario import Scenario

EMULATED_TARGETS = ("live", "bmv2")
TARGETS = ("sim", *EMULATED_TARGETS)
Ending = Literal["duration", "finished", "stalled"]


class Progress(Protocol):
    def stage(self, text: str) -> None:
        """A phase begins, and the one before it has ended. `bench` times the phases by `text`."""

    def advance(self, fraction: float, simulated_ns: int) -> None:
        """The present phase is `fraction` done."""


@dataclass(frozen=True)
class EmulatorHealth:
    """How well a target in real time kept up. `lag_ns` is its worst, in the scenario's time."""

    slowdown: float
    dropped_packets: int
    lag_ns: int
    overloaded: bool
    verdict: str


@dataclass(frozen=True)
class Outcome:
    tables: dict[str, pa.Table]
    simulated_ns: int
    switch_hops: int
    ended: Ending
    emulator: EmulatorHealth | None = None


class Target(Protocol):
    def run(self, experiment: Experiment, progress: Progress) -> Outcome: ...


def check_target(name: str, scenario: Scenario) -> None:
    """Refuse, before anything starts, what the target cannot run on this machine."""
    if name not in TARGETS:
        raise BadInputError(f"--target: there is no target {name!r}; {suggest(name, TARGETS)}")
    if name in EMULATED_TARGETS:
        from p4fabric_lab.targets.emulation.refusals import check_emulation

        check_emulation(name, scenario)


def load_target(name: str) -> Target:
    return cast(Target, import_module(f"{__name__}.{name}"))

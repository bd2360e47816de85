"""Runs a function beside a fabric of Linux hosts, in namespaces of its own."""

from collections.abc import Callable, Mapping
from typing import TypeVar

from p4fabric_lab.experiment import Experiment
from p4fabric_lab.inputs.scenario import scenario_from
from p4fabric_lab.progress import Unwatched
from p4fabric_lab.targets import Progress
from p4fabric_lab.targets.emulation.background import Background, in_background
from p4fabric_lab.targets.emulation.fabrics import new_fabric
from p4fabric_lab.targets.emulation.isolation import call_isolated

T = TypeVar("T")

PATIENCE_S = 30  # for a socket


def run_trial(target: str, scenario: Mapping[str, object], trial: Callable[[Background], T]) -> T:
    """`trial` is pickled. It is given the fabric programmed, and starts and finishes it."""
    experiment = scenario_from(scenario, "Linux's TCP").experiment
    result: T = call_isolated(f"{__name__}:run_inside", Unwatched(), target, experiment, trial)
    return result


def run_inside(
    progress: Progress, target: str, experiment: Experiment, trial: Callable[[Background], T]
) -> T:
    with in_background(new_fabric(target, experiment, linux_hosts=True), progress) as background:
        return trial(background)

"""`p4fabric run`: scenario, target, tables, report."""

from collections.abc import Sequence
from pathlib import Path

from p4fabric_lab.console import print_line
from p4fabric_lab.errors import BadInputError, suggest
from p4fabric_lab.inputs.scenario import load_scenario
from p4fabric_lab.progress import Phases
from p4fabric_lab.results.folder import REPORT, check_destination
from p4fabric_lab.results.result import Result
from p4fabric_lab.targets import TARGETS, load_target


def run_scenario(name: str, target: str, out: Path | None, overrides: Sequence[str]) -> None:
    if target not in TARGETS:
        raise BadInputError(f"--target: there is no target {target!r}; {suggest(target, TARGETS)}")
    scenario = load_scenario(name, overrides)
    check_destination(out)
    for note in scenario.notes:
        print_line(f"note: {note}", "yellow", stderr=True)

    with Phases() as phases:
        outcome = load_target(target).run(scenario.experiment, phases)
        phases.stage("Writing the result")
        result = Result.of(scenario, target, outcome)
        folder = result.write(out)
    result.print(folder)
    print_line()
    print_line(f"Tables: {folder}", "bold")
    print_line(f"Report: {folder / REPORT}", "bold")

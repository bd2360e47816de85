"""`p4fabric run`: scenario, target, tables, report."""

import shlex
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

from p4fabric_lab.console import Grid, print_grid, print_line
from p4fabric_lab.errors import BadInputError, RunError, suggest
from p4fabric_lab.inputs.scenario import load_scenario
from p4fabric_lab.progress import Phases
from p4fabric_lab.report.page import render_report
from p4fabric_lab.results.database import Database
from p4fabric_lab.results.folder import REPORT, check_destination, new_folder, write_result
from p4fabric_lab.results.sections import Line, Query, describe
from p4fabric_lab.results.summary import Summary, summarize
from p4fabric_lab.results.tables import complete_tables
from p4fabric_lab.targets import TARGETS, load_target

_MAX_ROWS = 12
_STYLES = {"plain": None, "good": "green", "warning": "yellow"}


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
        tables = complete_tables(scenario, outcome)
        database = Database(tables)
        summary = summarize(scenario, target, outcome, database)
        report = render_report(summary, scenario.experiment.topology, database)
        try:
            folder = out or new_folder(scenario.path.stem)
            write_result(folder, tables, asdict(summary), report)
        except OSError as error:
            raise RunError(f"the result could not be written: {error}") from None
    _print_summary(summary, folder)


def _print_summary(summary: Summary, folder: Path) -> None:
    for section in describe(summary, _MAX_ROWS).values():
        print_line()
        print_line(section.title, "bold")
        for index, part in enumerate(section.parts):
            match part:
                case Line():
                    print_line(part.text, _STYLES[part.tone])
                case Grid():
                    if index:
                        print_line()
                    print_grid(part)
                case Query():
                    command = shlex.join(["p4fabric", "query", str(folder), part.sql])
                    print_line(f"{part.purpose}: {command}", "dim")
    print_line()
    print_line(f"Tables: {folder}", "bold")
    print_line(f"Report: {folder / REPORT}", "bold")

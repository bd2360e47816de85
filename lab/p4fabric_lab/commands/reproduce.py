"""`p4fabric reproduce`: a paper's figures beside ours."""

import json
from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path

from p4fabric_lab.console import Grid, print_grid, print_line
from p4fabric_lab.errors import RunError
from p4fabric_lab.results.folder import REPORT, check_file_destination, new_folder, write_file
from p4fabric_lab.results.parts import counted
from p4fabric_lab.results.terminal import print_section
from p4fabric_lab.studies.attempt import Attempt
from p4fabric_lab.studies.choice import Chosen
from p4fabric_lab.studies.page import render_studies
from p4fabric_lab.studies.progress import StudyProgress
from p4fabric_lab.studies.schedule import run_attempts
from p4fabric_lab.studies.summary import json_rows, overview, section
from p4fabric_lab.workers import usable_cores


def list_studies(studies: Sequence[Chosen], output_format: str) -> None:
    headers = ("system", "experiment", "title")
    rows = [(each.system, each.study.name, each.study.title) for each in studies]
    if output_format == "json":
        print(json.dumps([dict(zip(headers, row, strict=True)) for row in rows], indent=2))
    else:
        print_grid(Grid(headers, rows))


def reproduce_studies(
    studies: Sequence[Chosen], report: Path | None, jobs: int | None, output_format: str
) -> None:
    """The page is written again as each study ends, so that even a kill loses none of them."""
    if report:
        check_file_destination(report, "--report")
    elif len({each.system for each in studies}) > 1:
        report = new_folder("reproduce") / REPORT
        print_line(f"{report} fills as experiments end.", stderr=True)
    attempts, jobs = [Attempt(each) for each in studies], jobs or usable_cores()
    footer = f"p4fabric {version('p4fabric')}, with {counted(jobs, 'run')} at once"
    progress = StudyProgress(attempts)

    def write_page() -> None:
        if report:
            so_far = [each.snapshot() for each in attempts]
            write_file(report, render_studies(so_far, progress.elapsed, footer))

    def on_end(attempt: Attempt) -> None:
        write_page()
        with progress.ending(attempt):
            if output_format != "json":
                print_section(section(attempt))

    try:
        with progress:
            run_attempts(attempts, jobs, on_end)
    finally:
        if output_format == "json":
            print(json.dumps(list(json_rows(attempts)), indent=2))
        else:
            print_section(overview(attempts))
        if report and any(each.status != "waiting" for each in attempts):
            write_page()
            print_line(f"Report: {report}", "bold", stderr=True)
    if failed := [each.chosen.experiment for each in attempts if each.status == "failed"]:
        raise RunError(f"{counted(len(failed), 'experiment')} failed: {', '.join(failed)}")

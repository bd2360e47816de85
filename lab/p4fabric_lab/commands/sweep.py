"""`p4fabric sweep`. Each run is stored as it ends, so whatever stops a sweep loses no other."""

import shlex
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path

from p4fabric_lab.commands.query import query_result
from p4fabric_lab.console import print_line
from p4fabric_lab.errors import BadInputError, RunError
from p4fabric_lab.report.layout import PLOTLY, plotly_script, render_page
from p4fabric_lab.results.folder import (
    DEFAULT_PARENT,
    REPORT,
    RUNS,
    Contents,
    check_destination,
    stored_summary,
    stored_tables,
    write_result,
)
from p4fabric_lab.results.parts import Line, counted
from p4fabric_lab.results.terminal import print_section
from p4fabric_lab.sweeps.cluster import DaskWorkers
from p4fabric_lab.sweeps.comparison import Measured, comparisons, measure, overview, runs_table
from p4fabric_lab.sweeps.fingerprint import code_digest, fingerprint
from p4fabric_lab.sweeps.grid import Point, short_hash
from p4fabric_lab.sweeps.job import run_job
from p4fabric_lab.targets import check_target
from p4fabric_lab.workers import LocalWorkers, usable_cores

Workers = LocalWorkers | DaskWorkers

# How soon a worker that joins is given a run.
_POLL_S = 1
_RESUME = "the same command resumes the sweep"


def run_sweep(
    points: Sequence[Point],
    out: Path | None,
    jobs: int | None,
    scheduler: str | None,
    output_format: str,
) -> None:
    if jobs and scheduler:
        raise BadInputError(
            "--jobs is for local cores; a cluster does a run on each of its workers"
        )
    folder = out or _default_folder(points)
    waiting = _check(points, folder)
    if kept := len(points) - len(waiting):
        print_line(f"Keeping {counted(kept, 'run')} already in {folder}", stderr=True)
    try:
        errors = {}
        if waiting:
            with DaskWorkers(scheduler) if scheduler else LocalWorkers(jobs or usable_cores()) as w:
                write_result(folder, _contents(points, []))
                errors = dict(_run_all(waiting, folder, w))
        runs = [
            Measured(point, {"status": "failed", "error": errors[point.name]})
            if point.name in errors
            else measure(point, _folder_of(point, folder))
            for point in points
        ]
        write_result(folder, _contents(points, runs))
    except KeyboardInterrupt:
        print_line(f"Interrupted; {_RESUME}.", "yellow", stderr=True)
        raise
    except RunError as error:
        raise RunError(f"{error}; {_RESUME}") from None

    if output_format == "table":
        print_section(overview(runs))
        print_line()
    else:
        query_result(folder, f"FROM {RUNS}", output_format)
    for line in (f"Tables: {folder}", f"Report: {folder / REPORT}"):
        print_line(line, "bold", stderr=output_format != "table")
    if errors:
        raise RunError(f"{counted(len(errors), 'run')} failed; the same command tries them again")


def _default_folder(points: Sequence[Point]) -> Path:
    first = points[0]
    command = first.scenario, first.overrides, [point.assignments for point in points]
    return DEFAULT_PARENT / f"{Path(first.scenario).stem[:50]}-sweep-{short_hash(command)}"


def _folder_of(point: Point, folder: Path) -> Path:
    return folder / RUNS / point.name


def _check(points: Sequence[Point], folder: Path) -> list[Point]:
    """Refuses whatever any run would refuse, and gives those that are not yet stored."""
    check_destination(folder, [PLOTLY])
    if (former := stored_summary(folder)) and RUNS not in former:
        raise BadInputError(f"{folder}: this holds a single run's result; choose another --out")
    waiting: list[Point] = []
    notes: dict[str, None] = {}
    for point in points:
        scenario, own = point.load(), _folder_of(point, folder)
        check_target("sim", scenario)
        check_destination(own, scenario.exports)
        notes |= dict.fromkeys(scenario.notes)
        is_current = (stored_summary(own) or {}).get("fingerprint") == fingerprint(scenario)
        if not is_current or not all(map(Path.is_file, (stored_tables(own) or {}).values())):
            waiting.append(point)
    for note in notes:
        print_line(f"note: {note}", "yellow", stderr=True)
    return waiting


def _run_all(points: Sequence[Point], folder: Path, workers: Workers) -> Iterator[tuple[str, str]]:
    """Stores each run, or yields its name and why it failed. Only those under way are in memory."""
    waiting, ended = deque(points), 0
    running: dict[Future[Contents], tuple[Point, str]] = {}
    print_line(f"Starting {counted(len(points), 'run')}, to be kept in {folder}", stderr=True)
    while waiting or running:
        room = max(1, workers.slots) - len(running)
        for _ in range(min(room, len(waiting))):
            point = waiting.popleft()
            scenario = point.load()
            running[workers.submit(run_job, scenario, code_digest())] = point, fingerprint(scenario)
        for future in wait(running, _POLL_S, FIRST_COMPLETED).done:
            point, mark = running.pop(future)
            ended += 1
            heading = f"[{ended}/{len(points)}] {point.label}"
            try:
                contents = future.result()
            # A run may hold a user's code, and its failure must not end the others.
            except Exception as error:
                cause = str(error) if isinstance(error, RunError) else repr(error)
                print_line(f"{heading} failed: {cause}", "red", stderr=True)
                yield point.name, cause
                continue
            summary = {**contents.summary, "fingerprint": mark}
            write_result(_folder_of(point, folder), replace(contents, summary=summary))
            print_line(f"{heading}: {summary['wall_s']} s", stderr=True)


def _contents(points: Sequence[Point], runs: Sequence[Measured]) -> Contents:
    """Without `runs`, of a sweep that is under way."""
    first = points[0]
    varied = {key: list(dict.fromkeys(p.values[key] for p in points)) for key in first.values}
    options = [word for each in first.overrides for word in ("--set", each)]
    for key, values in varied.items():
        options += "--vary", f"{key}={','.join(values)}"
    summary: Mapping[str, object] = {
        "version": version("p4fabric"),
        "scenario": first.scenario,
        "overrides": first.overrides,
        "varied": varied,
        RUNS: [run.point.name for run in runs if "error" not in run.row],
    }
    report = render_page(
        Path(first.scenario).stem,
        "p4fabric sweep",
        [] if runs else [Line(f"This is not finished; {_RESUME}.", "warning")],
        [overview(runs), *comparisons(runs)] if runs else [],
        shlex.join(["p4fabric", "sweep", first.scenario, *options]),
    )
    tables = {RUNS: runs_table(runs)} if runs else {}
    return Contents(tables, summary, report, {PLOTLY: plotly_script()})

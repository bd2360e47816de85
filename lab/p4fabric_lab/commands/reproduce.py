"""`p4fabric reproduce`: a paper's figures beside ours."""

import json
import math
import re
from collections import Counter
from collections.abc import Sequence
from concurrent.futures import Future
from dataclasses import asdict, dataclass, replace
from functools import partial
from pathlib import Path

import pyarrow as pa

from p4fabric_lab import reproductions
from p4fabric_lab.console import Grid, print_grid, print_line
from p4fabric_lab.errors import BadInputError, suggest
from p4fabric_lab.inputs.scenario import scenario_from
from p4fabric_lab.plugins import load_plugin, plugin_names
from p4fabric_lab.progress import Unwatched
from p4fabric_lab.report.layout import render_page
from p4fabric_lab.reproductions import Claim, ScenarioKeys, Study
from p4fabric_lab.results.database import Database
from p4fabric_lab.results.folder import check_file_destination, new_folder, write_file
from p4fabric_lab.results.parts import Line, Part, Section, Tone
from p4fabric_lab.results.tables import complete_tables
from p4fabric_lab.results.terminal import print_section
from p4fabric_lab.targets import load_target
from p4fabric_lab.workers import LocalWorkers, usable_cores


@dataclass(frozen=True)
class Chosen:
    system: str
    paper: str
    study: Study

    @property
    def experiment(self) -> str:
        return f"{self.system} {self.study.name}"


def choose_studies(name: str | None, only: Sequence[str]) -> list[Chosen]:
    chosen = []
    for system in [name] if name else plugin_names(reproductions.__name__):
        module = load_plugin(reproductions.__name__, system, "system")
        chosen += [Chosen(system, module.PAPER, study) for study in module.STUDIES]
    names = [each.study.name for each in chosen]
    for asked in only:
        if not any(_is_part_of(name, asked) for name in names):
            raise BadInputError(
                f"--only: no experiment is named {asked!r}; {suggest(asked, names)}"
            )
    return [
        each for each in chosen if not only or any(_is_part_of(each.study.name, a) for a in only)
    ]


def _is_part_of(name: str, asked: str) -> bool:
    """2.9ab is part of 2.9, and 2.10 is not part of 2.1."""
    return asked in (name, re.sub(r"(?<=\d)[a-z]+$", "", name))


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
    if report:
        check_file_destination(report, "--report")
    elif len({each.system for each in studies}) > 1:
        report = new_folder("reproduce") / "report.html"
    rows, sections = [], []
    found_claims: list[tuple[Chosen, Claim]] = []
    with LocalWorkers(jobs or usable_cores()) as workers:
        runs = _Runs(workers)
        for number, each in enumerate(studies, 1):
            print_line(f"[{number}/{len(studies)}] {each.experiment}...", "dim", stderr=True)
            found = list(each.study.run(partial(runs.simulate, each)))
            claims = [_plain(claim) for claim in found if isinstance(claim, Claim)]
            others = [part for part in found if not isinstance(part, Claim)]
            scaled = each.study.scaled
            rows += [{"experiment": each.experiment, **asdict(c), "scaled": scaled} for c in claims]
            found_claims += [(each, claim) for claim in claims]
            sections.append(_section(each, claims, others))
            if output_format != "json":
                print_section(sections[-1])
    overview = _overview(found_claims)
    if output_format == "json":
        print(json.dumps(rows, indent=2))
    else:
        print_section(overview)
    if report:
        title = ", ".join(dict.fromkeys(each.system for each in studies))
        write_file(report, render_page(title, "reproduced by p4fabric", overview.parts, sections))
        print_line(f"Report: {report}", "bold", stderr=True)


def _overview(claims: Sequence[tuple[Chosen, Claim]]) -> Section:
    """The tally, by paper, and every shortfall."""
    made = Counter(each.paper for each, _ in claims)
    held = Counter(each.paper for each, claim in claims if claim.holds)
    tone: Tone = "good" if held == made else "warning"
    parts: list[Part] = [Line(f"{held.total()} of {made.total()} claims hold.", tone)]
    parts.append(Grid(("hold", "paper"), [(f"{held[p]} of {made[p]}", p) for p in made], ("hold",)))
    short = [(e.experiment, *_cells(claim)[:-1]) for e, claim in claims if not claim.holds]
    if short:
        headers = "falls short", "metric", "paper", "ours", "criterion"
        parts.append(Grid(headers, short, ("paper", "ours")))
    return Section("In all", parts)


class _Runs:
    """Figures of one paper share runs, so each is kept until the next paper."""

    def __init__(self, workers: LocalWorkers) -> None:
        self._workers, self._system = workers, ""
        self._started: dict[str, Future[dict[str, pa.Table]]] = {}

    def simulate(self, chosen: Chosen, scenarios: Sequence[ScenarioKeys]) -> list[Database]:
        if chosen.system != self._system:
            self._system, self._started = chosen.system, {}
        for keys in scenarios:
            if repr(keys) not in self._started:
                run = self._workers.submit(_tables_of, keys, chosen.experiment)
                self._started[repr(keys)] = run
        return [Database(self._started[repr(keys)].result()) for keys in scenarios]


def _tables_of(keys: ScenarioKeys, experiment: str) -> dict[str, pa.Table]:
    scenario = scenario_from(keys, experiment)
    return complete_tables(scenario, load_target("sim").run(scenario.experiment, Unwatched()))


def _plain(claim: Claim) -> Claim:
    """With values that JSON has, which NumPy's and NaN are not."""
    ours = claim.ours
    if ours is not None and not isinstance(ours, str | int):
        ours = float(f"{ours:.6g}") if math.isfinite(ours) else None
    return replace(claim, ours=ours, holds=bool(claim.holds))


def _shown(value: float | str | None) -> str:
    if value is None or isinstance(value, str):
        return value or "not measured"
    return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.4g}"


def _cells(claim: Claim) -> tuple[str, ...]:
    figures = _shown(claim.paper), _shown(claim.ours)
    return claim.metric, *figures, claim.criterion, "yes" if claim.holds else "NO"


def _section(chosen: Chosen, claims: Sequence[Claim], others: Sequence[Part]) -> Section:
    rows = list(map(_cells, claims))
    study = chosen.study
    parts: list[Part] = [Line(f"Scaled: {study.scaled}")] if study.scaled else []
    parts.append(Grid(("metric", "paper", "ours", "criterion", "holds"), rows, ("paper", "ours")))
    return Section(f"{chosen.experiment}: {study.title}", [*parts, *others])

"""From a target's outcome to all that a run leaves: tables, a summary and a report."""

import shlex
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

import pyarrow as pa

from p4fabric_lab import views
from p4fabric_lab.inputs.scenario import Scenario
from p4fabric_lab.report.layout import render_page
from p4fabric_lab.results.database import Database
from p4fabric_lab.results.folder import PCAP, Contents
from p4fabric_lab.results.hpcc_outputs import WRITERS
from p4fabric_lab.results.parts import Line, Section
from p4fabric_lab.results.tables import complete_tables
from p4fabric_lab.results.terminal import print_section
from p4fabric_lab.targets import Outcome


@dataclass(frozen=True)
class Result:
    """`sections` go by the names of their views, in the order to read them."""

    scenario: Scenario
    tables: dict[str, pa.Table]
    sections: dict[str, Section]

    @staticmethod
    def of(scenario: Scenario, target: str, outcome: Outcome) -> "Result":
        tables = complete_tables(scenario, outcome)
        run = views.Run(
            database=Database(tables),
            topology=scenario.experiment.topology,
            span_ns=outcome.simulated_ns,
            scenario=scenario,
            target=target,
            outcome=outcome,
        )
        modules = views.views_of(run).items()
        sections = {name: section for name, module in modules if (section := module.view(run))}
        return Result(scenario, tables, sections)

    @property
    def summary(self) -> dict[str, object]:
        return {key: value for each in self.sections.values() for key, value in each.data.items()}

    def report(self, script_path: str | None = None) -> bytes:
        scenario = self.scenario
        overview, *rest = self.sections.values()
        lead = [*overview.parts, *(Line(note, "warning") for note in scenario.notes)]
        options = [word for each in scenario.overrides for word in ("--set", each)]
        footer = f"p4fabric {version('p4fabric')} ran {shlex.join([str(scenario.path), *options])}"
        return render_page(scenario.path.stem, "p4fabric report", lead, rest, footer, script_path)

    def contents(self, script_path: str | None = None) -> Contents:
        files: dict[str, bytes | Path] = {
            name: WRITERS[name](self.scenario, self.tables).encode()
            for name in self.scenario.exports
        }
        if captures := self.scenario.experiment.pcap_folder:
            files |= {f"{PCAP}/{path.name}": path for path in captures.iterdir()}
        return Contents(self.tables, self.summary, self.report(script_path), files)

    def print(self, folder: Path) -> None:
        for section in self.sections.values():
            print_section(section, folder, views.TERMINAL_ROWS)

"""What a command finds out about a result: shown as a run's is, and kept as a result of its own."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa

from p4fabric.tables import SCHEMAS
from p4fabric_lab.console import print_line
from p4fabric_lab.errors import BadInputError
from p4fabric_lab.report.layout import render_page
from p4fabric_lab.results.folder import REPORT, Contents, check_destination, write_result
from p4fabric_lab.results.parts import Section
from p4fabric_lab.results.terminal import print_section

_TERMINAL_ROWS = 20

Finding = tuple[int, str, str, str]  # its time, kind, place and detail


def check_out(out: Path | None, source: Path) -> None:
    if out and out.resolve() == source.resolve():
        raise BadInputError(f"--out: this would replace {source}, which is to be read")
    if out:
        check_destination(out)


@dataclass(frozen=True)
class Diagnosis:
    title: str
    tables: Mapping[str, pa.Table]
    findings: Sequence[Finding]
    sections: Sequence[Section]

    def publish(self, out: Path | None, output_format: str) -> None:
        schema = SCHEMAS["findings"]
        findings = [dict(zip(schema.names, row, strict=True)) for row in sorted(self.findings)]
        summary = {key: value for each in self.sections for key, value in each.data.items()}
        if out:
            tables = {**self.tables, "findings": pa.Table.from_pylist(findings, schema)}
            report = render_page(self.title, "p4fabric diagnosis", [], self.sections)
            write_result(out, Contents(tables, summary, report))
        if output_format == "json":
            print(json.dumps(summary | {"findings": findings}, indent=2))
            return
        for section in self.sections:
            print_section(section, max_rows=_TERMINAL_ROWS)
        print_line()
        if out:
            print_line(f"Tables: {out} ({', '.join(self.tables)}, findings)", "bold")
            print_line(f"Report: {out / REPORT}", "bold")
        else:
            print_line("Add --out DIR for the tables and the report.", "dim")

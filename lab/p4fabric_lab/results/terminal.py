"""Sections as a terminal shows them."""

import shlex
from dataclasses import replace
from pathlib import Path

from p4fabric_lab.console import Grid, print_grid, print_line
from p4fabric_lab.results.parts import Line, Query, Section

_STYLES = {"plain": None, "good": "green", "warning": "yellow"}


def print_section(section: Section, folder: Path = Path(), max_rows: int | None = None) -> None:
    """Queries are spelled out as commands on `folder`."""
    parts = [part for part in section.parts if isinstance(part, Line | Grid | Query)]
    if section.page_only or not parts:
        return
    print_line()
    print_line(section.title, "bold")
    for index, part in enumerate(parts):
        match part:
            case Line():
                print_line(part.text, _STYLES[part.tone])
            case Grid():
                if index:
                    print_line()
                print_grid(replace(part, rows=part.rows[:max_rows]))
                if max_rows and (more := len(part.rows[max_rows:])):
                    print_line(f"... and {more:,} more in the report", "dim")
            case Query():
                command = shlex.join(["p4fabric", "query", str(folder), part.sql])
                print_line(f"{part.purpose}: {command}", "dim")

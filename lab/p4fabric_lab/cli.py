"""The `p4fabric` command line. Each command imports what it needs only when it runs."""

import sys
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from p4fabric_lab.errors import BadInputError, RunError

# Typer's Rich help would double the time that --help takes.
app = typer.Typer(
    help="A P4 datacenter fabric and its controller. Start with: p4fabric run demo",
    add_completion=False,
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)

_SCENARIO_HELP = "A scenario file, or the name of a ready one, such as demo."
Overrides = Annotated[
    list[str] | None,
    typer.Option(
        "--set",
        metavar="KEY=VALUE",
        help="Change the scenario: a dotted key and a YAML value. May be repeated.",
    ),
]


class RowFormat(StrEnum):
    table = "table"
    csv = "csv"
    json = "json"


class ReportFormat(StrEnum):
    table = "table"
    json = "json"


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"p4fabric {version('p4fabric')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """Holds the options that come before a command."""


@app.command()
def run(
    scenario: Annotated[str, typer.Argument(metavar="SCENARIO", help=_SCENARIO_HELP)],
    target: Annotated[str, typer.Option(metavar="NAME", help="Where to run it.")] = "sim",
    out: Annotated[
        Path | None,
        typer.Option(
            metavar="DIR",
            help="A new or empty folder, or a former result to replace. "
            "By default, a new folder under results/.",
        ),
    ] = None,
    overrides: Overrides = None,
) -> None:
    """Run a scenario; write its tables and report."""
    from p4fabric_lab.commands.run import run_scenario

    run_scenario(scenario, target, out, overrides or ())


@app.command()
def query(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="The folder that a run wrote.")],
    sql: Annotated[str, typer.Argument(metavar="SQL", help="A DuckDB query; try SHOW TABLES.")],
    output_format: Annotated[RowFormat, typer.Option("--format")] = RowFormat.table,
) -> None:
    """Query a result's tables with SQL."""
    from p4fabric_lab.commands.query import query_result

    query_result(folder, sql, output_format)


@app.command()
def bench(
    scenario: Annotated[str | None, typer.Argument(metavar="SCENARIO", help=_SCENARIO_HELP)] = None,
    topology: Annotated[
        Path | None,
        typer.Option(metavar="FILE", exists=True, help="A topology, in place of the scenario's."),
    ] = None,
    flows: Annotated[
        Path | None,
        typer.Option(metavar="FILE", exists=True, help="An HPCC flow file, as the only traffic."),
    ] = None,
    overrides: Overrides = None,
    output_format: Annotated[ReportFormat, typer.Option("--format")] = ReportFormat.table,
) -> None:
    """Time the simulator.

    By default it runs hpcc-hadoop: 320 hosts at 30% load, as in the HPCC paper.
    """
    from p4fabric_lab.commands.bench import run_benchmarks

    run_benchmarks(scenario, topology, flows, overrides or (), output_format)


@app.command()
def doctor() -> None:
    """Show what this machine can run, and how to get the rest."""
    from p4fabric_lab.commands.doctor import examine_machine

    examine_machine()


def main() -> None:
    try:
        app(prog_name="p4fabric")
    except (BadInputError, RunError, MemoryError) as error:
        from p4fabric_lab.console import print_line

        print_line(f"error: {str(error) or 'out of memory'}", "red", stderr=True)
        sys.exit(2 if isinstance(error, BadInputError) else 1)

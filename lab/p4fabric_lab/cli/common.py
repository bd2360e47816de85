"""The application that commands join, and the options that several of them take."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

# Typer's Rich help would double the time that --help takes.
app = typer.Typer(
    help="A P4 datacenter fabric and its controller. Start with: p4fabric run demo",
    add_completion=False,
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)

SCENARIO_HELP = "A scenario file, or the name of a ready one, such as demo."
ScenarioName = Annotated[str, typer.Argument(metavar="SCENARIO", help=SCENARIO_HELP)]
Overrides = Annotated[
    list[str] | None,
    typer.Option(
        "--set",
        metavar="KEY=VALUE",
        help="Change the scenario: a dotted key and a YAML value. May be repeated.",
    ),
]
FLOW_HELP = "A flow_id, or SRC,DST: each a host or an address, with any :PORT."
DiagnosisOut = Annotated[
    Path | None, typer.Option(metavar="DIR", help="Keep the tables and a report in this folder.")
]
Trust = Annotated[
    bool,
    typer.Option(
        "--trust", help="Run the code that the result names: its apps, algorithm or program."
    ),
]
Jobs = Annotated[
    int | None,
    typer.Option(metavar="N", min=1, help="How many runs at once. By default, one a core."),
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

from pathlib import Path
from typing import Annotated

import typer

from p4fabric_lab.cli.common import Overrides, ReportFormat, app


@app.command()
def verify(
    source: Annotated[
        str,
        typer.Argument(
            metavar="SOURCE",
            help="A config of `serve`, whose switches are read; a scenario, which is set up in the "
            "simulator with its faults; or a snapshot.",
        ),
    ],
    overrides: Overrides = None,
    save: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Keep a snapshot of the tables.")
    ] = None,
    before: Annotated[
        str | None,
        typer.Option(metavar="SOURCE", help="Also say what has changed since this source."),
    ] = None,
    output_format: Annotated[ReportFormat, typer.Option("--format")] = ReportFormat.table,
) -> None:
    """Prove that the tables make the fabric one big switch.

    If they do not, it prints packets that show so, and exits 1.
    """
    from p4fabric_lab.commands.verify import show_verdict

    if not show_verdict(source, overrides or (), save, before, output_format):
        raise typer.Exit(1)

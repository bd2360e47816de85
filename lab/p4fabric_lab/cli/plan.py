from pathlib import Path
from typing import Annotated

import typer

from p4fabric_lab.cli.common import ReportFormat, app


@app.command()
def plan(
    topology: Annotated[
        str, typer.Argument(metavar="TOPOLOGY", help="A topology file, or a scenario that has one.")
    ],
    root: Annotated[
        str | None,
        typer.Option(metavar="SWITCH", help="The switch with the reference clock, if one has it."),
    ] = None,
    out: Annotated[
        Path | None,
        typer.Option(metavar="FILE", dir_okay=False, help="Also draw the plan in an HTML page."),
    ] = None,
    output_format: Annotated[ReportFormat, typer.Option("--format")] = ReportFormat.table,
) -> None:
    """Plan Sundial's primary tree and its backups."""
    from p4fabric_lab.commands.plan import show_plan

    show_plan(topology, root, out, output_format)

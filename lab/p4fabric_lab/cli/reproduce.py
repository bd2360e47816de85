from pathlib import Path
from typing import Annotated

import typer

from p4fabric_lab.cli.common import Jobs, ReportFormat, app


@app.command()
def reproduce(
    name: Annotated[
        str | None, typer.Argument(metavar="NAME", help="A system, such as hpcc. By default, all.")
    ] = None,
    only: Annotated[
        list[str] | None,
        typer.Option(metavar="EXPERIMENT", help="Run just this one. May be repeated."),
    ] = None,
    listing: Annotated[bool, typer.Option("--list", help="List them, and run nothing.")] = False,
    report: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE",
            dir_okay=False,
            help="Also draw the figures, on this page. With no NAME, one is made under results/.",
        ),
    ] = None,
    jobs: Jobs = None,
    output_format: Annotated[ReportFormat, typer.Option("--format")] = ReportFormat.table,
) -> None:
    """Run a paper's experiments; show its figures beside ours."""
    from p4fabric_lab.commands.reproduce import list_studies, reproduce_studies
    from p4fabric_lab.studies.choice import choose_studies

    studies = choose_studies(name, only or ())
    if listing:
        list_studies(studies, output_format)
    else:
        reproduce_studies(studies, report, jobs, output_format)

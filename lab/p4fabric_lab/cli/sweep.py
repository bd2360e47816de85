from pathlib import Path
from typing import Annotated

import typer

from p4fabric_lab.cli.common import Jobs, Overrides, RowFormat, ScenarioName, app


@app.command()
def sweep(
    scenario: ScenarioName,
    variations: Annotated[
        list[str],
        typer.Option(
            "--vary",
            metavar="KEY=A,B",
            help="A key, as for --set, and its values. Repeat it to run every combination.",
        ),
    ],
    overrides: Overrides = None,
    out: Annotated[
        Path | None,
        typer.Option(
            metavar="DIR",
            help="A new or empty folder, or a former sweep to resume or extend. "
            "By default, a folder under results/ that the same command finds again.",
        ),
    ] = None,
    jobs: Jobs = None,
    scheduler: Annotated[
        str | None,
        typer.Option(metavar="ADDRESS", help="Run on this Dask cluster, not on local cores."),
    ] = None,
    output_format: Annotated[RowFormat, typer.Option("--format")] = RowFormat.table,
) -> None:
    """Run a scenario many times over; compare the runs.

    A sweep that was interrupted resumes when the same command is given again.
    """
    from p4fabric_lab.commands.sweep import run_sweep
    from p4fabric_lab.sweeps.grid import grid

    run_sweep(grid(scenario, overrides or (), variations), out, jobs, scheduler, output_format)

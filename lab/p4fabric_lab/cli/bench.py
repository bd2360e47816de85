from pathlib import Path
from typing import Annotated

import typer

from p4fabric_lab.cli.common import (
    SCENARIO_HELP,
    Overrides,
    ReportFormat,
    app,
)


@app.command()
def bench(
    scenario: Annotated[str | None, typer.Argument(metavar="SCENARIO", help=SCENARIO_HELP)] = None,
    topology: Annotated[
        Path | None,
        typer.Option(metavar="FILE", exists=True, help="A topology, in place of the scenario's."),
    ] = None,
    flows: Annotated[
        Path | None,
        typer.Option(metavar="FILE", exists=True, help="An HPCC flow file, as the only traffic."),
    ] = None,
    overrides: Overrides = None,
    hpcc_simulator: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE",
            exists=True,
            dir_okay=False,
            help="Also time this, the HPCC simulator's build/scratch/third, "
            "on the same topology and flows.",
        ),
    ] = None,
    htsim: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE",
            exists=True,
            dir_okay=False,
            help="Also time this, htsim's htsim_hpcc. It needs a plain fat tree and flows that "
            "all start at 0, so the default scenario is then permutation.",
        ),
    ] = None,
    only: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="Time this in place of the simulator. May be repeated."),
    ] = None,
    listing: Annotated[bool, typer.Option("--list", help="List what --only takes.")] = False,
    output_format: Annotated[ReportFormat, typer.Option("--format")] = ReportFormat.table,
) -> None:
    """Time the simulator.

    By default it runs hpcc-hadoop: 320 hosts at 30% load, as in the HPCC paper.
    """
    from p4fabric_lab.benchmarks import Request
    from p4fabric_lab.commands.bench import file_overrides, list_benchmarks, run_benchmarks

    if listing:
        list_benchmarks()
        return
    changes = [*file_overrides(scenario, topology, flows), *(overrides or ())]
    request = Request(scenario, changes, hpcc_simulator, htsim)
    run_benchmarks(only or ["simulator"], request, output_format)

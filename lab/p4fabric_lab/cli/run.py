from pathlib import Path
from typing import Annotated

import typer

from p4fabric_lab.cli.common import (
    Overrides,
    ScenarioName,
    app,
)


@app.command()
def run(
    scenario: ScenarioName,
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
    pcap: Annotated[
        bool, typer.Option("--pcap", help="Capture every port's packets, in the result's pcap/.")
    ] = False,
) -> None:
    """Run a scenario; write its tables and report.

    SCENARIO may also be the HPCC simulator's config.txt.
    """
    from p4fabric_lab.commands.run import run_scenario

    run_scenario(scenario, target, out, overrides or (), pcap=pcap)

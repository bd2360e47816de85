from pathlib import Path
from typing import Annotated

import typer

from p4fabric_lab.cli.common import Overrides, ScenarioName, app


@app.command()
def shell(
    scenario: ScenarioName,
    target: Annotated[str, typer.Option(metavar="NAME", help="live or bmv2.")] = "live",
    overrides: Overrides = None,
    pcap: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Capture every link's packets, in a new or empty folder."),
    ] = None,
) -> None:
    """Open a Mininet prompt on a fabric whose controller is up.

    The scenario's features and faults apply, and the traffic is yours to make. Needs root.
    """
    from p4fabric_lab.commands.shell import open_shell

    open_shell(scenario, target, overrides or (), pcap)

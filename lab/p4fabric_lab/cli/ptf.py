from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from p4fabric_lab.cli.common import app


class SwitchKind(StrEnum):
    engine = "engine"
    bmv2 = "bmv2"


@app.command(context_settings={"ignore_unknown_options": True})
def ptf(
    test_dir: Annotated[
        Path, typer.Argument(metavar="DIR", exists=True, file_okay=False, help="The PTF tests.")
    ],
    ptf_arguments: Annotated[
        list[str] | None,
        typer.Argument(metavar="[ARGUMENT]...", help="For ptf itself, such as tests' names."),
    ] = None,
    switch: Annotated[SwitchKind, typer.Option(help="What to test.")] = SwitchKind.engine,
) -> None:
    """Run PTF tests on a private switch, without root."""
    from p4fabric_lab.commands.ptf import run_ptf

    raise typer.Exit(run_ptf(switch, test_dir, ptf_arguments or ()))

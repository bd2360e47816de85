from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from p4fabric_lab.cli.common import app


class Pipes(StrEnum):
    two = "2"
    four = "4"


@app.command()
def bundle(
    profile: Annotated[
        str,
        typer.Argument(
            metavar="PROFILE", help="A profile's file, or the name of a ready one, such as int."
        ),
    ],
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder to write.")],
    pipes: Annotated[
        Pipes, typer.Option(help="The chip's pipes, which decide the number of its CPU port.")
    ] = Pipes.two,
) -> None:
    """Compile a profile for Tofino, into a folder to copy to a switch."""
    from p4fabric_lab.tofino.bundling import make_bundle

    make_bundle(profile, 2 if pipes == Pipes.two else 4, out)

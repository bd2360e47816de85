from pathlib import Path
from typing import Annotated

import typer

from p4fabric_lab.cli.common import app


@app.command()
def ipfix(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="The folder that a run wrote.")],
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write an IPFIX file.", dir_okay=False)
    ] = None,
    collector: Annotated[
        str | None, typer.Option(metavar="HOST:PORT", help="Send to a collector, over UDP.")
    ] = None,
) -> None:
    """Export a result's exact flow counts as IPFIX."""
    from p4fabric_lab.commands.ipfix import export_result

    export_result(folder, out, collector)

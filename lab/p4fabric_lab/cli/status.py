from pathlib import Path
from typing import Annotated

import typer

from p4fabric_lab.cli.common import ReportFormat, app
from p4fabric_lab.monitoring.limits import DEFAULT_PORT


@app.command()
def status(
    url: Annotated[
        str, typer.Argument(metavar="URL", help="Where the daemon listens.")
    ] = f"http://127.0.0.1:{DEFAULT_PORT}",
    token_file: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Needed beyond loopback.")
    ] = None,
    ca: Annotated[
        Path | None, typer.Option(metavar="FILE", help="The authority to trust for HTTPS.")
    ] = None,
    output_format: Annotated[ReportFormat, typer.Option("--format")] = ReportFormat.table,
) -> None:
    """Show how a daemon is. Exits 1 if anything needs attention."""
    from p4fabric_lab.commands.status import print_status

    raise typer.Exit(0 if print_status(url, token_file, ca, output_format) else 1)

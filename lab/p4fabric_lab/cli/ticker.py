from typing import Annotated

import typer

from p4fabric_lab.cli.common import app


@app.command()
def ticker(
    bindings: Annotated[
        list[str],
        typer.Argument(
            metavar="INTERFACE=SOCKET...",
            help="An interface that leads to a switch's port 0, and the Unix socket "
            "on which its controller says what to send.",
        ),
    ],
) -> None:
    """Be the packet generator of BMv2 switches, which have none."""
    from p4fabric_lab.ticker.server import run_tickers

    run_tickers(bindings)

from pathlib import Path
from typing import Annotated

import typer

from p4fabric_lab.cli.common import Overrides, app


@app.command()
def serve(
    config: Annotated[Path, typer.Argument(metavar="CONFIG", help="The fabric and its switches.")],
    overrides: Overrides = None,
    check: Annotated[
        bool, typer.Option("--check", help="Only check the file, and reach no switch.")
    ] = False,
) -> None:
    """Run the controller as a daemon, for switches that already run.

    SIGHUP reloads CONFIG. A second daemon for the same switches stands by.
    """
    if check:
        from p4fabric_lab.serve.check import check_config

        check_config(config, overrides or ())
        print(f"{config} is good")
    else:
        from p4fabric_lab.serve import daemon

        daemon.serve(config, overrides or ())

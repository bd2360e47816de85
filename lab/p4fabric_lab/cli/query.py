import signal
from pathlib import Path
from typing import Annotated

import typer

from p4fabric_lab.cli.common import (
    RowFormat,
    app,
)


@app.command()
def query(
    folder: Annotated[
        Path, typer.Argument(metavar="DIR", help="A run's result, or a daemon's store.")
    ],
    sql: Annotated[str, typer.Argument(metavar="SQL", help="A DuckDB query; try SHOW TABLES.")],
    output_format: Annotated[RowFormat, typer.Option("--format")] = RowFormat.table,
) -> None:
    """Query a result's tables with SQL."""
    from p4fabric_lab.commands.query import query_result

    # DuckDB looks for Ctrl-C only between tasks, and one can last minutes. Nothing needs undoing.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    query_result(folder, sql, output_format)

from pathlib import Path
from typing import Annotated

import typer

from p4fabric_lab.cli.common import FLOW_HELP, DiagnosisOut, ReportFormat, Trust, app
from p4fabric_lab.errors import BadInputError


@app.command()
def explain(
    words: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[DIR] [FLOW]",
            help="DIR is a result with INT, or a daemon's store; by default, the latest under "
            f"results/. FLOW is by default the slowest. {FLOW_HELP}",
        ),
    ] = None,
    repeat: Annotated[
        bool,
        typer.Option(
            help="Run a simulation again, with a short INT period, if it had the default."
        ),
    ] = True,
    trust: Trust = False,
    out: DiagnosisOut = None,
    output_format: Annotated[ReportFormat, typer.Option("--format")] = ReportFormat.table,
) -> None:
    """Split a flow's delay by hop, and by who was ahead."""
    from p4fabric_lab.commands import explain as command
    from p4fabric_lab.console import print_line
    from p4fabric_lab.results.diagnosis import check_out

    words = words or []
    if len(words) > 2:
        raise BadInputError("expected DIR and FLOW at most; write two ends as h1,h9")
    if len(words) == 2 or (words and ("/" in words[0] or Path(words[0]).is_dir())):
        folder = Path(words.pop(0))
    else:
        folder = command.latest_result()
        print_line(f"Reading {folder}", "dim", stderr=True)
    check_out(out, folder)
    flow = words[0] if words else None
    command.explain(folder, flow, may_repeat=repeat, is_trusted=trust).publish(out, output_format)

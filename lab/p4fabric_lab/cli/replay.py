from pathlib import Path
from typing import Annotated

import typer

from p4fabric_lab.cli.common import FLOW_HELP, DiagnosisOut, Overrides, ReportFormat, Trust, app
from p4fabric_lab.errors import BadInputError


@app.command()
def replay(
    folder: Annotated[
        Path,
        typer.Argument(
            metavar="DIR",
            help="The result of a run with `record: [connections]`, or a folder of captures.",
        ),
    ],
    flow: Annotated[str | None, typer.Argument(metavar="[FLOW]", help=FLOW_HELP)] = None,
    queues: Annotated[
        bool, typer.Option("--queues", help="Replay the switches' queues. Captures imply it.")
    ] = False,
    scenario: Annotated[
        str | None,
        typer.Option(metavar="FILE", help="The fabric, for queues. By default, the run's own."),
    ] = None,
    overrides: Overrides = None,
    addresses: Annotated[
        list[str] | None,
        typer.Option("--address", metavar="HOST=IP", help="Its address in the captures."),
    ] = None,
    mtu: Annotated[
        int, typer.Option(metavar="BYTES", min=576, max=9216, help="Of the hosts that captured.")
    ] = 1500,
    trust: Trust = False,
    out: DiagnosisOut = None,
    output_format: Annotated[ReportFormat, typer.Option("--format")] = ReportFormat.table,
) -> None:
    """Replay connections packet for packet, or queues.

    With FLOW it shows that one's state, and why it sent each packet again. It exits 1 if a
    connection does not replay exactly.
    """
    from p4fabric_lab.commands import replay as command
    from p4fabric_lab.results.diagnosis import check_out
    from p4fabric_lab.results.folder import SUMMARY

    if not folder.is_dir():
        raise BadInputError(f"{folder}: expected a folder, with a result or with hosts' captures")
    check_out(out, folder)
    is_result = (folder / SUMMARY).exists()
    if flow and queues:
        raise BadInputError("--queues replays every flow; leave FLOW out")
    if is_result and (addresses or ((scenario or overrides) and not queues)):
        raise BadInputError("--address is for captures, and --scenario and --set are for queues")
    if is_result:
        run = command.Run.at(folder, is_trusted=trust)
        if queues:
            diagnosis, is_exact = command.replay_logged_queues(run, scenario, overrides or ())
        else:
            diagnosis, is_exact = command.replay_one(run, flow) if flow else command.replay_all(run)
    elif flow or not scenario:
        raise BadInputError(
            f"{folder}: not a result. Captures replay only queues, and need --scenario"
        )
    else:
        is_exact = True
        diagnosis = command.replay_captured_queues(
            folder, scenario, overrides or (), addresses or (), mtu
        )
    diagnosis.publish(out, output_format)
    if not is_exact:
        raise typer.Exit(1)

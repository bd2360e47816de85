"""What the logs for replay take."""

from p4fabric.units import format_size
from p4fabric_lab.results.parts import Line, Section, counted
from p4fabric_lab.views import Run

ORDER = 85


def view(run: Run) -> Section | None:
    if not run.experiment.records_connections:
        return None
    size_bytes = run.database.row("SELECT sum(octet_length(content)) AS n FROM replay_logs")["n"]
    line = Line(
        f"The logs of {counted(run.counts['flows'], 'connection')} take {format_size(size_bytes)}. "
        "`p4fabric replay` runs them again."
    )
    return Section("Recording", [line], {"replay_log_bytes": size_bytes})

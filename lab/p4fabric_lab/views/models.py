"""Says when queues were a model, and how far a calendar was from an exact queue."""

from p4fabric_lab.inputs.queue_model import TITLES
from p4fabric_lab.results.parts import Line, Part, Section
from p4fabric_lab.views import Run

ORDER = 58

_TOTALS = "SELECT sum(COLUMNS(* EXCLUDE (node, peer)))::BIGINT FROM ranks"


def view(run: Run) -> Section | None:
    parts: list[Part] = []
    data: dict[str, object] = {}
    if model := run.experiment.queue_model:
        data["queue_model"] = model.kind
        label = f"Queues were a model, {TITLES[model.kind]}. It is not P4, and no target has it."
        parts.append(Line(label, "warning"))
    if "ranks" in run.database.names:
        data["ranks"] = totals = run.database.row(_TOTALS)
        ranked = max(1, totals["ranked"])
        parts.append(
            Line(
                f"Of {totals['ranked']:,} ranked packets, {totals['inversions'] / ranked:.2%} left "
                f"while a lower rank waited, and {totals['round_inversions'] / ranked:.2%} while "
                "an earlier round did."
            )
        )
        if totals["sketched"]:
            share = totals["misplaced"] / totals["sketched"]
            parts.append(Line(f"The sketch put {share:.3%} of its packets in too late a round."))
    return Section("Queue models", parts, data) if parts else None

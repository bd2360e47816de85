"""What each flow and each sender got, over time."""

from p4fabric_lab.report.shares import BY_SENDER, rate_chart, rates, share_chart
from p4fabric_lab.results.parts import Chart, Line, Part, Section
from p4fabric_lab.views import Run

ORDER = 64

_SHARED_SENDERS = "SELECT count(DISTINCT src) BETWEEN 2 AND count(*) - 1 AS any FROM flows"


def view(run: Run) -> Section | None:
    if run.counts["flows"] < 2:
        return None
    database, span_ns = run.database, run.outcome.simulated_ns
    if not (sample_ns := run.experiment.throughput_sample_ns):
        hint = Line("Shares were not recorded. Add `record: [throughput]` to the scenario.")
        return Section("Shares", [hint], page_only=True)
    by_flow = rates(database, sample_ns, span_ns)
    parts: list[Part] = [
        Chart(rate_chart(by_flow), "Payload delivered by the largest flows."),
        Chart(share_chart(by_flow), "The same, as shares of all that was delivered."),
    ]
    if database.row(_SHARED_SENDERS)["any"]:
        by_sender = rates(database, sample_ns, span_ns, BY_SENDER)
        parts.append(Chart(share_chart(by_sender), "Each sender's flows together."))
    return Section("Shares", parts, page_only=True)

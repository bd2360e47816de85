"""The deepest queues, over time."""

from p4fabric_lab.report.charts import queue_chart
from p4fabric_lab.results.parts import Chart, Line, Part, Section
from p4fabric_lab.views import Run

ORDER = 70

_CAPTION = "The ports with the highest peaks. Each point is the greatest sample of its interval."


def view(run: Run) -> Section:
    part: Part
    if "queues" not in run.database.names:
        part = Line("Queues were not recorded. Add `record: [queues]` to the scenario.")
    elif figure := queue_chart(run.database, run.outcome.simulated_ns):
        part = Chart(figure, _CAPTION)
    else:
        part = Line("Every queue was empty whenever it was sampled.")
    return Section("Queues", [part], page_only=True)

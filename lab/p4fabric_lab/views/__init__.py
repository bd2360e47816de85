"""What is said of a run. Each module here is one section of the printed summary, of report.html
and of summary.json, whose sizes it keeps bounded: the tables hold the rest.

A module has `ORDER`, a number that places it, and `view(run: Run) -> Section | None`. Every view is
imported for every run, so one imports what is heavy only once it has something to show.
"""

from dataclasses import dataclass
from functools import cached_property

from p4fabric_lab.experiment import Experiment
from p4fabric_lab.inputs.scenario import Scenario
from p4fabric_lab.results.database import Database, Row
from p4fabric_lab.targets import Outcome

TERMINAL_ROWS = 12
PAGE_ROWS = 40
LISTED_ROWS = 200

_COUNTS = """
    SELECT count(*) AS flows,
           count(*) FILTER (kind = 'udp') AS udp_flows,
           count(fct_ns) AS finished_flows,
           count(*) FILTER (kind <> 'udp' AND fct_ns IS NULL) AS unfinished_flows,
           coalesce(sum(sent_packets), 0) AS sent_packets,
           coalesce(sum(delivered_packets), 0) AS delivered_packets,
           (SELECT count(*) FROM findings) AS findings,
           (SELECT count(*) FROM losses) AS losses,
           (SELECT count(*) FROM true_losses) AS true_losses,
           (SELECT count(*) FROM flow_counts WHERE NOT exact) AS inexact_flow_counts
    FROM flows"""


@dataclass(frozen=True)
class Run:
    scenario: Scenario
    target: str
    outcome: Outcome
    database: Database

    @property
    def experiment(self) -> Experiment:
        return self.scenario.experiment

    @cached_property
    def counts(self) -> Row:
        return self.database.row(_COUNTS)

"""What is said of a run. Each module here is one section of the printed summary, of report.html
and of summary.json, whose sizes it keeps bounded: the tables hold the rest.

A module has `ORDER`, a number that places it, and `view(run: Run) -> Section | None`. Every view is
imported for every run, so one imports what is heavy only once it has something to show.

A module that also has `TABLES` is shown only where those tables exist. Its `view` takes any
`Scene`, so a daemon's dashboard shows it too.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from types import ModuleType

from p4fabric.topology import Host, Topology
from p4fabric.units import format_time, format_time_of_day
from p4fabric_lab.experiment import Experiment
from p4fabric_lab.inputs.scenario import Scenario
from p4fabric_lab.plugins import load_plugin, plugin_names
from p4fabric_lab.results.database import Database, Row
from p4fabric_lab.targets import Outcome

TERMINAL_ROWS = 12
PAGE_ROWS = 40
LISTED_ROWS = 200

_COUNTS = """
    SELECT count(*) AS flows,
           count(*) FILTER (kind = 'udp') AS udp_flows,
           count(fct_ns) AS finished_flows,
           count(*) FILTER (kind NOT IN ('udp', 'syn') AND fct_ns IS NULL) AS unfinished_flows,
           coalesce(sum(sent_packets), 0) AS sent_packets,
           coalesce(sum(delivered_packets), 0) AS delivered_packets,
           (SELECT count(*) FROM findings) AS findings,
           (SELECT count(*) FROM losses) AS losses,
           (SELECT count(*) FROM true_losses) AS true_losses,
           (SELECT count(*) FROM flow_counts WHERE NOT exact) AS inexact_flow_counts
    FROM flows"""


@dataclass(frozen=True, kw_only=True)
class Scene:
    """Tables whose times run from 0 to `span_ns`: a run's, or a daemon's latest.

    A daemon's has the Unix time of that 0, the hosts, if any, whose flows were asked for, and the
    links and switches that are down now.
    """

    database: Database
    topology: Topology
    span_ns: int
    origin_unix_ns: int | None = None
    src: Host | None = None
    dst: Host | None = None
    down: Sequence[str] = ()

    def when(self, time_ns: int) -> str:
        if self.origin_unix_ns is None:
            return format_time(time_ns)
        return format_time_of_day(self.origin_unix_ns + time_ns)

    def count(self, rows: str) -> int:
        """`rows` is a table, with any WHERE clause."""
        return int(self.database.row(f"SELECT count(*) AS n FROM {rows}")["n"])


@dataclass(frozen=True, kw_only=True)
class Run(Scene):
    scenario: Scenario
    target: str
    outcome: Outcome

    @property
    def experiment(self) -> Experiment:
        return self.scenario.experiment

    @cached_property
    def counts(self) -> Row:
        return self.database.row(_COUNTS)


def views_of(scene: Scene) -> dict[str, ModuleType]:
    """Those that can show it, by name, in the order to read them."""
    modules = {name: load_plugin(__name__, name, "view") for name in plugin_names(__name__)}
    return {
        name: module
        for name, module in sorted(modules.items(), key=lambda item: item[1].ORDER)
        if (
            set(module.TABLES) <= set(scene.database.names)
            if hasattr(module, "TABLES")
            else isinstance(scene, Run)
        )
    }

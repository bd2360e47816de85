"""The report's plot of the bound, and the parts of `reproduce sundial` that need no long run."""

from collections import Counter
from pathlib import Path

import pyarrow as pa
import pytest

from p4fabric.planner import plan_clocks
from p4fabric_lab.inputs.place import Place
from p4fabric_lab.inputs.topologies import load_topology
from p4fabric_lab.reproductions.sundial.baselines import PTP, PTP_DTP
from p4fabric_lab.reproductions.sundial.failures import random_failures
from p4fabric_lab.reproductions.sundial.testbed import ROOT, paper_fabric
from p4fabric_lab.results.database import Database
from p4fabric_lab.results.parts import Chart, Line
from p4fabric_lab.views import Scene, clocks


def shown(offsets_ns):
    table = {
        "time_ns": [0, 0, 1_000_000, 1_000_000],
        "node": ["root", "a", "a", "b"],
        "root": ["root"] * 4,
        "bound_ns": [0, 43, 84, 30],
        "true_offset_ns": pa.array(offsets_ns, pa.int64()),
    }
    database = Database({"clocks": pa.table(table)})
    section = clocks.view(Scene(database=database, topology=None, span_ns=2_000_000))
    (chart,) = (part for part in section.parts if isinstance(part, Chart))
    tones = {part.tone for part in section.parts if isinstance(part, Line)}
    return {trace["name"]: trace["y"] for trace in chart.figure["data"]}, tones


def test_the_plot_has_the_worst_of_each_moment_and_warns_of_a_broken_bound():
    traces, tones = shown([0, -7, 20, -31])
    assert traces["greatest bound"] == [43, 84]
    assert traces["greatest true offset"] == [7, 31]
    assert "warning" in tones
    assert shown([0, -7, 20, -30])[1] == {"plain", "good"}


def test_a_real_target_claims_nothing_of_the_true_offset():
    traces, tones = shown([None] * 4)
    assert (traces.keys(), tones) == ({"greatest bound", "median bound"}, {"plain"})


def test_the_fabric_and_its_failures_are_the_papers():
    fabric = paper_fabric()
    assert (len(fabric["switches"]), len(fabric["hosts"])) == (276, 22 * 24)
    plan = plan_clocks(load_topology(fabric, Path(), Place.of(""), [])[0], root=ROOT)
    assert max(node.depth for node in plan.nodes.values()) == 5
    assert max(node.backup_depth or 0 for node in plan.nodes.values()) == 6
    kinds = [failure.kind for failure in random_failures(fabric, seed=1)]
    assert Counter(kinds) == {"link": 24, "switch": 23, "domain": 2, "root": 1}
    assert kinds[39] == "root"


def test_the_roots_children_allow_for_no_recovery():
    """Section 3.6.1.2: about 400 us under PTP, and 6 ns with DTP's interval."""
    assert PTP.bound_ns(1, PTP.interval_ns) == pytest.approx(400_005)
    assert PTP_DTP.bound_ns(1, PTP_DTP.interval_ns) == pytest.approx(6)

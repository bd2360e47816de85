"""Papers' experiments. Each module here is a system that `p4fabric reproduce` takes by name.

A module has `PAPER`, a citation, and `STUDIES`, a sequence of `Study`.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from p4fabric_lab.reproductions._simulate import ScenarioKeys as ScenarioKeys
from p4fabric_lab.reproductions._simulate import Simulate as Simulate
from p4fabric_lab.results.parts import Part


@dataclass(frozen=True)
class Claim:
    """`metric` names its unit. `paper` is words where the paper gives no number, and `ours` is
    None where it could not be measured. `criterion` says what `holds` tests.
    """

    metric: str
    paper: float | str
    ours: float | str | None
    holds: bool
    criterion: str


@dataclass(frozen=True)
class Study:
    """One of a paper's figures or tables. `scaled` says how ours differs from the paper's.

    Besides claims, `run` yields plots, tables and remarks. Studies run in threads of one process,
    and leave heavy work to `Simulate`. One whose `target` is in real time runs alone.
    """

    name: str
    title: str
    scaled: str
    run: Callable[[Simulate], Iterable[Claim | Part]]
    target: str = "sim"


def at_most(metric: str, paper: float | str, ours: float | None, limit: float) -> Claim:
    return Claim(metric, paper, ours, ours is not None and bool(ours <= limit), f"<= {limit:g}")


def at_least(metric: str, paper: float | str, ours: float | None, limit: float) -> Claim:
    return Claim(metric, paper, ours, ours is not None and bool(ours >= limit), f">= {limit:g}")


def near(metric: str, paper: float, ours: float | None, tolerance: float) -> Claim:
    holds = ours is not None and bool(abs(ours - paper) <= tolerance * abs(paper))
    return Claim(metric, paper, ours, holds, f"within {tolerance:.0%}")


def nearly_reaches(metric: str, paper: float, ours: float | None) -> Claim:
    """A gain holds from nine tenths of the paper's."""
    return at_least(metric, paper, ours, 0.9 * paper)

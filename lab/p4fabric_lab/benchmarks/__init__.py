"""Timings. Each module here is a benchmark that `p4fabric bench --only` takes by name.

A module has `measure(request: Request) -> Iterable[Benchmark]`, and a docstring whose first line
`--list` shows. It imports what is heavy inside `measure`, and raises `BadInputError` where it needs
what the machine lacks.
"""

import platform
import resource
import sys
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from p4fabric_lab.progress import Phase


@dataclass(frozen=True)
class Request:
    """What the command line gave. A benchmark has a subject of its own where `scenario` is None."""

    scenario: str | None
    overrides: Sequence[str]
    hpcc_simulator: Path | None = None
    htsim: Path | None = None


@dataclass(frozen=True)
class Benchmark:
    """The names of `measures` carry their units."""

    name: str
    subject: str
    measures: dict[str, float]
    phases: list[Phase] = field(default_factory=list)
    machine: str = f"{platform.platform()}, Python {platform.python_version()}"


def peak_memory_bytes(usage: resource.struct_rusage) -> int:
    return usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)

"""Shows a run's phases on stderr, and times them."""

import time
from dataclasses import dataclass
from typing import Self

from rich.console import Console
from rich.progress import BarColumn, Progress, SpinnerColumn, TextColumn, TimeElapsedColumn
from rich.text import Text

from p4fabric.units import format_time
from p4fabric_lab.console import print_line


@dataclass
class Phase:
    name: str
    wall_s: float = 0
    cpu_s: float = 0
    moves_packets: bool = False


class Unwatched:
    """The progress of a run that is one of many."""

    def stage(self, text: str) -> None: ...

    def advance(self, fraction: float, simulated_ns: int) -> None: ...


class Phases:
    """A terminal gets a bar for the present phase, and a log gets a line as each begins."""

    def __init__(self) -> None:
        self.timed: list[Phase] = []
        self._clocks = time.perf_counter(), time.process_time()
        console = Console(stderr=True)
        self._bar = Progress(
            SpinnerColumn(),
            TextColumn("{task.description}", markup=False),
            BarColumn(),
            TextColumn("{task.fields[simulated]}"),
            TimeElapsedColumn(),
            console=console,
            transient=True,
            refresh_per_second=5,
            redirect_stdout=False,
            disable=not console.is_interactive,
        )

    def __enter__(self) -> Self:
        self._bar.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._end_phase()
        self._bar.stop()

    def stage(self, text: str) -> None:
        self._end_phase()
        self.timed.append(Phase(text))
        self._bar.add_task(text, total=None, simulated="")
        if self._bar.disable:
            print_line(f"{text}...", stderr=True)

    def advance(self, fraction: float, simulated_ns: int) -> None:
        self.timed[-1].moves_packets = True
        [task] = self._bar.task_ids
        self._bar.update(task, total=1, completed=fraction, simulated=format_time(simulated_ns))

    def _end_phase(self) -> None:
        wall_s, cpu_s = self._clocks
        self._clocks = time.perf_counter(), time.process_time()
        for task in self._bar.task_ids:
            self._bar.remove_task(task)
            phase = self.timed[-1]
            phase.wall_s, phase.cpu_s = self._clocks[0] - wall_s, self._clocks[1] - cpu_s
            if not self._bar.disable:
                self._bar.console.print(Text(f"{phase.name}: {phase.wall_s:.1f} s", "dim"))

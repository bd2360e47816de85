"""How far the studies have come, on stderr."""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Self

from rich.console import Console
from rich.live import Live
from rich.text import Text

from p4fabric_lab.console import print_line
from p4fabric_lab.results.parts import counted
from p4fabric_lab.studies.attempt import Attempt
from p4fabric_lab.studies.summary import tally


class StudyProgress:
    """A line as each study ends. A terminal also has one that says which are running."""

    def __init__(self, attempts: Sequence[Attempt]) -> None:
        self._attempts, self._ended, self._began_s = attempts, 0, time.perf_counter()
        self._status = Live(
            get_renderable=self._running,
            console=Console(stderr=True),
            transient=True,
            refresh_per_second=1,
            redirect_stdout=False,
        )

    def __enter__(self) -> Self:
        print_line(f"Running {counted(len(self._attempts), 'experiment')}...", "dim", stderr=True)
        self._show()
        return self

    def __exit__(self, *_: object) -> None:
        self._status.stop()

    @property
    def elapsed(self) -> str:
        minutes, seconds = divmod(round(time.perf_counter() - self._began_s), 60)
        return f"{minutes}:{seconds:02}"

    @contextmanager
    def ending(self, attempt: Attempt) -> Iterator[None]:
        """The terminal is the caller's meanwhile."""
        self._status.stop()
        self._ended += 1
        yield
        result = attempt.gap or f"{tally([attempt])} hold"
        line = f"{self._heading()} {attempt.chosen.experiment}: {result}"
        print_line(line, "yellow" if attempt.gap else "dim", stderr=True)
        self._show()

    def _show(self) -> None:
        if self._status.console.is_interactive:
            self._status.start()

    def _heading(self) -> str:
        return f"[{self._ended}/{len(self._attempts)}, {self.elapsed}]"

    def _running(self) -> Text:
        names = [each.chosen.experiment for each in self._attempts if each.status == "running"]
        line = f"{self._heading()} running {', '.join(names)}"
        return Text(line, "cyan", no_wrap=True, overflow="ellipsis")

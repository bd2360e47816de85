"""Shows compilation as a phase of its own, whenever a cache turns out to be cold."""

import logging
from contextlib import ExitStack
from typing import Any, Self

from numba.core import event

from p4fabric_engine.native.objects import logger
from p4fabric_lab.targets import Progress


class _NumbaListener(event.Listener):  # type: ignore[misc]
    def __init__(self, notices: "CompilationNotices") -> None:
        self._notices = notices

    def on_start(self, started: Any) -> None:
        if started.data["module"].startswith("p4fabric."):
            self._notices.interrupt("Compiling the decoders")

    def on_end(self, ended: Any) -> None:
        """Many passes make one compilation, which is over when the run goes on."""


class CompilationNotices(logging.Handler):
    """A `Progress` that passes all on, and resumes a phase that compilation interrupted."""

    def __init__(self, progress: Progress) -> None:
        super().__init__()
        self._progress = progress
        self._phase = self._shown = ""
        self._listening = ExitStack()

    def __enter__(self) -> Self:
        self._listening.enter_context(
            event.install_listener("numba:run_pass", _NumbaListener(self))
        )
        self._listening.callback(logger.setLevel, logger.level)
        self._listening.callback(logger.removeHandler, self)
        logger.setLevel(logging.INFO)
        logger.addHandler(self)
        return self

    def __exit__(self, *_: object) -> None:
        self._listening.close()

    def emit(self, record: logging.LogRecord) -> None:
        self.interrupt(record.getMessage())

    def interrupt(self, activity: str) -> None:
        self._show(activity)

    def stage(self, text: str) -> None:
        self._phase = text
        self._show(text)

    def advance(self, fraction: float, simulated_ns: int) -> None:
        self._show(self._phase)
        self._progress.advance(fraction, simulated_ns)

    def _show(self, text: str) -> None:
        if text != self._shown:
            self._shown = text
            self._progress.stage(text)

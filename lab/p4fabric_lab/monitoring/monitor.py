"""Starts and stops the monitor's parts."""

import asyncio
import logging
from collections.abc import AsyncIterator, Coroutine
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import replace
from typing import Any, Self

from p4fabric.tables import Recorder
from p4fabric_lab.monitoring.plan import MonitorPlan
from p4fabric_lab.monitoring.state import State
from p4fabric_lab.monitoring.status import Daemon
from p4fabric_lab.monitoring.systemd import keep_alive, notify
from p4fabric_lab.monitoring.web.server import serving
from p4fabric_lab.store.recording import Recording

# The next term's routing must not wait for a disk that hangs.
_LAST_COMMIT_S = 10
_LOG = logging.getLogger(__name__)


class Monitor:
    """Entered for the life of the process, as a standby too."""

    def __init__(self, plan: MonitorPlan, daemon: Daemon) -> None:
        self.url = ""
        self._state = State(plan, daemon)
        self._stack = AsyncExitStack()

    async def __aenter__(self) -> Self:
        self.url = await self._stack.enter_async_context(serving(self._state))
        for job in (self._state.alerts.webhook.run(), keep_alive()):
            await self._stack.enter_async_context(_running(job))
        _LOG.info("serving HTTP", extra={"url": self.url, "store": str(self._state.plan.folder)})
        return self

    async def __aexit__(self, *_: object) -> None:
        notify("STOPPING=1")
        await self._stack.aclose()

    @asynccontextmanager
    async def recording(self, recorder: Recorder, origin_unix_ns: int) -> AsyncIterator[None]:
        """One term as the primary. `origin_unix_ns` is the recorder's time 0."""
        state = self._state
        recording = Recording(state.plan.folder, state.plan.retention, recorder, origin_unix_ns)
        state.recording = recording
        writing = _start(recording.run(lambda: state.daemon.topology))
        try:
            async with _running(state.alerts.watch(recording, state.daemon.status)):
                yield
        finally:
            recording.stop()
            await asyncio.wait([writing], timeout=_LAST_COMMIT_S)
            state.recording = None

    def reconfigure(self, plan: MonitorPlan) -> None:
        state, old = self._state, self._state.plan
        kept = replace(
            plan, folder=old.folder, listen=old.listen, certificate_and_key=old.certificate_and_key
        )
        if kept != plan:
            _LOG.warning("storage.path, http.listen and http.certificate change only at a restart")
        state.plan = kept
        if state.recording:
            state.recording.retention = plan.retention


def _start(job: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
    def report(task: asyncio.Task[None]) -> None:
        if not task.cancelled() and (error := task.exception()):
            _LOG.critical("a part of the monitor stopped", exc_info=error)

    task = asyncio.create_task(job)
    task.add_done_callback(report)
    return task


@asynccontextmanager
async def _running(job: Coroutine[Any, Any, None]) -> AsyncIterator[None]:
    task = _start(job)
    try:
        yield
    finally:
        task.cancel()
        await asyncio.wait([task])

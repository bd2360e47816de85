"""A fabric of Linux hosts that runs on a thread of its own, while the caller makes traffic."""

import asyncio
import threading
from collections.abc import Callable, Coroutine, Iterator
from contextlib import AsyncExitStack, contextmanager
from dataclasses import dataclass
from typing import Any, TypeVar

import pyarrow as pa

from p4fabric.controller import Controller
from p4fabric_lab.targets import EmulatorHealth, Progress
from p4fabric_lab.targets.blame import blaming_users_files
from p4fabric_lab.targets.clock import Clock
from p4fabric_lab.targets.compilation import CompilationNotices
from p4fabric_lab.targets.course import capture_links, program_fabric
from p4fabric_lab.targets.emulation.fabrics.base import EmulatedFabric
from p4fabric_lab.targets.emulation.session import explained
from p4fabric_lab.targets.emulation.truth.health import assess, drops_table, mark_doubtful
from p4fabric_lab.targets.faults import Injector

T = TypeVar("T")


@dataclass(frozen=True)
class Background:
    """It has been programmed. `start` it, and at the end `finish` it."""

    fabric: EmulatedFabric
    controller: Controller
    _loop: asyncio.AbstractEventLoop

    def call(self, function: Callable[[], T]) -> T:
        """The only safe way to touch the fabric's network, or the controller."""

        async def job() -> T:
            return function()

        return self._wait_for(job())

    def start(self) -> tuple[Clock, Injector]:
        """This is time 0, for the controller, the scenario's faults and its captures."""
        fabric, experiment = self.fabric, self.fabric.experiment

        def begin() -> tuple[Clock, Injector]:
            with fabric.network.paused(stop_clock=True):
                clock = Clock(fabric.network)
                if experiment.pcap_folder:
                    capture_links(fabric, clock, experiment.pcap_folder)
                self.controller.start()
                return clock, Injector(experiment.faults, fabric, clock)

        return self.call(begin)

    def finish(self) -> None:
        """The controller collects its last epoch, and stops."""
        with blaming_users_files(self.fabric.experiment):
            self._wait_for(self.controller.finish())

    def tables(self) -> dict[str, pa.Table]:
        """The controller's, so far."""
        tables, drops = self.call(self.controller.tables), self.call(self.fabric.emulator_drops)
        return {**tables, "findings": mark_doubtful(tables["findings"], drops_table(drops))}

    def health(self) -> EmulatorHealth:
        return self.call(lambda: assess(self.fabric))

    def _wait_for(self, job: Coroutine[Any, Any, T]) -> T:
        return asyncio.run_coroutine_threadsafe(job, self._loop).result()


@contextmanager
def in_background(fabric: EmulatedFabric, progress: Progress) -> Iterator[Background]:
    with asyncio.Runner(loop_factory=fabric.new_loop) as runner, explained():
        stack, loop = AsyncExitStack(), runner.get_loop()
        try:
            with CompilationNotices(progress) as notices:
                notices.stage("Starting the switches")
                runner.run(stack.enter_async_context(fabric.running()))
                notices.stage("Programming the fabric")
                controller = runner.run(program_fabric(fabric.experiment, fabric, has_cables=True))
            thread = threading.Thread(target=loop.run_forever, daemon=True)
            thread.start()
            try:
                yield Background(fabric, controller, loop)
            finally:
                loop.call_soon_threadsafe(loop.stop)
                thread.join()
        finally:
            runner.run(stack.aclose())

"""An emulation, from inside its namespaces."""

import asyncio
import threading
from collections.abc import Callable, Coroutine, Iterator
from contextlib import AsyncExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar

from p4fabric.connection import RequestRefusedError, SwitchUnreachableError
from p4fabric.controller import Controller
from p4fabric_lab.errors import RunError
from p4fabric_lab.experiment import Experiment
from p4fabric_lab.targets import Outcome, Progress
from p4fabric_lab.targets.compilation import CompilationNotices
from p4fabric_lab.targets.course import conduct, program_fabric
from p4fabric_lab.targets.emulation.bmv2_fabric import Bmv2Fabric
from p4fabric_lab.targets.emulation.fabric import EmulatedFabric
from p4fabric_lab.targets.emulation.health import mark_doubtful
from p4fabric_lab.targets.emulation.live_fabric import LiveFabric
from p4fabric_lab.targets.emulation.witness import EmulatorWitness

T = TypeVar("T")

FABRICS: dict[str, type[LiveFabric | Bmv2Fabric]] = {"live": LiveFabric, "bmv2": Bmv2Fabric}


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except (RequestRefusedError, SwitchUnreachableError) as error:
        raise RunError("; ".join([str(error), *getattr(error, "__notes__", ())])) from None


def run(progress: Progress, target: str, experiment: Experiment) -> Outcome:
    async def emulate() -> Outcome:
        notices.stage("Starting the switches")
        async with fabric.running():
            witness = partial(EmulatorWitness, fabric)
            return await conduct(experiment, fabric, notices, witness, is_emulated=True)

    with CompilationNotices(progress) as notices, _explained():
        notices.stage("Building the network")
        fabric = FABRICS[target](experiment, linux_hosts=False)
        with asyncio.Runner(loop_factory=fabric.new_loop) as runner:
            outcome = runner.run(emulate())
    tables = outcome.tables
    tables["findings"] = mark_doubtful(tables["findings"], tables["emulator_drops"])
    return outcome


@dataclass(frozen=True)
class Background:
    """A programmed fabric, whose loop has a thread of its own."""

    controller: Controller
    loop: asyncio.AbstractEventLoop

    def wait_for(self, job: Coroutine[Any, Any, T]) -> T:
        return asyncio.run_coroutine_threadsafe(job, self.loop).result()

    def call(self, function: Callable[[], T]) -> T:
        """The only safe way to touch the fabric or the controller."""

        async def job() -> T:
            return function()

        return self.wait_for(job())


@contextmanager
def in_background(fabric: EmulatedFabric, progress: Progress) -> Iterator[Background]:
    """The controller has not been started."""
    with asyncio.Runner(loop_factory=fabric.new_loop) as runner, _explained():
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
                yield Background(controller, loop)
            finally:
                loop.call_soon_threadsafe(loop.stop)
                thread.join()
        finally:
            runner.run(stack.aclose())

"""A scenario's run on an emulated fabric, from inside its namespaces."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager

from p4fabric.connection import RequestRefusedError, SwitchUnreachableError
from p4fabric_lab.errors import RunError
from p4fabric_lab.experiment import Experiment
from p4fabric_lab.targets import Outcome, Progress
from p4fabric_lab.targets.compilation import CompilationNotices
from p4fabric_lab.targets.course import conduct
from p4fabric_lab.targets.emulation.fabrics import new_fabric
from p4fabric_lab.targets.emulation.truth.health import mark_doubtful


@contextmanager
def explained() -> Iterator[None]:
    """A switch that refuses or does not answer fails the run, without a traceback."""
    try:
        yield
    except (RequestRefusedError, SwitchUnreachableError) as error:
        raise RunError("; ".join([str(error), *getattr(error, "__notes__", ())])) from None


def run(progress: Progress, target: str, experiment: Experiment) -> Outcome:
    async def emulate() -> Outcome:
        notices.stage("Starting the switches")
        async with fabric.running():
            return await conduct(experiment, fabric, notices, fabric.call_witness, is_emulated=True)

    with CompilationNotices(progress) as notices, explained():
        notices.stage("Building the network")
        fabric = new_fabric(target, experiment, linux_hosts=False)
        with asyncio.Runner(loop_factory=fabric.new_loop) as runner:
            outcome = runner.run(emulate())
    tables = outcome.tables
    tables["findings"] = mark_doubtful(tables["findings"], tables["emulator_drops"])
    return outcome

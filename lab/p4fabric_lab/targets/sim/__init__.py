"""The `sim` target: the embedded engine and the controller, together in virtual time."""

import asyncio
from functools import partial

from p4fabric_engine.network.virtual_time import VirtualTimeLoop
from p4fabric_lab.errors import RunError
from p4fabric_lab.experiment import Experiment
from p4fabric_lab.targets import Outcome, Progress
from p4fabric_lab.targets.compilation import CompilationNotices
from p4fabric_lab.targets.course import conduct
from p4fabric_lab.targets.sim.fabric import SimulatedFabric
from p4fabric_lab.targets.sim.witness import SimulatorWitness


def run(experiment: Experiment, progress: Progress) -> Outcome:
    with CompilationNotices(progress) as notices:
        notices.stage("Building the network")
        fabric = SimulatedFabric(experiment)
        witness = partial(SimulatorWitness, experiment, fabric)
        with asyncio.Runner(loop_factory=lambda: VirtualTimeLoop(fabric.network)) as runner:
            try:
                return runner.run(conduct(experiment, fabric, notices, witness, is_emulated=False))
            except OverflowError as error:
                raise RunError(f"{error}; give the scenario a duration") from None

"""What `live` and `bmv2` share: Mininet, real time, and P4Runtime over gRPC.

An emulation runs in a child process with namespaces of its own (`isolation`). There the engine's
clock and the controller's event loop both run `slowdown` times slower than the real clock, so all
settings and tables are in the scenario's time. Names with `real` in them are not.
"""

from typing import TYPE_CHECKING

from p4fabric_lab.targets import Outcome, Progress
from p4fabric_lab.targets.emulation.isolation import call_isolated

if TYPE_CHECKING:
    from p4fabric_lab.experiment import Experiment


def run_emulated(target: str, experiment: "Experiment", progress: Progress) -> Outcome:
    progress.stage("Starting Mininet")
    outcome: Outcome = call_isolated(f"{__name__}.session:run", progress, target, experiment)
    return outcome

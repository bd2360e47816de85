"""One study's run, which keeps what it has measured however it ends."""

import math
from concurrent.futures import CancelledError
from dataclasses import dataclass, field, replace
from typing import Literal

from p4fabric_lab.errors import BadInputError, RunError
from p4fabric_lab.reproductions import Claim, Simulate
from p4fabric_lab.results.parts import Part
from p4fabric_lab.studies.choice import Chosen
from p4fabric_lab.targets.emulation.requirements import SHELL_PACKAGES, missing_packages, obstacle


@dataclass
class Attempt:
    chosen: Chosen
    status: Literal["waiting", "running", "done", "skipped", "failed"] = "waiting"
    cause: str = ""
    claims: list[Claim] = field(default_factory=list)
    parts: list[Part] = field(default_factory=list)

    @property
    def is_in_real_time(self) -> bool:
        return self.chosen.study.target != "sim"

    @property
    def gap(self) -> str | None:
        """Why some or all of it is missing."""
        if self.status in ("waiting", "running"):
            return "not finished: the command was stopped, or is still running"
        return None if self.status == "done" else f"{self.status}: {self.cause}"

    def run(self, simulate: Simulate) -> None:
        target = self.chosen.study.target
        if self.is_in_real_time and (lack := obstacle(target) or missing_packages(SHELL_PACKAGES)):
            self.status, self.cause = "skipped", f"the {target} target {lack}"
            return
        self.status = "running"
        try:
            for found in self.chosen.study.run(simulate):
                if isinstance(found, Claim):
                    self.claims.append(_plain(found))
                else:
                    self.parts.append(found)
        except CancelledError:
            pass  # the command is ending, which is no failure of the study's
        # Whatever ends one study must not end the others.
        except Exception as error:
            self.cause = str(error) if isinstance(error, RunError | BadInputError) else repr(error)
            self.status = "failed"
        else:
            self.status = "done"

    def snapshot(self) -> "Attempt":
        """One that the study's thread no longer changes."""
        return replace(self, claims=[*self.claims], parts=[*self.parts])


def _plain(claim: Claim) -> Claim:
    """With values that JSON has, which NumPy's and NaN are not."""
    ours = claim.ours
    if ours is not None and not isinstance(ours, str | int):
        ours = float(f"{ours:.6g}") if math.isfinite(ours) else None
    return replace(claim, ours=ours, holds=bool(claim.holds))

"""Runs on `live` and `bmv2`. Each has namespaces of its own, so any number can go at once."""

import inspect
import subprocess
from contextlib import contextmanager
from pathlib import Path

import pytest

from p4fabric_lab.inputs.scenario import scenario_from
from p4fabric_lab.progress import Unwatched
from p4fabric_lab.targets import check_target, load_target
from p4fabric_lab.targets.emulation.isolation import call_isolated
from p4fabric_lab.targets.emulation.requirements import SHELL_PACKAGES, missing_packages, obstacle
from support.command import P4FABRIC, started
from support.waiting import PATIENCE_S

TWO_HOSTS = {"star": {"hosts": 2, "rate": "10Mbps", "delay": "5ms"}}


def needing(target):
    reason = obstacle(target) or missing_packages(SHELL_PACKAGES)
    return pytest.mark.skipif(bool(reason), reason=f"the {target} target {reason}")


LIVE, BMV2 = (pytest.param(target, marks=needing(target)) for target in ("live", "bmv2"))
on_both_targets = pytest.mark.parametrize("target", [LIVE, BMV2])


def run_on(target, scenario):
    """Its `Outcome`."""
    check_target(target, scenario)
    return load_target(target).run(scenario.experiment, Unwatched())


def emulate(target, **keys):
    return run_on(target, scenario_from(keys, "test"))


def isolated(function, *arguments):
    """Calls a test's function in namespaces of its own. It is given a `Progress` first."""
    tests = Path(__file__).parents[1]
    module = ".".join(Path(inspect.getfile(function)).relative_to(tests).with_suffix("").parts)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PYTHONPATH", str(tests), prepend=":")
        return call_isolated(f"{module}:{function.__name__}", Unwatched(), *arguments)


def conversing(*arguments):
    """A `p4fabric` that reads our lines, and whose messages come with its output."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    return started(P4FABRIC, *arguments, **pipes)


class Prompt:
    def __init__(self, process):
        self.process = process

    def say(self, script):
        """All that was printed, up to the end of these commands."""
        print(f"{script}\npy 'over' + ' to you'", file=self.process.stdin, flush=True)
        said = ""
        while "over to you" not in (line := self.process.stdout.readline()):
            assert line, said
            said += line
        return said


@contextmanager
def shell(path, target):
    with conversing("shell", path, "--target", target) as process:
        yield Prompt(process)
        said = process.communicate("exit\n", PATIENCE_S)[0]
        assert process.returncode == 0, said

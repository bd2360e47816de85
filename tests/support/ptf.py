"""Runs PTF from pytest."""

import os
import subprocess
from pathlib import Path

import pytest

from p4fabric_lab.testing import testbed

TESTS = Path(__file__).parents[1]


def require(*switches):
    for switch in switches:
        if reason := testbed.obstacle(switch):
            pytest.skip(reason)


def run_ptf(switch, folder, *arguments):
    command = testbed.command(switch, TESTS / folder, *arguments)
    # Each test loads the program again, and BMv2 would take fresh memory for it in each thread.
    environment = os.environ | {"MALLOC_ARENA_MAX": "1"}
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    return subprocess.run(command, env=environment, text=True, **pipes)

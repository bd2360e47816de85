"""Runs PTF from pytest."""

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
    return subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)

"""`p4fabric ptf`."""

import subprocess
from collections.abc import Sequence
from pathlib import Path

from p4fabric_lab.errors import RunError
from p4fabric_lab.testing import testbed


def run_ptf(switch: str, test_dir: Path, ptf_arguments: Sequence[str]) -> int:
    """PTF's exit status."""
    if reason := testbed.obstacle(switch):
        raise RunError(reason)
    return subprocess.run(testbed.command(switch, test_dir, *ptf_arguments), check=False).returncode

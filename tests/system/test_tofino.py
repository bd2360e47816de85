"""The shared controls compile for Tofino, fit, and assemble. That is not to say that they ran."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

P4SRC = Path(__file__).parents[2] / "p4src"
CHIPS = {1: ("tofino", "tna"), 2: ("tofino2", "t2na")}

pytestmark = pytest.mark.skipif(
    not (shutil.which("p4c-barefoot") and shutil.which("bfas")),
    reason="p4c's Tofino back end (p4c-barefoot and bfas) is not on PATH",
)
slow = pytest.mark.skipif(
    not os.environ.get("P4FABRIC_ALL_PROFILES"),
    reason="takes minutes to compile; set P4FABRIC_ALL_PROFILES=1",
)


@pytest.mark.parametrize(
    ("generation", "feature"),
    [
        (1, "HPCC"),
        pytest.param(2, "FLOW_RADAR", marks=slow),
        pytest.param(2, "LOSS_RADAR", marks=slow),
    ],
)
def test_routing_and_a_feature_fit_the_chip(generation, feature, tmp_path):
    target, architecture = CHIPS[generation]
    chip = ["--target", target, "--arch", architecture, f"-D__TARGET_TOFINO__={generation}"]
    profile = [f"-DWITH_{feature}", "-I", P4SRC / "tna", P4SRC / "tna" / "main.p4"]
    for command in (
        ["p4c-barefoot", "--no-clot", *chip, *profile, "-o", "out"],
        ["bfas", "--no-warn", "-o", "out", "out/pipe/main.bfa"],  # fails past the last stage
    ):
        result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
        assert result.returncode == 0, result.stderr
    assert (tmp_path / "out" / f"{target}.bin").stat().st_size > 0

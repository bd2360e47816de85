"""The shared controls compile for Tofino, fit, and assemble. That is not to say that they ran."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

P4SRC = Path(__file__).parents[2] / "p4src"
CHIPS = {1: ("tofino", "tna"), 2: ("tofino2", "t2na")}
# From a small heap, the compiler spends most of its time collecting garbage.
ENVIRONMENT = os.environ | {"GC_INITIAL_HEAP_SIZE": "2G"}

pytestmark = pytest.mark.skipif(
    not (shutil.which("p4c-barefoot") and shutil.which("bfas")),
    reason="p4c's Tofino back end (p4c-barefoot and bfas) is not on PATH",
)
slow = pytest.mark.skipif(
    not os.environ.get("P4FABRIC_ALL_PROFILES"), reason="slow to compile; run `make tofino`"
)


@pytest.mark.parametrize(
    ("feature", "generation", "stage_budget"),
    [
        ("HPCC", 1, 8),
        pytest.param("FLOW_RADAR", 1, 12, marks=slow),
        pytest.param("LOSS_RADAR", 1, 12, marks=slow),
        pytest.param("INT", 2, 16, marks=slow),
    ],
)
def test_routing_and_a_feature_fit_their_stages(feature, generation, stage_budget, tmp_path):
    def run(*command):
        result = subprocess.run(
            command, cwd=tmp_path, env=ENVIRONMENT, capture_output=True, text=True, check=False
        )
        assert result.returncode == 0, result.stderr

    target, architecture = CHIPS[generation]
    chip = ["--target", target, "--arch", architecture, f"-D__TARGET_TOFINO__={generation}"]
    profile = [f"-DWITH_{feature}", "-I", P4SRC / "tna", P4SRC / "tna" / "main.p4"]
    run("p4c-barefoot", *chip, *profile, "-o", "out")

    # The compiler succeeds even when it has used more stages than the chip has.
    assembly = tmp_path / "out" / "pipe" / "main.bfa"
    last_stage = max(map(int, re.findall(r"^stage (\d+) ", assembly.read_text(), re.MULTILINE)))
    assert last_stage + 1 <= stage_budget

    run("bfas", "--no-warn", "-o", "out", assembly)
    assert (tmp_path / "out" / f"{target}.bin").stat().st_size > 0

"""The distribution, away from the checkout."""

import json
import os
import subprocess
import sys
import zipfile
from pathlib import Path

CHECKOUT = Path(__file__).parents[2]
RUN_DEMO = """
import sys, p4fabric, p4fabric_engine, p4fabric_lab.cli
for package in (p4fabric, p4fabric_engine, p4fabric_lab):
    assert package.__file__.startswith(sys.argv[1])
sys.argv[1:] = ["run", "demo", "--out", "result"]
p4fabric_lab.cli.main()
"""


def test_a_wheel_holds_all_that_the_demo_needs(tmp_path):
    build = [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path]
    subprocess.run(build, cwd=CHECKOUT, check=True, capture_output=True)
    [wheel], site = tmp_path.glob("*.whl"), tmp_path / "site"
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(site)
    run = subprocess.run(
        [sys.executable, "-c", RUN_DEMO, site],
        cwd=tmp_path,
        env={**os.environ, "PYTHONPATH": str(site), "P4FABRIC_CACHE": str(tmp_path / "cache")},
        capture_output=True,
        text=True,
        check=False,
    )
    assert run.returncode == 0, run.stderr
    assert "Compiling the engine" in run.stderr
    score = json.loads((tmp_path / "result" / "summary.json").read_text())["score"]
    assert score["matched"] == score["true_losses"] > 0
    assert score["spurious"] == 0

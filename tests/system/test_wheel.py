"""The distribution, away from the checkout."""

import json
import os
import sys
import zipfile
from pathlib import Path

from support.command import output_of

CHECKOUT = Path(__file__).parents[2]
RUN_DEMO = """
import sys, p4fabric, p4fabric_engine, p4fabric_lab.cli
for package in (p4fabric, p4fabric_engine, p4fabric_lab):
    assert package.__file__.startswith(sys.argv[1])
sys.argv[1:] = ["run", "demo", "--out", "result"]
p4fabric_lab.cli.main()
"""


def test_a_wheel_holds_all_that_the_demo_needs(tmp_path):
    """Compiled code is found by a hash of its sources, so the cache can hide no missing one."""
    output_of(sys.executable, "-m", "hatchling", "build", "-twheel", "-d", tmp_path, cwd=CHECKOUT)
    [wheel], site = tmp_path.glob("*.whl"), tmp_path / "site"
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(site)
    environment = os.environ | {"PYTHONPATH": str(site)}
    output_of(sys.executable, "-c", RUN_DEMO, site, cwd=tmp_path, env=environment)
    score = json.loads((tmp_path / "result" / "summary.json").read_text())["score"]
    assert score["matched"] == score["true_losses"] > 0
    assert score["spurious"] == 0

import json
from pathlib import Path

import pytest
from typer.testing import CliRunner

from p4fabric_lab.cli import app
from p4fabric_lab.errors import BadInputError

TOPOLOGIES = Path(__file__).parents[2] / "topologies"
FAT_TREE = str(TOPOLOGIES / "graphs/fat-tree-k4.yaml")


def plan(*arguments):
    return CliRunner().invoke(app, ["plan", *map(str, arguments)], catch_exceptions=False).stdout


def test_json_has_every_switch_and_host():
    found = json.loads(plan(FAT_TREE, "--format", "json", "--root", "core1"))
    nodes = found["nodes"]
    assert len(nodes) == 20 + 16
    assert nodes["core1"] == dict(parent=None, backup_parent=None, depth=0, backup_depth=None)  # noqa: C408
    assert nodes[found["backup_root"]]["parent"] == found["root"] == "core1"
    assert (nodes["h16"]["parent"], nodes["h16"]["backup_parent"]) == ("edge8", None)
    assert set(found["unprotected"]) == {f"h{n}" for n in range(1, 17)}


def test_a_scenarios_plan_is_drawn_in_text_and_in_a_page(tmp_path):
    text = plan(TOPOLOGIES / "link-failure.yaml", "--root", "spine1", "--out", tmp_path / "p.html")
    assert text.splitlines()[2].split()[:2] == ["spine1", "0"]
    assert "|- leaf1 " in text
    assert "Backup graph" in (tmp_path / "p.html").read_text()


def test_a_jupiter_has_the_devices_that_its_blocks_add_up_to(tmp_path):
    (tmp_path / "j.yaml").write_text("jupiter: {radix: 8, blocks: 3, rate: 1Gbps, delay: 1us}")
    nodes = json.loads(plan(tmp_path / "j.yaml", "--format", "json"))["nodes"]
    assert len(nodes) == 3 * (32 + 4 * 8 + 32 * 4) + 6 * 12


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [((FAT_TREE, "--root", "h1"), "unknown switch 'h1'"), (("none.yaml",), "cannot read")],
)
def test_bad_input_is_refused(arguments, cause):
    with pytest.raises(BadInputError, match=cause):
        plan(*arguments)


def test_the_hpcc_simulators_config_is_a_scenario_here_too(tmp_path):
    (tmp_path / "t.txt").write_text("3 1 2\n0\n0 1 1Gbps 1us 0\n0 2 1Gbps 1us 0\n")
    (tmp_path / "f.txt").write_text("1\n1 2 3 100 1000 2\n")
    (tmp_path / "c.txt").write_text("TOPOLOGY_FILE t.txt\nFLOW_FILE f.txt\nCC_MODE 3\n")
    assert json.loads(plan(tmp_path / "c.txt", "--format", "json"))["root"] == "s0"

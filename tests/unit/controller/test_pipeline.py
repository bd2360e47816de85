"""The committed build is that of the sources, and Python's constants are the program's."""

import json
import re
import shutil
from pathlib import Path

import pytest

from p4fabric.apps.drops import DropReason
from p4fabric.apps.liveness import MISSES_ALLOWED
from p4fabric.build import source_hash
from p4fabric.commands import Op, Target
from p4fabric.flows import flowset
from p4fabric.loss import plan
from p4fabric.pipeline import Pipeline, fabric_pipeline
from p4fabric.pipelines import V1MODEL
from p4fabric.topology import CPU_PORT

P4SRC = Path(__file__).parents[3] / "p4src"
SOURCE = "\n".join(p.read_text() for p in P4SRC.rglob("*.p4") if p.parent.name != "tna")


def test_the_committed_build_is_not_stale():
    built_from = json.loads((V1MODEL / "build.json").read_text())["source_sha256"]
    assert built_from == source_hash(P4SRC), "p4src has changed: run `make p4`"


def test_the_binary_p4info_is_the_text():
    from_text = Pipeline(V1MODEL / "p4info.txtpb", V1MODEL / "fabric.json")
    assert fabric_pipeline().config == from_text.config, "run `make p4`"


def test_an_edit_to_an_included_file_changes_the_hash(tmp_path):
    copy = shutil.copytree(P4SRC, tmp_path / "p4src")
    assert source_hash(copy) == source_hash(P4SRC)
    (copy / "lib" / "types.p4").write_text("")
    assert source_hash(copy) != source_hash(P4SRC)


def test_the_build_holds_nothing_of_the_machine_that_made_it():
    program = (V1MODEL / "fabric.json").read_text()
    assert "source_info" not in program
    assert not re.search(r'"/\w', program)


@pytest.mark.parametrize("enum", [Op, Target, DropReason])
def test_enums_have_the_programs_values(enum):
    body = re.search(rf"enum bit<8> {enum.__name__} {{(.*?)}}", SOURCE, re.DOTALL)[1]
    in_p4 = {name: int(value) for name, value in re.findall(r"(\w+) = (\d+)", body)}
    in_python = {member.name: member.value for member in enum}
    assert in_python.items() <= in_p4.items()
    if enum is DropReason:
        assert in_p4.keys() - in_python.keys() == {"NONE"}


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("CPU_PORT", CPU_PORT),
        ("MISSES_ALLOWED", MISSES_ALLOWED),
        ("FLOW_ROW_CELLS", 2 * flowset.MAX_CELLS),
        ("LOSS_ROW_CELLS", plan.ROW_CELLS),
    ],
)
def test_constants_have_the_programs_values(name, value):
    assert int(re.search(rf"const \S+ {name} = (\d+);", SOURCE)[1]) == value

"""A user's own P4 and controller app, starting from the worked example."""

import shutil
from collections import Counter
from pathlib import Path
from unittest.mock import Mock

import pytest

from p4fabric.build import compile_v1model
from p4fabric.pipelines import V1MODEL
from p4fabric_lab.errors import BadInputError, RunError
from p4fabric_lab.inputs.scenario import load_scenario
from p4fabric_lab.targets import load_target

EXAMPLE = Path(__file__).parents[2] / "examples" / "spray"
APP = """\
import pyarrow as pa
from p4fabric.app import App
from p4fabric.entries import entry

class Mine(App):
    tables = {{{table!r}: pa.schema({{"switches": pa.int64()}})}}

    async def install(self, fabric):
        {install}

    async def collect(self, fabric):
        fabric.recorder.add({table!r}, switches=len(fabric.switches))
"""


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(EXAMPLE, tmp_path / "spray")


def run(folder, *overrides):
    experiment = load_scenario(str(folder / "scenario.yaml"), overrides).experiment
    return load_target("sim").run(experiment, Mock()).tables


def write_app(folder, table="mine", install="pass"):
    (folder / "mine.py").write_text(APP.format(table=table, install=install))


def test_the_example_sprays_one_flow_evenly_and_its_own_table_agrees_with_the_truth(folder):
    tables = run(folder)
    sent = Counter({(r["node"], r["peer"]): r["packets"] for r in tables["sent"].to_pylist()})
    [flow] = tables["flows"].to_pylist()
    shares = [sent["leaf1", f"spine{number}"] for number in (1, 2, 3, 4)]
    assert shares == pytest.approx([flow["sent_packets"] / 4] * 4, rel=0.2)
    assert sent["leaf1", "spine1"] - sent["spine1", "leaf2"] == tables["true_losses"].num_rows > 0
    assert sent["leaf2", "h2"] == flow["delivered_packets"]


@pytest.mark.skipif(not shutil.which("p4c-bm2-ss"), reason="needs p4c-bm2-ss on PATH")
def test_the_example_s_committed_p4info_is_what_p4c_makes_of_it():
    compiled = compile_v1model(EXAMPLE, "spray.p4")
    assert compiled.p4info == (EXAMPLE / "spray.p4info.txtpb").read_text()


@pytest.mark.parametrize("program", ["null", str(V1MODEL / "fabric.json")])
def test_an_app_runs_beside_the_fabric_s_own_on_any_program_made_from_the_fabric(folder, program):
    write_app(folder)
    tables = run(
        folder,
        f"program={program}",
        "apps=[mine.py]",
        "features={loss_radar: {}}",
        "faults.0.random_drop.link=[leaf1, spine2]",
    )
    assert tables["mine"].to_pylist() == [{"switches": 6}]
    assert tables["flows"]["delivered_packets"][0].as_py() > 0
    assert tables["losses"].num_rows == tables["true_losses"].num_rows


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("program=spray.p4", "python -m p4fabric.build"),
        ("program=absent.json", "cannot read"),
        ("program=spray.py", r"spray.py:1: this is not JSON"),
        ("program={config: spray.json, p4info: spray.py}", "not a P4Info"),
        ("features={flow_radar: {}}", "features.flow_radar: .* which `program` lacks"),
        ("faults=[blackhole: {switch: leaf1, dst: h2}]", "which `program` lacks"),
        ("apps=[spray.p4]", r"spray.p4:1: SyntaxError"),
        (
            f"program={{config: spray.json, p4info: {V1MODEL / 'p4info.txtpb'}}}",
            "spray.json: leaf1",
        ),
    ],
)
def test_what_cannot_work_is_refused_with_its_cause(folder, override, message):
    with pytest.raises(BadInputError, match=message):
        run(folder, override)


@pytest.mark.parametrize("table", ["flows", "../up"])
def test_an_app_s_table_cannot_replace_ours_or_leave_the_result(folder, table):
    write_app(folder, table)
    with pytest.raises(BadInputError, match="a table cannot be called"):
        run(folder, "apps=[mine.py]")


def test_a_failing_app_is_blamed_on_its_line_with_the_names_that_would_do(folder):
    wrong = 'await fabric.switches["leaf1"].install("me", [entry("routes", {"dest": 1})])'
    write_app(folder, install=wrong)
    with pytest.raises(RunError, match=r"mine.py:9: .*'dest' is not among .*: dst, dice"):
        run(folder, "apps=[mine.py]")


def test_packets_that_a_program_without_a_ttl_sends_in_circles_are_lost_to_a_loop(folder):
    app = folder / "spray.py"
    to_a_spine = '"forward", port=topology.ports[last.node][2].number'
    app.write_text(app.read_text().replace('"deliver", port=last.number, mac=host.mac', to_a_spine))
    tables = run(folder, "faults=null", "duration=10ms")
    [flow] = tables["flows"].to_pylist()
    assert tables["true_losses"]["cause"].to_pylist() == ["loop"] * flow["sent_packets"] != []
    assert sum(tables["sent"]["packets"].to_pylist()) == 255 * flow["sent_packets"]

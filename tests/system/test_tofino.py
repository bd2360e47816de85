"""The shared controls compile for Tofino, fit, and assemble. That is not to say that they ran."""

import json
import shutil
import subprocess
import sys

import pytest

from p4fabric.pipeline import Pipeline
from p4fabric.tofino.bundle import DEVICE_CONFIGS, Manifest
from p4fabric_lab.errors import BadInputError
from p4fabric_lab.tofino.bundling import make_bundle
from p4fabric_lab.tofino.compiler import has_compiler
from p4fabric_lab.tofino.profiles import P4SRC, Profile, load_profile, ready_profiles
from p4fabric_lab.tofino.reports import (
    TABLE,
    Report,
    breach,
    is_stale,
    source_hash,
    stored_report,
    table,
)


@pytest.mark.parametrize("name", ready_profiles())
def test_the_compiler_has_judged_each_profile_as_it_is_now(name):
    assert not is_stale(name), "its P4 has changed: run `make tofino`"
    assert breach(load_profile(name), stored_report(name)) is None


def test_the_docs_give_what_the_compiler_reported():
    assert TABLE.read_text() == table()


def test_a_profile_goes_stale_only_with_code_that_it_compiles(tmp_path):
    shell = shutil.copytree(P4SRC, tmp_path / "p4src") / "tna"
    profile = load_profile("hpcc")

    def hash_after_adding(file, text):
        with (shell.parent / file).open("a") as source:
            source.write(text)
        return source_hash(profile, shell)

    before = source_hash(profile)
    assert hash_after_adding("flow_radar.p4", "const bit<8> A = 1;\n") == before
    assert hash_after_adding("hpcc.p4", "#ifdef WITH_INT\nbit<8> b;\n#endif\n// Why.\n") == before
    assert hash_after_adding("hpcc.p4", "const bit<8> C = 1;\n") != before


@pytest.mark.parametrize(
    ("budget", "outcome", "words"),
    [
        (8, {"stages": 9}, "takes 9 stages, and its budget is 8"),
        (8, {"refusal": "PHV allocation was not successful"}, "does not fit: PHV allocation"),
        (None, {"stages": 9}, "give it `stages: 9`"),
    ],
)
def test_a_profile_that_breaks_its_promise_fails(budget, outcome, words):
    profile = Profile(tofino=1, features=(), stages=budget)
    assert words in breach(profile, Report("", "", **outcome))


def bundle(*arguments):
    command = [sys.executable, "-c", "from p4fabric_lab.cli import main; main()", "bundle"]
    return subprocess.run([*command, *arguments], capture_output=True, text=True, check=False)


@pytest.mark.skipif(not has_compiler(), reason="p4c-barefoot and bfas are not on PATH")
def test_a_bundle_holds_a_program_that_has_every_table_of_its_p4info(tmp_path):
    (tmp_path / "mine.yaml").write_text("{tofino: 1, features: [hpcc]}")
    result = bundle(tmp_path / "mine.yaml", "--pipes", "4", "--out", tmp_path / "out")
    assert result.returncode == 0, result.stderr
    files = {path.name: path.read_bytes() for path in (tmp_path / "out").iterdir()}
    assert Manifest.model_validate_json(files["bundle.json"]).cpu_port == 320
    assert len(files["tofino.bin"]) > 10**6
    assert all(files["tofino.bin"] in files[name] for name in DEVICE_CONFIGS.values())

    # bf_switchd looks each up by its name, and the driver finds registers likewise.
    info = Pipeline(tmp_path / "out/p4info.txtpb", tmp_path / "out/stratum.pb").config.p4info
    in_context = {each["name"] for each in json.loads(files["context.json"])["tables"]}
    assert {each.preamble.name for each in (*info.tables, *info.counters)} <= in_context
    in_bf_runtime = {each["name"] for each in json.loads(files["bf-rt.json"])["tables"]}
    assert {f"pipe.{each.preamble.name}" for each in info.registers} <= in_bf_runtime


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("{tofino: 1, features: [flowradar]}", "features.0: unknown feature; did you mean"),
        ("{tofino: 3, features: []}", "tofino: expected 1 or 2"),
        ("{tofino: 1, features: [], defines: {CELLS: 4}}", "defines.CELLS: unknown size"),
        ("{tofino: 1, features: [], stages: 13}", "Tofino 1 has only 12 stages"),
    ],
)
def test_a_bad_profile_is_refused_by_place_and_cause(text, words, tmp_path):
    (tmp_path / "mine.yaml").write_text(text)
    with pytest.raises(BadInputError, match=f"mine.yaml:1: .*{words}"):
        load_profile(str(tmp_path / "mine.yaml"))


@pytest.mark.parametrize("name", ["context.json", "bundle.json"])
def test_a_bundle_replaces_nothing_but_a_former_one(tmp_path, name):
    (tmp_path / name).write_text("{}")
    with pytest.raises(BadInputError, match="not a former bundle"):
        make_bundle("hpcc", 2, tmp_path)
    assert (tmp_path / name).read_text() == "{}"

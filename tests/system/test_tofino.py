"""The shared controls compile for Tofino, fit, and assemble. That is not to say that they ran."""

import shutil

import pytest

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

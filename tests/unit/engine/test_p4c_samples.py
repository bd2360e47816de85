"""p4c's own packet tests. P4C_SAMPLES names a folder of them, such as testdata/p4_16_samples."""

import json
import os
import re
import shutil
from pathlib import Path

import pytest

from p4fabric.build import compile_v1model
from support.programs import config_of
from support.stf import run_stf

EXCEPTIONS = {"extern-funcs-bmv2": "it calls an extern that only a module loaded into BMv2 has"}


def v1model_samples():
    folder = os.environ.get("P4C_SAMPLES")
    if not folder or not shutil.which("p4c-bm2-ss"):
        reason = "needs p4c-bm2-ss on PATH, and P4C_SAMPLES naming a folder of .p4 and .stf files"
        return [pytest.param(None, marks=pytest.mark.skip(reason=reason))]
    programs = [script.with_suffix(".p4") for script in sorted(Path(folder).glob("*.stf"))]
    return [
        pytest.param(program, id=program.stem)
        for program in programs
        if program.exists()
        and re.search(r'#include\s*[<"](v1model|arith.*skeleton)\.p4', program.read_text())
    ]


@pytest.mark.parametrize("program", v1model_samples())
def test_the_engine_sends_what_p4c_s_sample_expects(program):
    if program.stem in EXCEPTIONS:
        pytest.skip(EXCEPTIONS[program.stem])
    config = json.dumps(compile_v1model(program.parent, program.name).program).encode()
    run_stf(config, program.with_suffix(".stf").read_text())


@pytest.mark.parametrize("expectation", ["expect 2 ab*e", "expect 2 ab $", "expect 3 abcd", ""])
def test_the_runner_notices_a_wrong_packet_or_port(expectation):
    run_stf(config_of("tap"), "packet 0 ab cd\nexpect 2 ab*d $")
    with pytest.raises(AssertionError):
        run_stf(config_of("tap"), f"packet 0 ab cd\n{expectation}")

"""Runs p4c's Tofino back end and its assembler, and reads what they report."""

import json
import math
import os
import re
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from p4fabric.tofino.bundle import PIPELINE_NAME, Program
from p4fabric.tofino.chips import CHIPS
from p4fabric_lab.errors import RunError
from p4fabric_lab.tofino.profiles import SHELL, Profile

_COMPILER, _ASSEMBLER = "p4c-barefoot", "bfas"
# From a small heap, the compiler spends most of its time collecting garbage.
_HEAP = {"GC_INITIAL_HEAP_SIZE": "2G"}
_ERROR = re.compile(r"(?:error|Compiler Bug)\W*: (.+)")
_REASON_CHARACTERS = 200


class DoesNotFitError(RunError):
    """The compiler's or the assembler's reason."""


@dataclass(frozen=True)
class Compiled:
    program: Program
    stages: int
    resources: dict[str, tuple[int, int]]  # used, and how many the chip has
    crcs: list[dict[str, Any]]  # the parameters of each that is in use


def has_compiler() -> bool:
    return all(map(shutil.which, (_COMPILER, _ASSEMBLER)))


def compiler_version() -> str:
    if not has_compiler():
        raise RunError(
            f"compiling for Tofino needs {_COMPILER} and {_ASSEMBLER} on PATH: build p4c with "
            "-DENABLE_TOFINO=ON, or use the switch's SDE"
        )
    return _run([_COMPILER, "--version"], SHELL).split("Version")[-1].strip()


def compile_profile(profile: Profile, pipes: int) -> Compiled:
    chip = CHIPS[profile.tofino]
    with TemporaryDirectory() as temporary:
        out = Path(temporary)
        assembly = out / PIPELINE_NAME / "main.bfa"
        command = [
            *(_COMPILER, "--target", chip.target, "--arch", chip.architecture, "-g"),
            *(f"-D{name}={value}" for name, value in profile.macros(pipes).items()),
            *("-I", ".", "main.p4", "-o", str(out), "--bf-rt-schema", str(out / "bf-rt.json")),
            *("--p4runtime-files", str(out / "p4info.txtpb"), "--p4runtime-force-std-externs"),
        ]
        _run(command, SHELL)
        # The compiler succeeds even when it has used more stages than the chip has.
        stages = 1 + max(map(int, re.findall(r"^stage (\d+) ", assembly.read_text(), re.MULTILINE)))
        if stages > chip.stages:
            raise DoesNotFitError(f"its tables take {stages} stages of {chip.stages}")
        _run([_ASSEMBLER, "--no-warn", "-o", str(out), str(assembly)], out)
        files = ("p4info.txtpb", f"{chip.target}.bin", "context.json", "bf-rt.json")
        program = Program(*((out / name).read_bytes() for name in files))
        return Compiled(program, stages, _resources(assembly.parent), _crcs(program))


def _run(command: list[str], folder: Path) -> str:
    result = subprocess.run(
        command, cwd=folder, env=os.environ | _HEAP, capture_output=True, text=True, check=False
    )
    messages = result.stdout + result.stderr
    if result.returncode:
        if not (error := _ERROR.search(messages)):
            raise RunError(f"{command[0]} failed with status {result.returncode}")
        raise DoesNotFitError(error[1][:_REASON_CHARACTERS])
    return messages


def _resources(folder: Path) -> dict[str, tuple[int, int]]:
    """Of one pipe. PHV is in bits of whole containers, of every kind."""
    report = json.loads((folder / "logs" / "resources.json").read_text())["resources"]
    containers = json.loads((folder / "logs" / "phv.json").read_text())["containers"]
    stages, count = report["mau"]["mau_stages"], report["mau"]["nStages"]

    def share(unit: str, used: str, *dimensions: str) -> tuple[int, int]:
        each = math.prod(stages[0][unit][dimension] for dimension in dimensions)
        return sum(len(stage[unit][used]) for stage in stages), count * each

    kinds = [kind for sizes in report["phv_containers"].values() for kind in sizes]
    return {
        "SRAM blocks": share("rams", "srams", "nRows", "nColumns"),
        "TCAM blocks": share("tcams", "tcams", "nRows", "nColumns"),
        "Stateful ALUs": share("meter_alus", "meters", "nAlus"),
        "PHV bits": (
            sum({each["phv_number"]: each["bit_width"] for each in containers}.values()),
            sum(kind["units"] * kind["width"] for kind in kinds),
        ),
    }


def _crcs(program: Program) -> list[dict[str, Any]]:
    hashes = json.loads(program.context)["dynamic_hash_calculations"]
    algorithms = (each for hashed in hashes for each in hashed["algorithms"])
    keys = ("poly", "init", "reverse", "final_xor")
    found = {tuple(each[key] for key in keys) for each in algorithms if each["type"] == "crc"}
    return [dict(zip(keys, values, strict=True)) for values in sorted(found)]

"""From a program to the addresses of its native functions."""

from functools import lru_cache
from typing import Any

import llvmlite.binding as llvm

from p4fabric_engine.cache import source_digest
from p4fabric_engine.compiler import runtime
from p4fabric_engine.compiler.stages import STAGES, build_module
from p4fabric_engine.native.objects import NativeCode, link, object_file
from p4fabric_engine.program.model import Program, ProgramError


@lru_cache(maxsize=64)
def native_code(program: Program, assumed_actions: tuple[tuple[str, str], ...]) -> NativeCode:
    def write() -> Any:
        try:
            return llvm.parse_assembly(str(build_module(program, dict(assumed_actions))))
        except (LookupError, TypeError) as error:
            raise ProgramError(f"this is not BMv2 JSON as p4c writes it: {error!r}") from error

    inputs = (source_digest(__name__), program.digest, assumed_actions)
    image = object_file("the P4 program", inputs, write, STAGES)
    # The image names those that it calls, and the others need not be compiled.
    called = [function for function in runtime.FUNCTIONS if function.name.encode() in image]
    return link(image, STAGES, {function.name: function.address for function in called})

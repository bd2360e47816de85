"""From a program to the addresses of its native functions, by way of the disk cache."""

import itertools
import logging
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import Any

import llvmlite
import llvmlite.binding as llvm

from p4fabric_engine.cache import cached
from p4fabric_engine.compiler import runtime
from p4fabric_engine.compiler.stages import STAGES, build_module
from p4fabric_engine.program.model import Program, ProgramError

logger = logging.getLogger(__name__)
_library_numbers = itertools.count()


@dataclass(frozen=True)
class NativeCode:
    addresses: dict[str, int]
    library: object  # the code lasts as long as this does


@lru_cache(maxsize=64)
def native_code(program: Program, assumed_actions: tuple[tuple[str, str], ...]) -> NativeCode:
    inputs = program.digest, assumed_actions, llvmlite.__version__, _processor()
    image = cached(inputs, lambda: _compile(program, dict(assumed_actions)))
    linker = llvm.JITLibraryBuilder().add_object_img(image).add_current_process()
    for function in runtime.FUNCTIONS:
        # Loading one takes time, and the image names those that it calls.
        if function.name.encode() in image:
            linker.import_symbol(function.name, function.address)
    for stage in STAGES:
        linker.export_symbol(stage)
    library = linker.link(_jit(), f"pipeline{next(_library_numbers)}")
    return NativeCode({stage: library[stage] for stage in STAGES}, library)


def _compile(program: Program, assumed_actions: dict[str, str]) -> bytes:
    logger.info("Compiling the P4 program to native code")
    try:
        text = str(build_module(program, assumed_actions))
    except (LookupError, TypeError) as error:
        raise ProgramError(f"this is not BMv2 JSON as p4c writes it: {error!r}") from error
    machine, module = _machine(), llvm.parse_assembly(text)
    module.triple, module.data_layout = machine.triple, str(machine.target_data)
    module.verify()
    passes = llvm.create_pass_builder(machine, llvm.create_pipeline_tuning_options(speed_level=2))
    passes.getModulePassManager().run(module, passes)
    image: bytes = machine.emit_object(module)
    return image


@cache
def _processor() -> tuple[str, str]:
    return llvm.get_host_cpu_name(), llvm.get_host_cpu_features().flatten()


@cache
def _machine() -> Any:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    name, features = _processor()
    target = llvm.Target.from_triple(llvm.get_process_triple())
    return target.create_target_machine(name, features, reloc="pic", codemodel="small")


@cache
def _jit() -> Any:
    return llvm.create_lljit_compiler(_machine())

"""From LLVM IR to addresses in this process, by way of object files in the disk cache."""

import itertools
import logging
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from functools import cache
from typing import Any

import llvmlite
import llvmlite.binding as llvm

from p4fabric_engine.cache import cached

logger = logging.getLogger(__name__)
_library_numbers = itertools.count()


@dataclass(frozen=True)
class NativeCode:
    addresses: dict[str, int]
    library: object  # the code lasts as long as this does


def object_file(
    subject: str, inputs: object | None, write: Callable[[], Any], exports: Collection[str]
) -> bytes:
    """`write` gives a parsed module. It is kept under `inputs`, or made afresh if they are None."""

    def build() -> bytes:
        logger.info("Compiling %s", subject)
        return _optimise(write(), exports)

    return (
        build() if inputs is None else cached((inputs, llvmlite.__version__, _processor()), build)
    )


def link(image: bytes, exports: Collection[str], imports: Mapping[str, int]) -> NativeCode:
    linker = llvm.JITLibraryBuilder().add_object_img(image).add_current_process()
    for name, address in imports.items():
        linker.import_symbol(name, address)
    for name in exports:
        linker.export_symbol(name)
    library = linker.link(_jit(), f"library{next(_library_numbers)}")
    return NativeCode({name: library[name] for name in exports}, library)


def _optimise(module: Any, exports: Collection[str]) -> bytes:
    machine = _machine()
    module.triple, module.data_layout = machine.triple, str(machine.target_data)
    for symbol in (*module.functions, *module.global_variables):
        if not symbol.is_declaration and symbol.name not in exports:
            symbol.linkage = "internal"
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
    # The older linker maps each section apart, and aborts if they fall more than 2 GiB apart.
    return llvm.create_lljit_compiler(_machine(), use_jit_link=True)

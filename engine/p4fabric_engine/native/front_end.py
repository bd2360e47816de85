"""Uses Numba only to turn Python into LLVM IR.

Left to itself it would optimise each kernel, with all that it calls, and make machine code of it
that nothing runs. It would also compile a kernel again for each constant that is passed to it.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numba
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import cpu_target


class _PlainIr(JITCodeLibrary):  # type: ignore[misc]
    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout

    def _optimize_final_module(self) -> None:
        """That is done once, to an entry point as a whole."""

    def _finalize_final_module(self) -> None:
        self._finalize_dynamic_globals()
        self._finalized = True


@contextmanager
def only_ir() -> Iterator[None]:
    codegen = cpu_target.target_context.codegen()
    with global_compiler_lock:
        codegen._library_class, codegen.set_env = _PlainIr, lambda *_: None
        try:
            yield
        finally:
            del codegen._library_class, codegen.set_env


def compiled_by_type(function: Callable[..., Any], **options: object) -> Any:
    dispatcher = numba.njit(**options)(function)
    template_for = dispatcher.get_call_template
    dispatcher.get_call_template = lambda arguments, keywords: template_for(
        tuple(map(numba.types.unliteral, arguments)), keywords
    )
    return dispatcher

"""Decorators that compile Python to native code: no objects, no exceptions, no GIL."""

import ctypes
import typing
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any, Generic, ParamSpec, TypeVar

import llvmlite.binding as llvm
import numba
from numba._helperlib import c_helpers
from numba.core.compiler_lock import global_compiler_lock

from p4fabric_engine.cache import source_digest
from p4fabric_engine.native.layout import ADDRESS, Kind, Scalar, ctype_of, kind_of
from p4fabric_engine.native.lowering import numba_type
from p4fabric_engine.native.objects import NativeCode, link, object_file
from p4fabric_engine.native.records import plain

P = ParamSpec("P")
R = TypeVar("R")

_SYMBOL = "entry_point"
_OPTIONS = {"_nrt": False, "error_model": "numpy"}
_CALLED_BY_KERNELS = {**_OPTIONS, "no_cpython_wrapper": True, "no_cfunc_wrapper": True}


def kernel(function: Callable[P, R]) -> Callable[P, R]:
    """A function for other kernels and entry points to call. It is inlined into them."""
    compiled: Callable[P, R] = numba.njit(forceinline=True, **_CALLED_BY_KERNELS)(function)
    return compiled


def cold_kernel(function: Callable[P, R]) -> Callable[P, R]:
    """A kernel that runs seldom, and need not be copied into each of its callers."""
    compiled: Callable[P, R] = numba.njit(**_CALLED_BY_KERNELS)(function)
    return compiled


@contextmanager
def _unoptimised() -> Iterator[None]:
    """Numba would optimise each kernel again in every caller. We do it once, to the whole."""
    with global_compiler_lock:
        level, numba.config.OPT = numba.config.OPT, 0
        try:
            yield
        finally:
            numba.config.OPT = level


class EntryPoint(Generic[P, R]):
    """A kernel with a C signature, taken from its annotations.

    Python calls it, and native code calls its `address`. It is compiled when first needed. The
    engine's own are kept on disk: Numba's cache would miss an edit to a callee in another file,
    and takes longer to open than a short run takes.
    """

    def __init__(self, function: Callable[P, R]) -> None:
        self._function = function
        self.name = function.__name__

    @cached_property
    def _kinds(self) -> tuple[Kind | None, list[Kind]]:
        """Of its result, and of its arguments."""
        hints = typing.get_type_hints(self._function, include_extras=True)
        returned = hints.pop("return")
        return None if returned is type(None) else kind_of(returned), [
            *map(kind_of, hints.values())
        ]

    def _write(self) -> Any:
        result, arguments = self._kinds
        signature = (numba_type(result) if result else numba.none)(*map(numba_type, arguments))
        with _unoptimised():
            compiled = numba.cfunc(signature, **_OPTIONS)(self._function)
        module = llvm.parse_assembly(compiled.inspect_llvm())
        module.get_function(compiled.native_name).name = _SYMBOL
        return module

    @cached_property
    def _code(self) -> NativeCode:
        module = self._function.__module__
        is_ours = module.startswith("p4fabric_engine.")
        subject = "the engine" if is_ours else Path(self._function.__code__.co_filename).name
        inputs = (source_digest(module), module, self.name, numba.__version__) if is_ours else None
        image = object_file(subject, inputs, self._write, [_SYMBOL])
        # Code that could raise calls Numba to report it, as it cannot be passed on.
        helpers = {f"numba_{name}": address for name, address in c_helpers.items()}
        return link(image, [_SYMBOL], {n: a for n, a in helpers.items() if n.encode() in image})

    @property
    def address(self) -> int:
        return self._code.addresses[_SYMBOL]

    @cached_property
    def _from_python(self) -> Any:
        result, arguments = self._kinds
        prototype = ctypes.CFUNCTYPE(
            ctype_of(result) if result else None,
            *(ctype_of(kind if isinstance(kind, Scalar) else ADDRESS) for kind in arguments),
        )
        return prototype(self.address)

    def __call__(self, *arguments: P.args, **_: P.kwargs) -> R:
        result: R = self._from_python(*map(plain, arguments))
        return result

"""Decorators that compile Python to native code: no objects, no exceptions, no GIL."""

import ctypes
import re
import typing
from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from typing import Any, Generic, ParamSpec, TypeVar

import llvmlite.binding as llvm
import numba
from numba._helperlib import c_helpers

from p4fabric_engine.cache import source_digest
from p4fabric_engine.native.front_end import compiled_by_type, only_ir
from p4fabric_engine.native.layout import ADDRESS, Kind, Scalar, ctype_of, kind_of
from p4fabric_engine.native.lowering import numba_type
from p4fabric_engine.native.objects import NativeCode, link, object_file
from p4fabric_engine.native.records import plain

P = ParamSpec("P")
R = TypeVar("R")

_SYMBOL = "entry_point"
_CALLED_BY_KERNELS = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True}


def _is_ours(function: Callable[..., object]) -> bool:
    return function.__module__.startswith("p4fabric_engine.")


def _options(function: Callable[..., object]) -> dict[str, object]:
    """A user's code may index NumPy arrays, which Numba takes for constants."""
    return {"_nrt": False, "error_model": "numpy", "boundscheck": not _is_ours(function)}


def kernel(function: Callable[P, R]) -> Callable[P, R]:
    """A function for other kernels and entry points to call. It is inlined into them."""
    compiled: Callable[P, R] = compiled_by_type(
        function, forceinline=True, **_options(function), **_CALLED_BY_KERNELS
    )
    return compiled


def cold_kernel(function: Callable[P, R]) -> Callable[P, R]:
    """A kernel that runs seldom, and need not be copied into each of its callers."""
    compiled: Callable[P, R] = compiled_by_type(
        function, **_options(function), **_CALLED_BY_KERNELS
    )
    return compiled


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
        with only_ir():
            compiled = numba.cfunc(signature, **_options(self._function))(self._function)
        module = llvm.parse_assembly(compiled.inspect_llvm())
        module.get_function(compiled.native_name).name = _SYMBOL
        return module

    @cached_property
    def _code(self) -> NativeCode:
        module, is_ours = self._function.__module__, _is_ours(self._function)
        subject = "the engine" if is_ours else Path(self._function.__code__.co_filename).name
        inputs = (source_digest(module), module, self.name, numba.__version__) if is_ours else None
        image = object_file(subject, inputs, self._write, [_SYMBOL])
        # Code that could raise calls Numba to report it, as it cannot be passed on.
        names = {name.decode() for name in re.findall(rb"numba_(\w+)", image)} & c_helpers.keys()
        return link(image, [_SYMBOL], {f"numba_{name}": c_helpers[name] for name in names})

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

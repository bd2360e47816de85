"""Decorators that compile Python to native code: no objects, no exceptions, no GIL."""

import ctypes
import typing
from collections.abc import Callable
from functools import cached_property
from typing import Any, Generic, ParamSpec, TypeVar

import numba

from p4fabric_engine.native.layout import ADDRESS, Scalar, ctype_of, kind_of
from p4fabric_engine.native.lowering import numba_type
from p4fabric_engine.native.records import plain

P = ParamSpec("P")
R = TypeVar("R")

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


class EntryPoint(Generic[P, R]):
    """A kernel with a C signature, taken from its annotations, and cached on disk.

    Python calls it, and native code calls its `address`. It is compiled when first needed.
    """

    def __init__(self, function: Callable[P, R]) -> None:
        self._function = function
        self.name = function.__name__

    @cached_property
    def _compiled(self) -> tuple[Any, Any]:
        hints = typing.get_type_hints(self._function, include_extras=True)
        returned = hints.pop("return")
        result = None if returned is type(None) else kind_of(returned)
        kinds = [kind_of(hint) for hint in hints.values()]
        signature = (numba_type(result) if result else numba.none)(*map(numba_type, kinds))
        compiled = numba.cfunc(signature, cache=True, **_OPTIONS)(self._function)
        prototype = ctypes.CFUNCTYPE(
            ctype_of(result) if result else None,
            *(ctype_of(kind if isinstance(kind, Scalar) else ADDRESS) for kind in kinds),
        )
        return compiled, prototype(compiled.address)

    @property
    def address(self) -> int:
        return int(self._compiled[0].address)

    def __call__(self, *arguments: P.args, **_: P.kwargs) -> R:
        result: R = self._compiled[1](*map(plain, arguments))
        return result

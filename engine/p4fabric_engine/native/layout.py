"""How annotations map to memory: the kinds of value that a record holds, and their places."""

import typing
from dataclasses import dataclass
from functools import cache
from typing import Annotated, Any, TypeAlias, TypeVar

import numpy as np

T = TypeVar("T")


@dataclass(frozen=True)
class Scalar:
    dtype: str


@dataclass(frozen=True)
class RecordKind:
    """A record, by name, since records point to each other before all are defined."""

    name: str
    inline: bool = False


@dataclass(frozen=True)
class ArrayKind:
    element: "Kind"
    inline_count: int = 0


Kind: TypeAlias = Scalar | RecordKind | ArrayKind


@dataclass(frozen=True)
class Inline:
    """Marks a record, or an array of `count`, as stored in place and not pointed to."""

    count: int = 1


U8 = Annotated[int, Scalar("u1")]
U16 = Annotated[int, Scalar("u2")]
U32 = Annotated[int, Scalar("u4")]
I32 = Annotated[int, Scalar("i4")]
# An `Array[Port]` holds the ports themselves, and an `Array[Ref[Port]]` their addresses.
Ref = Annotated[T, "address"]

CACHE_LINE_BYTES = 64
ADDRESS = Scalar("i8")
RECORD_CLASSES: dict[str, type] = {}
_BUILT_IN = {int: Scalar("i8"), float: Scalar("f8"), bool: Scalar("?")}


@dataclass(frozen=True)
class Field:
    kind: Kind
    offset: int


@dataclass(frozen=True)
class Layout:
    fields: dict[str, Field]
    dtype: np.dtype[np.void]


def record_name(record_class: type) -> str:
    return f"{record_class.__module__}.{record_class.__qualname__}"


@cache
def kind_of(annotation: Any, *, in_array: bool = False) -> Kind:
    marker = None
    if typing.get_origin(annotation) is Annotated:
        annotation, marker = typing.get_args(annotation)
    if isinstance(marker, Scalar):
        return marker
    if annotation in _BUILT_IN:
        return _BUILT_IN[annotation]
    inline_count = marker.count if isinstance(marker, Inline) else 0
    if typing.get_origin(annotation):
        return ArrayKind(kind_of(typing.get_args(annotation)[0], in_array=True), inline_count)
    return RecordKind(record_name(annotation), bool(inline_count) or (in_array and not marker))


def is_inline(kind: Kind) -> bool:
    if isinstance(kind, RecordKind):
        return kind.inline
    return isinstance(kind, ArrayKind) and kind.inline_count > 0


@cache
def dtype_of(kind: Kind) -> np.dtype[Any]:
    if isinstance(kind, Scalar):
        return np.dtype(kind.dtype)
    if not is_inline(kind):
        return dtype_of(ADDRESS)
    if isinstance(kind, RecordKind):
        return layout_of(kind.name).dtype
    return np.dtype((dtype_of(kind.element), (kind.inline_count,)))


@cache
def ctype_of(kind: Kind) -> Any:
    """The ctypes type of a scalar, or of an address."""
    return np.ctypeslib.as_ctypes_type(dtype_of(kind))


@cache
def layout_of(name: str) -> Layout:
    record_class = RECORD_CLASSES[name]
    hints = typing.get_type_hints(record_class, include_extras=True)
    kinds = {field: kind_of(hints[field]) for field in record_class.__annotations__}
    dtype = np.dtype([(field, dtype_of(kind)) for field, kind in kinds.items()], align=True)
    assert dtype.fields is not None
    return Layout({f: Field(kind, dtype.fields[f][1]) for f, kind in kinds.items()}, dtype)

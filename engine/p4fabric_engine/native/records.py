"""Records and arrays that Python, kernels and compiled P4 all address alike.

A subclass of `Record` declares a C struct by its annotations, and an instance is a pointer to
one. Memory lasts while anything points into it: an instance, or a field that Python gave one.
A bare address holds nothing, and nor does what a kernel or NumPy stores.
"""

import ctypes
import mmap
from typing import TYPE_CHECKING, Any, Generic, Self, TypeVar

import numpy as np
from numpy.typing import NDArray

from p4fabric_engine.native import lowering
from p4fabric_engine.native.layout import (
    CACHE_LINE_BYTES,
    RECORD_CLASSES,
    ArrayKind,
    Kind,
    Layout,
    RecordKind,
    Scalar,
    ctype_of,
    dtype_of,
    is_inline,
    kind_of,
    layout_of,
    record_name,
)

T = TypeVar("T")

# What a pointer field holds when it points nowhere. Such a pointer is false.
NULL: Any = 0
# From this size on, memory is mapped, so that only the pages in use cost anything.
_MAPPED_BYTES = 1 << 16


class _Memory:
    """`targets` are the pointers that its fields were given, by the fields' addresses."""

    __slots__ = ("owner", "targets")

    def __init__(self, owner: object) -> None:
        self.owner = owner
        self.targets: dict[int, Pointer] = {}


class Pointer:
    """It holds `owner`, to which the address belongs."""

    __slots__ = ("_memory", "address")
    address: int
    _memory: _Memory | None

    def __init__(self, address: int, owner: object = None) -> None:
        memory = owner if owner is None or isinstance(owner, _Memory) else _Memory(owner)
        object.__setattr__(self, "address", address)
        object.__setattr__(self, "_memory", memory)

    def __bool__(self) -> bool:
        return self.address != 0

    def _load(self, kind: Kind, address: int) -> Any:
        memory = self._memory
        if not is_inline(kind):
            value = ctype_of(kind).from_address(address).value
            if isinstance(kind, Scalar):
                return value
            target = memory.targets.get(address) if memory else None
            if target is not None and target.address == value:
                return target
            address, memory = value, None
        if isinstance(kind, ArrayKind):
            return Array(kind.element, address, memory)
        assert isinstance(kind, RecordKind)
        return RECORD_CLASSES[kind.name](address, memory)

    def _store(self, kind: Kind, address: int, value: object) -> None:
        ctype_of(kind).from_address(address).value = plain(value)
        if memory := self._memory:
            if isinstance(value, Pointer) and value._memory and value._memory is not memory:
                memory.targets[address] = value
            else:
                memory.targets.pop(address, None)


class Record(Pointer):
    def __init_subclass__(cls) -> None:
        RECORD_CLASSES[record_name(cls)] = cls
        lowering.allow_cast(cls)

    @classmethod
    def layout(cls) -> Layout:
        return layout_of(record_name(cls))

    @classmethod
    def size(cls) -> int:
        return cls.layout().dtype.itemsize

    @classmethod
    def allocate(cls, extra_bytes: int = 0, /, **values: object) -> Self:
        """A record that is zero but for `values`, with `extra_bytes` of room after it."""
        memory, _, address = _zeroed(cls.size() + extra_bytes)
        record = cls(address, memory)
        for name, value in values.items():
            setattr(record, name, value)
        return record

    if not TYPE_CHECKING:  # so that mypy still catches a misspelt field

        def __getattr__(self, name: str) -> Any:
            field = self.layout().fields.get(name)
            if field is None:
                raise AttributeError(name)
            return self._load(field.kind, self.address + field.offset)

        def __setattr__(self, name: str, value: Any) -> None:
            field = self.layout().fields[name]
            self._store(field.kind, self.address + field.offset, value)


class Array(Pointer, Generic[T]):
    """Elements side by side. Indexes are not checked."""

    __slots__ = ("_element", "_first")

    def __init__(self, element: Kind, address: int, owner: object = None, first: int = 0) -> None:
        super().__init__(address, owner)
        self._element, self._first = element, first

    @staticmethod
    def allocate(element: Any, count: int) -> "Array[Any]":
        """`count` zeroed elements of the type that the annotation `element` names."""
        kind = kind_of(element, in_array=True)
        memory, start, address = _zeroed(dtype_of(kind).itemsize * count)
        return Array(kind, address, np.frombuffer(memory, dtype_of(kind), count, start))

    def part(self, start: int, element: Any, count: int) -> "Array[Any]":
        """Of an array of bytes, seen as `count` other elements."""
        kind = kind_of(element, in_array=True)
        values = np.frombuffer(self.values, dtype_of(kind), count, start)
        return Array(kind, self.address + start, values)

    @property
    def values(self) -> NDArray[Any]:
        """The elements as a NumPy array, for whoever allocated them."""
        assert self._memory
        allocated = self._memory.owner
        assert isinstance(allocated, np.ndarray)
        assert allocated.dtype == dtype_of(self._element), "this is a field of another's elements"
        return allocated[self._first :]

    def tail(self, first: int) -> "Array[T]":
        """The elements from `first` on."""
        return Array(self._element, self._address_of(first), self._memory, self._first + first)

    def __getitem__(self, index: int) -> T:
        element: T = self._load(self._element, self._address_of(index))
        return element

    def __setitem__(self, index: int, value: T) -> None:
        self._store(self._element, self._address_of(index), value)

    def _address_of(self, index: int) -> int:
        return self.address + index * dtype_of(self._element).itemsize


def _zeroed(size: int) -> tuple[bytearray | mmap.mmap, int, int]:
    """Memory, an offset in it, and that address. It has whole cache lines to itself."""
    size += -size % CACHE_LINE_BYTES + CACHE_LINE_BYTES
    mapped = size >= _MAPPED_BYTES
    memory = mmap.mmap(-1, size, flags=mmap.MAP_PRIVATE) if mapped else bytearray(size)
    address = ctypes.addressof(ctypes.c_char.from_buffer(memory))
    start = -address % CACHE_LINE_BYTES
    return memory, start, address + start


def plain(value: object) -> object:
    """A number as it is, and a record or an array as its address."""
    return value.address if isinstance(value, Pointer) else value

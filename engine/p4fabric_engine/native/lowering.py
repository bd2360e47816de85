"""Teaches Numba our records: each is one pointer, and a field is one load or store.

Numba's own arrays are seven words and a reference count each, which made every call in the
event loop cost more than its work. Integers of any width load as int64, so that no expression
mixes signedness and turns into a float.
"""

import operator
from dataclasses import replace
from typing import Any

from llvmlite import ir
from numba import from_dtype, types
from numba.core import cgutils
from numba.core.imputils import lower_cast, lower_getattr_generic, lower_setattr_generic
from numba.core.typing.templates import AbstractTemplate, AttributeTemplate, infer_getattr
from numba.core.typing.templates import infer_global as infer_call
from numba.extending import lower_builtin, models, overload, register_model, type_callable

from p4fabric_engine.native.layout import (
    ArrayKind,
    Field,
    Kind,
    RecordKind,
    Scalar,
    dtype_of,
    is_inline,
    kind_of,
    layout_of,
)


class PointerType(types.Type):
    def __init__(self, target: RecordKind | ArrayKind) -> None:
        self.target = target
        super().__init__(_label(target))


def _label(kind: Kind) -> str:
    if isinstance(kind, Scalar):
        return kind.dtype
    if isinstance(kind, RecordKind):
        return kind.name + ("" if kind.inline else "*")
    return f"[{_label(kind.element)}]"


@register_model(PointerType)
class _PointerModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: PointerType) -> None:
        super().__init__(manager, numba_type, cgutils.voidptr_t)


def numba_type(kind: Kind) -> Any:
    """The type that a value of this kind has inside a kernel."""
    if isinstance(kind, RecordKind):
        return PointerType(replace(kind, inline=False))
    if isinstance(kind, ArrayKind):
        return PointerType(replace(kind, inline_count=0))
    return {"f": types.float64, "b": types.boolean}.get(dtype_of(kind).kind, types.int64)


def _stored_type(kind: Kind) -> Any:
    return from_dtype(dtype_of(kind)) if isinstance(kind, Scalar) else numba_type(kind)


def _load(context: Any, builder: Any, kind: Kind, place: Any) -> Any:
    if is_inline(kind):
        return place
    stored = _stored_type(kind)
    place = builder.bitcast(place, context.get_data_type(stored).as_pointer())
    value = context.unpack_value(builder, stored, place)
    return context.cast(builder, value, stored, numba_type(kind))


def _store(context: Any, builder: Any, kind: Kind, place: Any, value: Any) -> None:
    stored = _stored_type(kind)
    place = builder.bitcast(place, context.get_data_type(stored).as_pointer())
    context.pack_value(
        builder, stored, context.cast(builder, value, numba_type(kind), stored), place
    )


@lower_cast(types.Integer, PointerType)
def _from_address(_: Any, builder: Any, __: Any, ___: Any, address: Any) -> Any:
    """So that a pointer field can be given NULL."""
    return builder.inttoptr(address, cgutils.voidptr_t)


def _field(pointer: PointerType, name: str) -> Field | None:
    if isinstance(pointer.target, ArrayKind):
        return None
    return layout_of(pointer.target.name).fields.get(name)


def _field_place(builder: Any, pointer: PointerType, base: Any, name: str) -> tuple[Kind, Any]:
    field = _field(pointer, name)
    assert field is not None
    return field.kind, builder.gep(base, [ir.IntType(64)(field.offset)], inbounds=True)


@infer_getattr
class _Attributes(AttributeTemplate):
    key = PointerType

    def generic_resolve(self, pointer: PointerType, name: str) -> Any:
        if name == "address":
            return types.int64
        field = _field(pointer, name)
        return numba_type(field.kind) if field else None


@lower_getattr_generic(PointerType)
def _get_field(context: Any, builder: Any, pointer: PointerType, base: Any, name: str) -> Any:
    if name == "address":
        return builder.ptrtoint(base, ir.IntType(64))
    return _load(context, builder, *_field_place(builder, pointer, base, name))


@lower_setattr_generic(PointerType)
def _set_field(context: Any, builder: Any, signature: Any, arguments: Any, name: str) -> None:
    kind, place = _field_place(builder, signature.args[0], arguments[0], name)
    _store(context, builder, kind, place, arguments[1])


def _is_array(numba_value: Any) -> bool:
    return isinstance(numba_value, PointerType) and isinstance(numba_value.target, ArrayKind)


@infer_call(operator.getitem)
class _GetItem(AbstractTemplate):
    def generic(self, arguments: Any, _: Any) -> Any:
        array = arguments[0]
        return numba_type(array.target.element)(array, types.int64) if _is_array(array) else None


@infer_call(operator.setitem)
class _SetItem(AbstractTemplate):
    def generic(self, arguments: Any, _: Any) -> Any:
        array = arguments[0]
        if not _is_array(array):
            return None
        return types.none(array, types.int64, numba_type(array.target.element))


def _element_place(builder: Any, signature: Any, arguments: Any) -> tuple[Kind, Any]:
    kind = signature.args[0].target.element
    offset = builder.mul(arguments[1], ir.IntType(64)(dtype_of(kind).itemsize))
    return kind, builder.gep(arguments[0], [offset], inbounds=True)


@lower_builtin(operator.getitem, PointerType, types.Integer)
def _get_element(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    return _load(context, builder, *_element_place(builder, signature, arguments))


@lower_builtin(operator.setitem, PointerType, types.Integer, types.Any)
def _set_element(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    kind, place = _element_place(builder, signature, arguments)
    _store(context, builder, kind, place, arguments[2])
    return context.get_dummy_value()


@overload(bool)
def _points_somewhere(pointer: Any) -> Any:
    def compare(pointer: Any) -> Any:
        return pointer.address != 0

    return compare if isinstance(pointer, PointerType) else None


@overload(operator.not_)
def _points_nowhere(pointer: Any) -> Any:
    def compare(pointer: Any) -> Any:
        return pointer.address == 0

    return compare if isinstance(pointer, PointerType) else None


def allow_cast(record_class: type) -> None:
    """Make `record_class(address)` a pointer to that record in kernels, as it is in Python."""

    @type_callable(record_class)
    def _type_cast(_: Any) -> Any:
        return lambda address: numba_type(kind_of(record_class))

    @lower_builtin(record_class, types.Integer)
    def _cast(_: Any, builder: Any, __: Any, arguments: Any) -> Any:
        return builder.inttoptr(arguments[0], cgutils.voidptr_t)

"""The primitives that actions and parser states are made of."""

from collections.abc import Callable, Sequence

from p4fabric_engine.compiler.builder import Value, constant
from p4fabric_engine.compiler.expressions import field_of, header_of, literal, number, truth
from p4fabric_engine.compiler.externs import EXTERNS
from p4fabric_engine.compiler.stage import Stage
from p4fabric_engine.compiler.storage import WireField
from p4fabric_engine.program.model import Json, unsupported
from p4fabric_engine.program.records import Phv


def run_primitives(stage: Stage, primitives: Json, arguments: Sequence[Value] = ()) -> None:
    b, stage.arguments = stage.b, arguments
    jumps = [each for each in primitives if each["op"] in ("_jump", "_jump_if_zero")]
    targets = {_target(jump, len(primitives)) for jump in jumps}
    labels = {index: b.append_basic_block("label") for index in sorted(targets)}
    for index, primitive in enumerate(primitives):
        if index in labels:
            b.go_on_at(labels[index])
        operation, parameters = primitive["op"], primitive["parameters"]
        if operation == "_jump":
            b.jump(labels[_target(primitive, len(primitives))])
        elif operation == "_jump_if_zero":
            is_zero = b.not_(truth(stage, parameters[0]))
            b.jump_if(is_zero, labels[_target(primitive, len(primitives))])
        elif operation in _PRIMITIVES:
            _PRIMITIVES[operation](stage, *parameters)
        else:
            raise unsupported(f"the primitive {operation}")
    if len(primitives) in labels:
        b.go_on_at(labels[len(primitives)])


def _target(jump: Json, end: int) -> int:
    return min(literal(jump["parameters"][-1]), end)


def assign(stage: Stage, to: Json, value: Json) -> None:
    field = field_of(stage, to)
    if isinstance(field, WireField) and field.spec.varbit:
        source = field_of(stage, value)
        if not isinstance(source, WireField) or not source.spec.varbit:
            raise unsupported(f"giving the varbit {field.spec.name} anything but a varbit")
        field.fill_varbit(source.start, source.header.varbit_bytes.read())
    else:
        field.write(number(stage, value).low_bits(field.width))


def _add_header(stage: Stage, node: Json) -> None:
    b, header = stage.b, header_of(stage, node)
    with b.if_then(b.not_(header.valid.read())):
        header.clear()
        header.mark_valid()
        b.add_to(stage.phv, Phv, "tracked_length", header.wire_bytes())


def _remove_header(stage: Stage, node: Json) -> None:
    b, header = stage.b, header_of(stage, node)
    removed = b.select(header.valid.read(), header.wire_bytes(), constant(0))
    b.add_to(stage.phv, Phv, "tracked_length", b.neg(removed))
    header.valid.write(constant(0, 1))


def _assign_header(stage: Stage, to: Json, source: Json) -> None:
    header_of(stage, to).assign(header_of(stage, source))


def _assign_union(stage: Stage, to: Json, source: Json) -> None:
    union = header_of(stage, to)
    union.touch()
    stage.b.move(union.base, header_of(stage, source).base, union.shape.size)


def _assign_stack(stage: Stage, to: Json, source: Json) -> None:
    stage.stack(to["value"]).assign(stage.stack(source["value"]))


_PRIMITIVES: dict[str, Callable[..., None]] = {
    "assign": assign,
    "assign_VL": assign,
    "modify_field": assign,
    "add_header": _add_header,
    "remove_header": _remove_header,
    "assign_header": _assign_header,
    "assign_union": _assign_union,
    "assign_header_stack": _assign_stack,
    "assign_union_stack": _assign_stack,
    "push": lambda stage, stack, count: stage.stack(stack["value"]).push(literal(count)),
    "pop": lambda stage, stack, count: stage.stack(stack["value"]).pop(literal(count)),
    "exit": lambda stage: stage.b.jump(stage.exit),
    **EXTERNS,
}

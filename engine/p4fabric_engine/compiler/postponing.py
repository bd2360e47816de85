"""Updates of a large register that wait for the next packet, while their cell is fetched.

A sketch's cells are seldom in the cache, and to wait for one takes as long as the rest of a hop.
An action that only folds values into a register tells the packet nothing, so it can save those
values and run later. It runs before anything else touches that register, so no result changes.
"""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import lru_cache

from p4fabric_engine.compiler.builder import Value, constant
from p4fabric_engine.compiler.expressions import index_of
from p4fabric_engine.compiler.stage import Stage
from p4fabric_engine.compiler.statements import run_primitives
from p4fabric_engine.compiler.storage import NativeField
from p4fabric_engine.program.arrays import POSTPONED_BYTES, array_layout
from p4fabric_engine.program.model import ActionSpec, FieldName, Json, Program
from p4fabric_engine.program.phv import STANDARD_METADATA, mentioned_fields
from p4fabric_engine.program.records import Pipeline, cell_bytes

_LARGE_REGISTER_BYTES = 1 << 18
_PLAIN_OPERANDS = {"field", "hexstr", "bool", "expression", "register_array"}


@dataclass(frozen=True)
class Update:
    """A flag lies first in the register's slot, and each input at its offset."""

    register: str
    primitives: Json
    inputs: Mapping[FieldName, int]


def run_or_postpone(stage: Stage, action: ActionSpec, arguments: list[Value]) -> None:
    updates = _updates(stage.program)
    for register in sorted(_registers(action.primitives) & updates.keys()):
        if updates[register].primitives is action.primitives:
            _postpone(stage, updates[register])
            return
        _settle(stage, updates[register])
    run_primitives(stage, action.primitives, arguments)


def settle_all(stage: Stage) -> None:
    for update in _updates(stage.program).values():
        _settle(stage, update)


def _postpone(stage: Stage, update: Update) -> None:
    b, operations = stage.b, [primitive["op"] for primitive in update.primitives]
    first_read = operations.index("register_read")
    run_primitives(stage, update.primitives[:first_read])
    index = index_of(stage, update.primitives[first_read]["parameters"][2])
    size = cell_bytes(stage.program.registers[update.register]["bitwidth"])
    cell = b.element(stage.array(update.register), index, size)
    b.prefetch(cell)
    b.prefetch(b.at(cell, size - 1))
    _settle(stage, update)
    for name, saved in _saved_inputs(stage, update).items():
        saved.write(stage.field(*name).read())
    b.write(_slot(stage, update), constant(1, 8))


def _settle(stage: Stage, update: Update) -> None:
    b, slot = stage.b, _slot(stage, update)
    with b.if_then(b.is_set(b.read(slot, 8))):
        stage.stand_ins = _saved_inputs(stage, update)
        run_primitives(stage, update.primitives)
        stage.stand_ins = {}
        b.write(slot, constant(0, 8))


def _slot(stage: Stage, update: Update) -> Value:
    arrays = stage.b.get(stage.pipeline, Pipeline, "arrays")
    return stage.b.at(arrays, array_layout(stage.program).postponed[update.register])


def _saved_inputs(stage: Stage, update: Update) -> dict[FieldName, NativeField]:
    slot, saved = _slot(stage, update), {}
    for name, offset in update.inputs.items():
        spec, place = stage.program.field(*name), stage.b.at(slot, offset)
        saved[name] = NativeField(stage.b, place, cell_bytes(spec.width), spec.width, spec.signed)
    return saved


@lru_cache(maxsize=8)
def _updates(program: Program) -> dict[str, Update]:
    """For each register, one action at most."""
    source = program.source
    mentions = Counter(mentioned_fields(list(source.values()), {}))
    outside_actions = _registers([source["parsers"], source["deparsers"]])
    found = (_as_update(program, each["primitives"], mentions) for each in source["actions"])
    return {u.register: u for u in found if u and u.register not in outside_actions}


def _as_update(program: Program, primitives: Json, mentions: Counter[FieldName]) -> Update | None:
    operations = [each["op"] for each in primitives if each["op"] != "assign"]
    if operations != ["register_read", "register_write"]:
        return None
    register, *others = _registers(primitives)
    array = program.registers[register]
    if others or array["size"] * cell_bytes(array["bitwidth"]) < _LARGE_REGISTER_BYTES:
        return None
    if any(operand["type"] not in _PLAIN_OPERANDS for operand in _operands(primitives)):
        return None
    inputs: dict[FieldName, int] = {}
    written: set[FieldName] = set()
    end = 1
    for target, *sources in (primitive["parameters"] for primitive in primitives):
        for name in mentioned_fields(sources, {}):
            if name not in written and name not in inputs:
                inputs[name] = end
                end += cell_bytes(program.field(*name).width)
        written.update(mentioned_fields(target, {}))
    own_mentions = Counter(mentioned_fields(primitives, {}))
    leaves_no_trace = all(
        program.is_metadata(name[0])
        and name[0] != STANDARD_METADATA
        and name not in inputs
        and mentions[name] == own_mentions[name]
        for name in written
    )
    fits = end <= POSTPONED_BYTES
    return Update(register, primitives, inputs) if leaves_no_trace and fits else None


def _registers(node: Json) -> set[str]:
    return {each["value"] for each in _operands(node) if each["type"] == "register_array"}


def _operands(node: Json) -> Iterator[Json]:
    if isinstance(node, dict) and "type" in node:
        yield node
    if isinstance(node, dict | list):
        for child in node.values() if isinstance(node, dict) else node:
            yield from _operands(child)

"""Updates of a large register that wait in a log, and are then made all at once.

A sketch's cells are seldom in the cache, and to wait for one takes longer than the rest of a hop.
In a tight loop, the processor waits for many together. An action that only folds values into a
register tells the packet nothing, so it can log those values and run later. It runs before
anything else touches that register, so no result changes.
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
from p4fabric_engine.program.arrays import LOG_BYTES, array_layout
from p4fabric_engine.program.model import ActionSpec, FieldName, Json, Program
from p4fabric_engine.program.phv import STANDARD_METADATA, mentioned_fields
from p4fabric_engine.program.records import cell_bytes

_ROWS_AHEAD = 32
_PLAIN_OPERANDS = {"field", "hexstr", "bool", "expression", "register_array"}


@dataclass(frozen=True)
class Update:
    """Each input lies at its offset in a row of the register's log."""

    register: str
    primitives: Json
    inputs: Mapping[FieldName, int]
    row_bytes: int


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
    b, count = stage.b, _row_count(stage, update)
    row = b.read(count, 64)
    for name, saved in _saved_inputs(stage, update, row).items():
        saved.write(stage.field(*name).read())
    b.write(count, b.add(row, constant(1)))
    last_row = constant(LOG_BYTES // update.row_bytes - 1)
    with b.if_then(b.icmp_unsigned("==", row, last_row), likely=False):
        _settle(stage, update)


def _settle(stage: Stage, update: Update) -> None:
    b, count = stage.b, _row_count(stage, update)
    rows = b.read(count, 64)
    with b.each_index(rows) as row:
        later = b.least(b.add(row, constant(_ROWS_AHEAD)), b.sub(rows, constant(1)))
        stage.stand_ins = _saved_inputs(stage, update, later)
        _fetch_cell(stage, update)
        stage.stand_ins = _saved_inputs(stage, update, row)
        run_primitives(stage, update.primitives)
        stage.stand_ins = {}
    b.write(count, constant(0))


def _fetch_cell(stage: Stage, update: Update) -> None:
    b, operations = stage.b, [primitive["op"] for primitive in update.primitives]
    first_read = operations.index("register_read")
    run_primitives(stage, update.primitives[:first_read])
    index = index_of(stage, update.primitives[first_read]["parameters"][2])
    size = cell_bytes(stage.program.registers[update.register]["bitwidth"])
    cell = b.element(stage.array(update.register), index, size)
    b.prefetch(cell)
    b.prefetch(b.at(cell, size - 1))


def _row_count(stage: Stage, update: Update) -> Value:
    return stage.in_arrays(array_layout(stage.program).log_counts[update.register])


def _saved_inputs(stage: Stage, update: Update, row: Value) -> dict[FieldName, NativeField]:
    log = stage.in_arrays(array_layout(stage.program).logs[update.register])
    start, saved = stage.b.element(log, row, update.row_bytes), {}
    for name, offset in update.inputs.items():
        spec, place = stage.program.field(*name), stage.b.at(start, offset)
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
    if others or register not in array_layout(program).logs:
        return None
    if any(operand["type"] not in _PLAIN_OPERANDS for operand in _operands(primitives)):
        return None
    inputs: dict[FieldName, int] = {}
    written: set[FieldName] = set()
    end = 0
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
    fits = 0 < end <= LOG_BYTES
    return Update(register, primitives, inputs, end) if leaves_no_trace and fits else None


def _registers(node: Json) -> set[str]:
    return {each["value"] for each in _operands(node) if each["type"] == "register_array"}


def _operands(node: Json) -> Iterator[Json]:
    if isinstance(node, dict) and "type" in node:
        yield node
    if isinstance(node, dict | list):
        for child in node.values() if isinstance(node, dict) else node:
            yield from _operands(child)

"""A control: a graph of conditions and tables, with each table's actions written in place."""

from collections.abc import Mapping

from p4fabric_engine.compiler.builder import NULL_PTR, Block, Value, constant
from p4fabric_engine.compiler.expressions import truth
from p4fabric_engine.compiler.externs import colour_packet, count_packet
from p4fabric_engine.compiler.hashes import calculate
from p4fabric_engine.compiler.lookups import find_entry, lookup_of
from p4fabric_engine.compiler.postponing import run_or_postpone
from p4fabric_engine.compiler.stage import Stage
from p4fabric_engine.program.model import ActionSpec, KeySpec, TableSpec, unsupported, word_count
from p4fabric_engine.program.records import WORD_BYTES, Choices, Lookup, Pipeline, Usage
from p4fabric_engine.program.slots import slot_layout


def apply_control(stage: Stage, name: str, assumed_actions: Mapping[str, str]) -> None:
    """`assumed_actions` gives, for some keyless tables, the action that they are known to have."""
    b, control = stage.b, stage.program.controls[name]
    if control.get("action_calls"):
        raise unsupported("action calls outside tables")
    nodes = [*control["conditionals"], *control["tables"]]
    blocks = {node["name"]: b.append_basic_block("node") for node in nodes}
    stage.exit = blocks[None] = b.append_basic_block("exit")
    b.branch(blocks[control["init_table"]])
    for node in control["conditionals"]:
        b.position_at_end(blocks[node["name"]])
        condition = truth(stage, node["expression"])
        b.cbranch(condition, blocks[node["true_next"]], blocks[node["false_next"]])
    for node in control["tables"]:
        b.position_at_end(blocks[node["name"]])
        table = stage.program.tables[node["name"]]
        _apply_table(stage, table, assumed_actions.get(table.name, table.fixed_action), blocks)
    b.position_at_end(stage.exit)


def _apply_table(
    stage: Stage, table: TableSpec, known_action: str | None, blocks: Mapping[str | None, Block]
) -> None:
    b, following = stage.b, table.source["next_tables"]
    hit, call = _select_call(stage, table) if table.has_state else (constant(0, 1), NULL_PTR)

    def go_on(action: str | None) -> None:
        if "__HIT__" in following or "__MISS__" in following:
            usual = table.source["base_default_next"]
            b.cbranch(hit, *(blocks[following.get(key, usual)] for key in ("__HIT__", "__MISS__")))
        else:
            b.branch(blocks[following.get(action, table.source["base_default_next"])])

    if known_action:
        _run_action(stage, table.actions[known_action], call)
        go_on(known_action)
        return
    no_action = b.append_basic_block("no_action")
    if table.action_profile:
        b.jump_if(b.not_(b.is_set(call)), no_action)
    cases = b.switch(b.read(call, 64), no_action)
    for action in table.actions.values():
        b.position_at_end(b.append_basic_block("action"))
        cases.add_case(constant(action.code), b.block)
        _run_action(stage, action, call)
        go_on(action.name)
    b.position_at_end(no_action)
    go_on(None)


def _select_call(stage: Stage, table: TableSpec) -> tuple[Value, Value]:
    """Whether an entry matched, and the call to make."""
    b, layout = stage.b, slot_layout(table)
    found = find_entry(stage, table, [_key_value(stage, key) for key in table.keys])
    hit = b.is_set(found)
    slot = b.select(hit, found, b.get(lookup_of(stage, table), Lookup, "default"))
    if layout.has_usage:
        _note_use(stage, table, b.read_pointer(b.at(slot, layout.usage)), hit)
    call = b.at(slot, layout.call)
    return hit, _choose(stage, table.action_profile, call) if table.action_profile else call


def _note_use(stage: Stage, table: TableSpec, usage: Value, hit: Value) -> None:
    b, source = stage.b, table.source
    if source["with_counters"]:
        count_packet(stage, b.member(usage, Usage, "counter"))
    if source["support_timeout"]:
        b.put(usage, Usage, "last_hit_ps", b.get(stage.pipeline, Pipeline, "now_ps"))
    if source["direct_meters"]:
        array = stage.program.named("meter_arrays")[source["direct_meters"]]
        with b.if_then(hit):
            result = stage.field(*array["result_target"])
            colour_packet(stage, array, b.get(usage, Usage, "meter"), result)


def _key_value(stage: Stage, key: KeySpec) -> Value:
    assert key.field
    value = stage.field(*key.field).read()
    return value if key.mask is None else stage.b.and_(value, constant(key.mask, key.width))


def _choose(stage: Stage, profile: str, place: Value) -> Value:
    """The call of a member or of one of a group's members, or null if there is none."""
    b, selector = stage.b, stage.program.action_profiles[profile].get("selector")
    choices, chosen = b.read_pointer(place), b.variable(NULL_PTR)
    b.store(NULL_PTR, chosen)
    with b.if_then(b.is_set(choices)):
        count, calls = b.get(choices, Choices, "count"), b.get(choices, Choices, "calls")
        with b.if_then(b.is_set(count)):
            b.store(b.read_pointer(calls), chosen)
        if selector:
            with b.if_then(b.icmp_unsigned(">", count, constant(1))):
                index = b.urem(calculate(stage, selector), count)
                b.store(b.read_pointer(b.element(calls, index, WORD_BYTES)), chosen)
    return b.read_pointer(chosen)


def _run_action(stage: Stage, action: ActionSpec, call: Value) -> None:
    arguments, offset = [], WORD_BYTES
    for width in action.widths:
        size = WORD_BYTES * word_count(width)
        arguments.append(stage.b.resize(stage.b.read(stage.b.at(call, offset), 8 * size), width))
        offset += size
    run_or_postpone(stage, action, arguments)

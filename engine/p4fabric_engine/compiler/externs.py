"""v1model's externs. An index out of bounds reads zero and changes nothing."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from p4fabric_engine.compiler import runtime
from p4fabric_engine.compiler.builder import Value, constant
from p4fabric_engine.compiler.expressions import field_of, index_of, number, truth
from p4fabric_engine.compiler.hashes import calculate
from p4fabric_engine.compiler.stage import Stage
from p4fabric_engine.compiler.storage import FieldRef
from p4fabric_engine.native.kernels import EntryPoint
from p4fabric_engine.program.arrays import PORT_DEPTHS, QUEUE_DEPTHS
from p4fabric_engine.program.model import Json
from p4fabric_engine.program.records import (
    CLONE_REQUESTED,
    DROP_PORT,
    Counter,
    Meter,
    Phv,
    Pipeline,
    cell_bytes,
)

_DEPTHS: dict[str, EntryPoint[..., int]] = {
    PORT_DEPTHS: runtime.port_depth,
    QUEUE_DEPTHS: runtime.queue_depth,
}


def count_packet(stage: Stage, counter: Value) -> None:
    stage.b.add_to(counter, Counter, "packets", constant(1))
    stage.b.add_to(counter, Counter, "bytes", stage.packet_value("length"))


def colour_packet(stage: Stage, array: Json, meter: Value, result: FieldRef) -> None:
    amount = stage.packet_value("length") if array["type"] == "bytes" else constant(1)
    _assign(
        stage, result, stage.b.call_runtime(runtime.meter_colour, stage.pipeline, meter, amount)
    )


def _assign(stage: Stage, field: FieldRef, value: Value) -> None:
    field.write(stage.b.resize(value, field.width))


def _word(stage: Stage, node: Json) -> Value:
    return number(stage, node).low_bits(64)


@contextmanager
def _element(stage: Stage, array: Json, index_node: Json, size: int) -> Iterator[Value]:
    b, index = stage.b, index_of(stage, index_node)
    with b.if_then(b.icmp_unsigned("<", index, constant(array["size"])), likely=True):
        yield b.element(stage.array(array["name"]), index, size)


def _register_read(stage: Stage, to: Json, name: Json, index: Json) -> None:
    b, array = stage.b, stage.program.registers[name["value"]]
    size, width = cell_bytes(array["bitwidth"]), array["bitwidth"]
    value = b.variable(constant(0, 8 * size))
    b.write(value, constant(0, 8 * size))
    with _element(stage, array, index, size) as cell:
        if ask := _DEPTHS.get(array["name"]):
            depth = b.call_runtime(ask, stage.pipeline, index_of(stage, index))
            b.write(value, b.resize(depth, width))
        else:
            b.write(value, b.read(cell, 8 * size))
    _assign(stage, field_of(stage, to), b.resize(b.read(value, 8 * size), width))


def _register_write(stage: Stage, name: Json, index: Json, value: Json) -> None:
    b, array = stage.b, stage.program.registers[name["value"]]
    size = cell_bytes(array["bitwidth"])
    with _element(stage, array, index, size) as cell:
        b.write(cell, b.resize(number(stage, value).low_bits(array["bitwidth"]), 8 * size))


def _count(stage: Stage, name: Json, index: Json) -> None:
    with _element(stage, stage.program.counters[name["value"]], index, Counter.size()) as counter:
        count_packet(stage, counter)


def _execute_meter(stage: Stage, name: Json, index: Json, to: Json) -> None:
    array = stage.program.meters[name["value"]]
    with _element(stage, array, index, Meter.size()) as meter:
        colour_packet(stage, array, meter, field_of(stage, to))


def _hash(stage: Stage, to: Json, base: Json, calculation: Json, limit: Json) -> None:
    b, modulus = stage.b, _word(stage, limit)
    value = calculate(stage, stage.program.named("calculations")[calculation["value"]])
    value = b.urem(value, b.select(b.is_set(modulus), modulus, constant(1)))
    _assign(stage, field_of(stage, to), b.add(value, _word(stage, base)))


def _random(stage: Stage, to: Json, low: Json, high: Json) -> None:
    bounds = _word(stage, low), _word(stage, high)
    with stage.b.if_then(stage.b.icmp_unsigned("<=", *bounds)):
        value = stage.b.call_runtime(runtime.random_between, stage.pipeline, *bounds)
        _assign(stage, field_of(stage, to), value)


def _mark_to_drop(stage: Stage, metadata: Json = None) -> None:
    header = metadata["value"] if metadata else "standard_metadata"
    _assign(stage, stage.field(header, "egress_spec"), constant(DROP_PORT))
    _assign(stage, stage.field(header, "mcast_grp"), constant(0))


def _request(name: str) -> Callable[..., None]:
    """An extern whose last argument is left for the switch to act on."""

    def leave(stage: Stage, *arguments: Json) -> None:
        stage.b.put(stage.phv, Phv, name, _word(stage, arguments[-1]))

    return leave


def _clone(stage: Stage, session: Json, field_list: Json) -> None:
    requested = stage.b.or_(_word(stage, session), constant(CLONE_REQUESTED))
    stage.b.put(stage.phv, Phv, "clone_session", requested)
    _request("clone_list")(stage, field_list)


def _truncate(stage: Stage, length: Json) -> None:
    stage.b.put(stage.phv, Phv, "truncates", constant(1))
    _request("truncated_length")(stage, length)


def _assert(stage: Stage, condition: Json) -> None:
    """BMv2 would abort. Here one switch shares its process with many, so failures are counted."""
    failed = stage.b.resize(stage.b.not_(truth(stage, condition)), 64)
    stage.b.add_to(stage.pipeline, Pipeline, "failed_assertions", failed)


def _log_msg(stage: Stage, *arguments: Json) -> None:
    """Nothing, as in BMv2 without a log."""


EXTERNS: dict[str, Callable[..., None]] = {
    "register_read": _register_read,
    "register_write": _register_write,
    "count": _count,
    "execute_meter": _execute_meter,
    "modify_field_with_hash_based_offset": _hash,
    "modify_field_rng_uniform": _random,
    "mark_to_drop": _mark_to_drop,
    "drop": _mark_to_drop,
    "clone_ingress_pkt_to_egress": _clone,
    "clone_egress_pkt_to_egress": _clone,
    "resubmit": _request("resubmit_list"),
    "recirculate": _request("recirculate_list"),
    "generate_digest": _request("digest_list"),
    "truncate": _truncate,
    "assert": _assert,
    "assume": _assert,
    "log_msg": _log_msg,
}

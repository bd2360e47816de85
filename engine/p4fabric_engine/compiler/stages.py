"""The functions that a switch calls, as one LLVM module."""

from collections.abc import Iterator, Mapping
from itertools import groupby
from typing import Any

from llvmlite import ir

from p4fabric_engine.compiler.builder import I64, PTR, Builder, Value, constant
from p4fabric_engine.compiler.control import apply_control
from p4fabric_engine.compiler.expressions import number, truth
from p4fabric_engine.compiler.hashes import calculate
from p4fabric_engine.compiler.parser import ParserWriter
from p4fabric_engine.compiler.postponing import settle_all
from p4fabric_engine.compiler.stage import Stage
from p4fabric_engine.compiler.statements import run_primitives
from p4fabric_engine.compiler.storage import FieldRef
from p4fabric_engine.packet import Packet
from p4fabric_engine.program.model import Program, byte_count, unsupported
from p4fabric_engine.program.phv import phv_layout
from p4fabric_engine.program.records import Phv, Pipeline

STAGES = ("inherit", "parse", "ingress", "egress", "deparse", "settle")


def build_module(program: Program, assumed_actions: Mapping[str, str]) -> Any:
    module = ir.Module("pipeline")
    _write_inherit(module, program)

    parse = Stage(module, "parse", program)
    ParserWriter(parse).write()
    for matches, target, value in _checksums(parse, "verify"):
        differs = parse.b.icmp_unsigned("!=", value, parse.b.resize(target.read(), 64))
        with parse.b.if_then(parse.b.and_(matches, differs)):
            parse.b.put(parse.phv, Phv, "checksum_error", constant(1))
    parse.b.ret(constant(0))
    parse.b.function.attributes.add("alwaysinline")

    ingress = Stage(module, "ingress", program)
    ingress.b.call(parse.b.function, ingress.b.function.args)
    apply_control(ingress, "ingress", assumed_actions)
    _return_digest(ingress)

    egress = Stage(module, "egress", program)
    apply_control(egress, "egress", assumed_actions)
    egress.b.ret(constant(0))

    _write_deparser(Stage(module, "deparse", program))

    settle = Stage(module, "settle", program)
    settle_all(settle)
    settle.b.ret(constant(0))
    return module


def _write_inherit(module: Any, program: Program) -> None:
    """inherit(phv, former, field list): metadata is zero, but for the list's fields of `former`."""
    function = ir.Function(module, ir.FunctionType(I64, [PTR, PTR, I64]), "inherit")
    b, layout = Builder(function), phv_layout(program)
    phv, former, list_id = function.args
    b.zero(phv, Phv.layout().fields["parsed_bytes"].offset)
    b.zero(b.at(phv, Phv.size()), layout.headers_offset - Phv.size())
    for field_list in program.source.get("field_lists", ()):
        with b.if_then(b.icmp_unsigned("==", list_id, constant(field_list["id"]))):
            for element in field_list["elements"]:
                cell = element["type"] == "field" and layout.metadata.get(tuple(element["value"]))
                if cell:
                    b.move(b.at(phv, cell.offset), b.at(former, cell.offset), cell.size)
    b.ret(constant(0))


def _checksums(stage: Stage, purpose: str) -> Iterator[tuple[Value, FieldRef, Value]]:
    """Within the condition of each: whether its target is valid, the target, and its value."""
    calculations = stage.program.named("calculations")
    for checksum in stage.program.source["checksums"]:
        if not checksum.get(purpose, True):
            continue
        if checksum["type"] != "generic":
            raise unsupported(f"the checksum type {checksum['type']}")
        condition = checksum.get("if_cond")
        with stage.b.if_then(truth(stage, condition) if condition else constant(1, 1)):
            header, name = checksum["target"]
            value = calculate(stage, calculations[checksum["calculation"]])
            yield stage.is_present(header), stage.field(header, name), value


def _return_digest(stage: Stage) -> None:
    """As in BMv2, a digest has the values of the end of ingress. Returns how many bytes."""
    b = stage.b
    requested = b.get(stage.phv, Phv, "digest_list")
    for digest in stage.program.source["learn_lists"]:
        with b.if_then(b.icmp_unsigned("==", requested, constant(digest["id"])), likely=False):
            buffer, size = b.get(stage.pipeline, Pipeline, "digest"), 0
            for element in digest["elements"]:
                width = stage.program.element_bits(element)
                value = b.resize(number(stage, element).low_bits(width), 8 * byte_count(width))
                b.write(b.at(buffer, size), b.swap_bytes(value))
                size += byte_count(width)
            b.ret(constant(size))
    b.ret(constant(0))


def _write_deparser(stage: Stage) -> None:
    """Returns whether the packet's headers fitted in front of what was not parsed."""
    b, [deparser] = stage.b, stage.program.source["deparsers"]
    for _, target, value in _checksums(stage, "update"):
        target.write(b.resize(value, target.width))
    run_primitives(stage, deparser.get("primitives", ()))
    parsed, held = b.get(stage.phv, Phv, "parsed_bytes"), stage.packet_value("held")
    unparsed, capacity = b.sub(held, b.least(held, parsed)), stage.packet_value("capacity")
    touched, so_far = b.get(stage.phv, Phv, "touched"), b.variable(constant(0))
    b.store(unparsed, so_far)
    # From the last header to the first, as a packet grows to the left.
    for bit, names in groupby(
        reversed(deparser["order"]),
        lambda name: stage.layout.span_bit(stage.layout.headers[name].offset),
    ):
        with b.if_then(b.is_set(b.and_(touched, constant(bit)))):
            for header in map(stage.header, names):
                with b.if_then(header.valid.read()):
                    held = b.add(b.load(so_far, typ=I64), header.wire_bytes())
                    with b.if_then(b.icmp_unsigned(">", held, capacity), likely=False):
                        b.ret(constant(0))
                    header.emit(stage.first_byte(held))
                    b.store(held, so_far)
    held = b.load(so_far, typ=I64)
    b.put(stage.packet, Packet, "held", held)
    b.add_to(stage.packet, Packet, "length", b.sub(b.sub(held, unparsed), parsed))
    b.ret(constant(1))

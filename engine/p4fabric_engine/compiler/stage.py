"""One native function being written, and the names that its code can use."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

from llvmlite import ir

from p4fabric_engine.compiler.builder import I64, PTR, Block, Builder, Value, constant
from p4fabric_engine.compiler.storage import FieldRef, HeaderRef, NativeField, StackRef
from p4fabric_engine.packet import Packet
from p4fabric_engine.program.arrays import array_layout
from p4fabric_engine.program.model import VALID, FieldName, Program, unsupported
from p4fabric_engine.program.phv import phv_layout
from p4fabric_engine.program.records import Phv, Pipeline, cell_bytes


class Stage:
    """A function of (Pipeline, Phv, Packet), which returns an integer."""

    def __init__(self, module: Any, name: str, program: Program) -> None:
        function = ir.Function(module, ir.FunctionType(I64, [PTR, PTR, PTR]), name)
        for argument in function.args:
            argument.add_attribute("noalias")
        self.pipeline, self.phv, self.packet = function.args
        self.b = Builder(function)
        self.program, self.layout = program, phv_layout(program)
        self.arguments: Sequence[Value] = ()  # of the action being written
        self.exit: Block = None  # where P4's `exit` goes
        self.lookahead: Callable[[int, int], Value] = _no_lookahead
        self.stand_ins: Mapping[FieldName, FieldRef] = {}  # for the fields of an earlier packet
        self._temporaries: dict[FieldName, Value] = {}

    def header(self, name: str) -> HeaderRef:
        if name in self.layout.metadata_names:
            raise unsupported(f"using the metadata {name} as a header")
        place = self.layout.headers.get(name) or self.layout.unions[name]
        base, touch = self.b.at(self.phv, place.offset), partial(self._touch, place.offset)
        return HeaderRef(self.b, place.shape, base, touch, place.member)

    def stack(self, name: str) -> StackRef:
        stack = self.layout.stacks[name]
        return StackRef(self.b, stack, self.phv, partial(self._touch, stack.offset))

    def _touch(self, offset: int) -> None:
        b, bit = self.b, constant(self.layout.span_bit(offset))
        b.put(self.phv, Phv, "touched", b.or_(b.get(self.phv, Phv, "touched"), bit))

    def field(self, header: str, name: str) -> FieldRef:
        if (header, name) in self.stand_ins:
            return self.stand_ins[header, name]
        if header not in self.layout.metadata_names:
            return self.header(header).field(name)
        spec = self.program.field(header, name)
        if cell := self.layout.metadata.get((header, name)):
            place = self.b.at(self.phv, cell.offset)
            return NativeField(self.b, place, cell.size, spec.width, spec.signed)
        size = cell_bytes(spec.width)
        if (header, name) not in self._temporaries:
            # Metadata is always valid, and otherwise starts as zero.
            self._temporaries[header, name] = self.b.variable(constant(name == VALID, 8 * size))
        return NativeField(self.b, self._temporaries[header, name], size, spec.width, spec.signed)

    def is_present(self, header: str) -> Value:
        """Whether a hash or a checksum sees this header."""
        always = self.program.is_metadata(header)
        return constant(1, 1) if always else self.header(header).valid.read()

    def array(self, name: str) -> Value:
        """The first element of a register, counter or meter array."""
        return self.in_arrays(array_layout(self.program).offsets[name])

    def in_arrays(self, offset: int) -> Value:
        return self.b.at(self.b.get(self.pipeline, Pipeline, "arrays"), offset)

    def packet_value(self, name: str) -> Value:
        return self.b.get(self.packet, Packet, name)

    def first_byte(self, held: Value) -> Value:
        return self.b.at(self.packet, self.b.neg(held))


def _no_lookahead(offset_bits: int, width: int) -> Value:
    raise unsupported("lookahead outside a parser")

"""Hashes and checksums over a list of fields, packed as BMv2 packs them.

Fields follow each other from the top bit, those of invalid headers are left out, and the end is
padded with zeros to a whole byte.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field

from p4fabric_engine.compiler.builder import I64, Builder, Value, constant
from p4fabric_engine.compiler.expressions import literal
from p4fabric_engine.compiler.hash_algorithms import Bits, algorithm_named
from p4fabric_engine.compiler.stage import Stage
from p4fabric_engine.compiler.storage import WireField, read_wire_bits
from p4fabric_engine.program.model import Json, byte_count, unsupported
from p4fabric_engine.program.records import Phv


@dataclass
class _Run:
    """Neighbouring inputs that are all there or all left out. A varbit is a run of its own."""

    header: str | None  # None for what is always there
    inputs: list[WireField | Value] = field(default_factory=list)
    width: int = 0

    @property
    def varbit(self) -> WireField | None:
        first = self.inputs[0]
        return first if isinstance(first, WireField) and first.spec.varbit else None


def calculate(stage: Stage, calculation: Json) -> Value:
    """The result, as an i64."""
    inputs = calculation["input"]
    runs = _runs(stage, [each for each in inputs if each["type"] != "payload"])
    aligned = next((index for index, run in enumerate(runs) if run.width % 8), len(runs))
    hasher = _Hasher(stage, calculation["algo"])
    for run in runs[:aligned]:
        hasher.absorb_run(run)
    if len(runs) - aligned == 1:
        hasher.absorb_run(runs[-1])
    elif runs[aligned:]:
        hasher.absorb_unaligned(runs[aligned:])
    if any(each["type"] == "payload" for each in inputs):
        hasher.absorb_payload()
    return hasher.result()


def _runs(stage: Stage, inputs: Sequence[Json]) -> list[_Run]:
    runs: list[_Run] = []
    for each in inputs:
        header = None
        if each["type"] == "hexstr":
            value, width = constant(literal(each), each["bitwidth"]), each["bitwidth"]
        elif each["type"] == "field":
            reference = stage.field(*each["value"])
            value = reference if isinstance(reference, WireField) else reference.read()
            width = reference.width
            header = None if stage.program.is_metadata(each["value"][0]) else each["value"][0]
        else:
            raise unsupported(f"a {each['type']} as input to a hash")
        is_varbit = isinstance(value, WireField) and value.spec.varbit
        if not runs or runs[-1].header != header or runs[-1].varbit or is_varbit:
            runs.append(_Run(header))
        runs[-1].inputs.append(value)
        runs[-1].width += width
    return runs


def _bits_of_value(b: Builder, value: Value) -> Bits:
    width = value.type.width
    return Bits(width, lambda start, count: b.bits_of(value, width - start - count, count))


def _bits_of_header(b: Builder, first: WireField, width: int) -> Bits:
    header, offset = first.header.start, first.spec.offset_bits
    return Bits(width, lambda start, count: read_wire_bits(b, header, offset + start, count))


def _bits_of_run(b: Builder, run: _Run) -> Bits:
    """Fields that adjoin in their header are read as one, whatever their boundaries."""
    pieces: list[Bits] = []
    first = None
    for each in run.inputs:
        if not isinstance(each, WireField):
            first = None
            pieces.append(_bits_of_value(b, each))
        elif first and first.spec.offset_bits + pieces[-1].width == each.spec.offset_bits:
            pieces[-1] = _bits_of_header(b, first, pieces[-1].width + each.width)
        else:
            first = each
            pieces.append(_bits_of_header(b, each, each.width))
    if padding := -run.width % 8:
        pieces.append(_bits_of_value(b, constant(0, padding)))

    def slice_across(start: int, count: int) -> Value:
        parts = []
        for piece in pieces:
            low, high = max(start, 0), min(start + count, piece.width)
            if low < high:
                parts.append(piece.slice(low, high - low))
            start -= piece.width
        return b.concatenate(parts)

    return Bits(run.width + padding, slice_across)


class _Hasher:
    def __init__(self, stage: Stage, algorithm: str) -> None:
        self.stage, self.b = stage, stage.b
        self._algorithm = algorithm_named(algorithm)
        self._state, self._count = self.b.variable(constant(0)), self.b.variable(constant(0))
        self._keep(constant(self._algorithm.initial), constant(0))

    def absorb_run(self, run: _Run) -> None:
        with self.b.if_then(self._is_present(run)):
            if varbit := run.varbit:
                with self.b.each_index(varbit.header.varbit_bytes.read()) as index:
                    self._absorb_byte(self.b.read(self.b.at(varbit.start, index), 8))
            else:
                self._absorb(_bits_of_run(self.b, run))

    def absorb_unaligned(self, runs: Sequence[_Run]) -> None:
        """Where the bytes fall is known only once the packet is: pack them in one integer."""
        b, bits = self.b, 8 * byte_count(sum(run.width for run in runs)) + 8
        packed, length = constant(0, bits), constant(0, bits)
        for run in runs:
            if run.varbit:
                raise unsupported("a varbit that does not start on a byte of a hash's input")
            value = b.resize(_bits_of_run(b, run).slice(0, run.width), bits)
            placed = b.lshr(b.shl(value, constant(bits - run.width, bits)), length)
            present = self._is_present(run)
            packed = b.select(present, b.or_(packed, placed), packed)
            length = b.select(present, b.add(length, constant(run.width, bits)), length)
        buffer = b.scratch(bits // 8)
        b.write(buffer, b.swap_bytes(packed))
        with b.each_index(b.lshr(b.add(b.resize(length, 64), constant(7)), constant(3))) as index:
            self._absorb_byte(b.read(b.at(buffer, index), 8))

    def absorb_payload(self) -> None:
        b, stage = self.b, self.stage
        held, parsed = stage.packet_value("held"), b.get(stage.phv, Phv, "parsed_bytes")
        zero = b.variable(constant(0, 8))
        with b.each_index(b.sub(stage.packet_value("length"), parsed)) as index:
            offset = b.add(parsed, index)
            stored = b.icmp_unsigned("<", offset, held)
            self._absorb_byte(
                b.read(b.select(stored, b.at(stage.first_byte(held), offset), zero), 8)
            )

    def result(self) -> Value:
        return self._algorithm.finish(self.b, *self._kept())

    def _is_present(self, run: _Run) -> Value:
        return self.stage.is_present(run.header) if run.header else constant(1, 1)

    def _absorb_byte(self, byte: Value) -> None:
        self._absorb(_bits_of_value(self.b, byte))

    def _absorb(self, data: Bits) -> None:
        state, count = self._kept()
        state = self._algorithm.absorb(self.b, state, count, data)
        self._keep(state, self.b.add(count, constant(data.width // 8)))

    def _kept(self) -> tuple[Value, Value]:
        return self.b.load(self._state, typ=I64), self.b.load(self._count, typ=I64)

    def _keep(self, state: Value, count: Value) -> None:
        self.b.store(state, self._state)
        self.b.store(count, self._count)

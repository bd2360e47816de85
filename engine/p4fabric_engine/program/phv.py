"""Where each header and metadata field lies in a packet's header vector.

Headers stay as they are on the wire, so that parsing and deparsing are plain copies and a field
costs something only where it is used. Metadata that one stage alone uses takes no room at all.
"""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise

from p4fabric_engine.cache import cached, source_digest
from p4fabric_engine.native.layout import dtype_of
from p4fabric_engine.program.model import FieldName, HeaderType, Json, Program, unsupported
from p4fabric_engine.program.records import WORD_BYTES, Phv, cell_bytes

STANDARD_METADATA = "standard_metadata"
# What p4c makes of a member of the struct in p4src/v1model/traffic_manager.p4.
_TRAFFIC_MANAGER_FIELD = re.compile(r"\w+\._traffic_manager_(\w+?)\d+")
VARBIT_LENGTH_BYTES = 2
STACK_INDEX_BYTES = 2
_QUEUE_BITS = 5
_SPAN_BYTES = 64
_MAX_SPANS = 64


def slot_bytes(header: HeaderType) -> int:
    """A header's bytes are followed by its valid flag, and then by its varbit's length."""
    return _whole_words(header.max_bytes + 1 + (VARBIT_LENGTH_BYTES if header.varbit else 0))


def _whole_words(size: int) -> int:
    return size + -size % WORD_BYTES


@dataclass(frozen=True)
class Shape:
    """A header, as one member, or a header union."""

    members: tuple[HeaderType, ...]
    names: tuple[str, ...] = ("",)

    def offset(self, member: int) -> int:
        return sum(slot_bytes(header) for header in self.members[:member])

    @property
    def size(self) -> int:
        return self.offset(len(self.members))


@dataclass(frozen=True)
class Place:
    shape: Shape
    offset: int
    member: int = 0


@dataclass(frozen=True)
class Stack:
    shape: Shape
    offset: int
    depth: int

    @property
    def next_index_offset(self) -> int:
        """After the elements, and a spare one that stands for every index out of bounds."""
        return self.offset + (self.depth + 1) * self.shape.size


@dataclass(frozen=True)
class Cell:
    offset: int
    size: int


class PhvLayout:
    """Headers lie in spans, so that a packet pays only for the spans that it touches."""

    def __init__(self, program: Program) -> None:
        self._program = program
        self._header_names = {each["id"]: each["name"] for each in program.source["headers"]}
        self.size = Phv.size()
        self.metadata: dict[FieldName, Cell] = {}
        self.headers: dict[str, Place] = {}
        self.unions: dict[str, Place] = {}
        self.stacks: dict[str, Stack] = {}
        self.metadata_names = {
            name
            for name, header in program.headers.items()
            if program.is_metadata(name) and not header.varbit
        }
        self._place_metadata()
        self.headers_offset = self.size = _whole_words(self.size)
        self._place_headers()
        self.spans = self._divide()

    def span_bit(self, offset: int) -> int:
        """The bit in `Phv.touched` of the header, union or stack that lies there."""
        return next(1 << n for n, span in enumerate(self.spans) if offset < span.offset + span.size)

    def _divide(self) -> list[Cell]:
        starts = {place.offset for place in self.headers.values()}
        for stack in self.stacks.values():
            starts -= set(range(stack.offset + 1, stack.next_index_offset))
        # Any two neighbours together are longer than this, which bounds their number.
        most = max(_SPAN_BYTES, 2 * self.size // (_MAX_SPANS - 1) + 1)
        spans: list[Cell] = []
        for start, end in pairwise([*sorted(starts), self.size]):
            first = spans.pop().offset if spans and end - spans[-1].offset <= most else start
            spans.append(Cell(first, end - first))
        return spans

    def _place_metadata(self) -> None:
        fixed = Phv.layout().fields
        for name in self._program.headers[STANDARD_METADATA].fields.keys() & fixed.keys():
            size = dtype_of(fixed[name].kind).itemsize
            self.metadata[STANDARD_METADATA, name] = Cell(fixed[name].offset, size)
        self._place_traffic_manager()
        carried = [
            (cell_bytes(self._program.field(*field).width), field)
            for field in _carried_fields(self._program)
            if field[0] in self.metadata_names and field not in self.metadata
        ]
        for size, field in sorted(carried, reverse=True):
            self.metadata[field] = Cell(self.size, size)
            self.size += size

    def _place_traffic_manager(self) -> None:
        for header in self.metadata_names:
            for name, spec in self._program.headers[header].fields.items():
                match = _TRAFFIC_MANAGER_FIELD.fullmatch(name)
                if match and (field := Phv.layout().fields.get(f"tm_{match[1]}")):
                    size = dtype_of(field.kind).itemsize
                    if spec.width > (_QUEUE_BITS if match[1].endswith("queue") else 8 * size):
                        raise unsupported(f"{spec.width} bits in traffic_manager.{match[1]}")
                    self.metadata[header, name] = Cell(field.offset, size)

    def _place_headers(self) -> None:
        program = self._program
        unions = {union["id"]: union for union in program.source.get("header_unions", ())}
        for name, stack in program.named("header_stacks").items():
            self._add_stack(name, [self._add_header(each) for each in stack["header_ids"]])
        for name, stack in program.named("header_union_stacks").items():
            self._add_stack(name, [self._add_union(unions[i]) for i in stack["header_union_ids"]])
        for union in unions.values():
            if union["name"] not in self.unions:
                self._add_union(union)
        for header_id, name in self._header_names.items():
            if name not in self.headers and name not in self.metadata_names:
                self._add_header(header_id)

    def _add_header(self, header_id: int) -> Place:
        name = self._header_names[header_id]
        place = self.headers[name] = Place(Shape((self._program.headers[name],)), self.size)
        self.size += place.shape.size
        return place

    def _add_union(self, union: Json) -> Place:
        headers = [self._header_names[header_id] for header_id in union["header_ids"]]
        declared = self._program.named("header_union_types")[union["union_type"]]["headers"]
        shape = Shape(
            tuple(self._program.headers[name] for name in headers),
            tuple(name for name, _ in declared),
        )
        for member, name in enumerate(headers):
            self.headers[name] = Place(shape, self.size, member)
        place = self.unions[union["name"]] = Place(shape, self.size)
        self.size += shape.size
        return place

    def _add_stack(self, name: str, elements: list[Place]) -> None:
        stack = self.stacks[name] = Stack(elements[0].shape, elements[0].offset, len(elements))
        self.size = _whole_words(stack.next_index_offset + STACK_INDEX_BYTES)


@lru_cache(maxsize=8)
def phv_layout(program: Program) -> PhvLayout:
    return PhvLayout(program)


def phv_bytes(program: Program) -> int:
    """From the disk, as a run whose code is cached has no other need of the layout."""
    inputs = source_digest(__name__), program.digest
    return int(cached(inputs, lambda: b"%d" % phv_layout(program).size))


def _carried_fields(program: Program) -> set[FieldName]:
    """The fields that more than one stage mentions, or that a field list preserves."""
    source = program.source
    verified = [each for each in source["checksums"] if each.get("verify", True)]
    updated = [each for each in source["checksums"] if each.get("update", True)]
    stages = [
        [source["parsers"], verified],
        [_control_parts(program, "ingress"), source["learn_lists"]],
        _control_parts(program, "egress"),
        [source["deparsers"], updated],
    ]
    calculations = program.named("calculations")
    mentions = Counter(
        field for stage in stages for field in set(mentioned_fields(stage, calculations))
    )
    preserved = set(mentioned_fields(source.get("field_lists", ()), calculations))
    return preserved | {field for field, count in mentions.items() if count > 1}


def _control_parts(program: Program, name: str) -> list[Json]:
    control, meters = program.controls[name], program.named("meter_arrays")
    tables = [program.tables[table["name"]] for table in control["tables"]]
    return [
        control,
        [action.primitives for table in tables for action in table.actions.values()],
        [meters.get(table.source.get("direct_meters")) for table in tables],
    ]


def mentioned_fields(node: Json, calculations: dict[str, Json]) -> Iterator[FieldName]:
    waiting = [node]
    while waiting:
        node = waiting.pop()
        if isinstance(node, list):
            waiting += node
        elif isinstance(node, dict):
            kind = node.get("type")
            if kind == "field":
                yield node["value"][0], node["value"][1]
            elif kind == "expression":
                waiting.append(node["value"])
            elif kind == "calculation":
                waiting.append(calculations.get(node["value"]))
            elif kind != "hexstr":
                targets = node.get("target"), node.get("result_target")
                yield from ((each[0], each[1]) for each in targets if isinstance(each, list))
                waiting += calculations.get(node.get("calculation", "")), *node.values()

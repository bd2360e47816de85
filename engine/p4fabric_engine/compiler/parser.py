"""The parser: a block of code for each state, and a cursor into the packet."""

from p4fabric_engine.compiler import runtime
from p4fabric_engine.compiler.builder import I64, NULL_PTR, Value, constant
from p4fabric_engine.compiler.expressions import field_of, index_of, number, truth
from p4fabric_engine.compiler.lookups import find_entry
from p4fabric_engine.compiler.stage import Stage
from p4fabric_engine.compiler.statements import assign, run_primitives
from p4fabric_engine.compiler.storage import HeaderRef, read_wire_bits
from p4fabric_engine.program.model import Json, byte_count, unsupported
from p4fabric_engine.program.records import Phv

_MAX_STATES_WITHOUT_EXTRACT = 1 << 16


class ParserWriter:
    def __init__(self, stage: Stage) -> None:
        self.stage, self.b = stage, stage.b
        self._cursor = self.b.variable(constant(0))
        self._idle_states = self.b.variable(constant(0))
        self._held, self._length = stage.packet_value("held"), stage.packet_value("length")
        self._end = stage.exit = self.b.append_basic_block("parsed")
        stage.lookahead = self._lookahead

    def write(self) -> None:
        b, stage, layout = self.b, self.stage, self.stage.layout
        [parser] = stage.program.source["parsers"]
        touched = b.get(stage.phv, Phv, "touched")
        for index, span in enumerate(layout.spans):
            with b.if_then(b.is_set(b.and_(touched, constant(1 << index)))):
                b.zero(b.at(stage.phv, span.offset), span.size)
        b.put(stage.phv, Phv, "touched", constant(0))
        b.put(stage.phv, Phv, "parser_error", constant(stage.program.errors["NoError"]))
        states = parser["parse_states"]
        self._blocks = {state["name"]: b.append_basic_block("state") for state in states}
        self._blocks[None] = self._end
        b.branch(self._blocks[parser["init_state"]])
        for state in states:
            b.position_at_end(self._blocks[state["name"]])
            if not any(map(self._takes_bytes, state["parser_ops"])):
                self._guard_against_spinning()
            for operation in state["parser_ops"]:
                self._operate(operation["op"], *operation["parameters"])
            self._transition(state)
        b.position_at_end(self._end)
        b.put(stage.phv, Phv, "parsed_bytes", self._position())

    def _takes_bytes(self, operation: Json) -> bool:
        if operation["op"] != "extract":
            return False
        [target] = operation["parameters"]
        headers = self.stage.program.headers
        return target["type"] != "regular" or headers[target["value"]].fixed_bytes > 0

    def _operate(self, operation: str, *parameters: Json) -> None:
        stage = self.stage
        match operation:
            case "extract" | "extract_VL":
                self._extract(*parameters)
            case "set":
                assign(stage, *parameters)
            case "verify":
                error = number(stage, parameters[1]).low_bits(64)
                self._fail_if(self.b.not_(truth(stage, parameters[0])), error)
            case "advance":
                count = self._whole_bytes(parameters[0])
                self._require(count)
                self._advance(count)
            case "primitive":
                run_primitives(stage, parameters)
            case _:
                raise unsupported(f"the parser operation {operation}")

    def _extract(self, target: Json, varbit_bits: Json = None) -> None:
        b, stage = self.b, self.stage
        if target["type"] == "regular":
            self._fill(stage.header(target["value"]), varbit_bits)
            return
        name, member = target["value"] if target["type"] == "union_stack" else (target["value"], "")
        stack = stage.stack(name)
        index = stack.next_index.read()
        self._fail_if(b.icmp_unsigned(">=", index, constant(stack.stack.depth)), "StackOutOfBounds")
        self._fill(stack.element(index, stack.stack.shape.names.index(member)), varbit_bits)
        stack.next_index.write(b.add(index, constant(1)))

    def _fill(self, header: HeaderRef, varbit_bits: Json) -> None:
        b, most = self.b, header.type.max_bytes
        count = constant(header.type.fixed_bytes)
        if header.type.varbit:
            if varbit_bits is None:
                raise unsupported(f"extracting {header.type.name} without its varbit's length")
            varbit_bytes = self._whole_bytes(varbit_bits)
            count = b.add(count, varbit_bytes)
            self._require(count)
            self._fail_if(b.icmp_unsigned(">", count, constant(most)), "HeaderTooShort")
            header.clear()
            header.varbit_bytes.write(varbit_bytes)
        header.extract(self._peek(count, most))
        header.mark_valid()
        self._advance(count)

    def _lookahead(self, offset_bits: int, width: int) -> Value:
        count = byte_count(offset_bits + width)
        return read_wire_bits(self.b, self._peek(constant(count), count), offset_bits, width)

    def _peek(self, count: Value, most: int) -> Value:
        """The address of the next `count` bytes, which are at `most` so many."""
        b, position = self.b, self._position()
        source = b.variable(NULL_PTR)
        b.store(b.at(self.stage.first_byte(self._held), position), source)
        with b.if_then(b.icmp_unsigned(">", b.add(position, count), self._held), likely=False):
            self._require(count)
            padded = b.scratch(most)
            b.call_runtime(runtime.copy_past_held, padded, self.stage.packet, position, count)
            b.store(padded, source)
        return b.read_pointer(source)

    def _transition(self, state: Json) -> None:
        b = self.b
        fields = [self._key_field(each) for each in state["transition_key"]]
        padded = [b.resize(field, 8 * byte_count(field.type.width)) for field in fields]
        for transition in state["transitions"]:
            target, kind = self._blocks[transition["next_state"]], transition.get("type")
            if kind == "default" or transition["value"] == "default" or not fields:
                b.branch(target)
                return
            if kind == "parse_vset":
                b.jump_if(self._is_in_set(transition, fields), target)
                continue
            key, mask = b.concatenate(padded), int(transition["mask"] or "-1", 16)
            wanted = constant(int(transition["value"], 16) & mask, key.type.width)
            masked = b.and_(key, constant(mask, key.type.width))
            b.jump_if(b.icmp_unsigned("==", masked, wanted), target)
        b.branch(self._end)

    def _key_field(self, node: Json) -> Value:
        if node["type"] == "lookahead":
            return self._lookahead(*node["value"])
        return field_of(self.stage, node).read()

    def _is_in_set(self, transition: Json, fields: list[Value]) -> Value:
        value_set = self.stage.program.tables[transition["value"]]
        if transition["mask"]:
            raise unsupported(f"a mask on the value set {value_set.name}")
        key = self.b.resize(self.b.concatenate(fields), value_set.key_bits)
        return self.b.is_set(find_entry(self.stage, value_set, [key]))

    def _guard_against_spinning(self) -> None:
        b = self.b
        visits = b.add(b.load(self._idle_states, typ=I64), constant(1))
        b.store(visits, self._idle_states)
        too_many = b.icmp_unsigned(">", visits, constant(_MAX_STATES_WITHOUT_EXTRACT))
        self._fail_if(too_many, "ParserTimeout")

    def _whole_bytes(self, bits_node: Json) -> Value:
        bits = index_of(self.stage, bits_node)
        self._fail_if(self.b.is_set(self.b.resize(bits, 3)), "ParserInvalidArgument")
        return self.b.lshr(bits, constant(3))

    def _require(self, count: Value) -> None:
        end = self.b.add(self._position(), count)
        self._fail_if(self.b.icmp_unsigned(">", end, self._length), "PacketTooShort")

    def _fail_if(self, condition: Value, error: str | Value) -> None:
        code = constant(self.stage.program.errors[error]) if isinstance(error, str) else error
        with self.b.if_then(condition, likely=False):
            self.b.put(self.stage.phv, Phv, "parser_error", code)
            self.b.branch(self._end)

    def _position(self) -> Value:
        return self.b.load(self._cursor, typ=I64)

    def _advance(self, count: Value) -> None:
        self.b.store(self.b.add(self._position(), count), self._cursor)

"""BMv2's expressions, whose integers have no bounds, in LLVM's integers, which do.

A `Number` knows how many bits its exact value needs, and can yield any number of its low bits.
Sums, products and masks need only the low bits of their operands, so the code is no wider than
the field that it ends in.
"""

from collections.abc import Callable
from dataclasses import dataclass

from p4fabric_engine.compiler.builder import Builder, Value, constant
from p4fabric_engine.compiler.stage import Stage
from p4fabric_engine.compiler.storage import FieldRef, HeaderRef
from p4fabric_engine.program.model import Json, unsupported

_MAX_EXACT_BITS = 1 << 16
_COMPARISONS = ("==", "!=", "<", "<=", ">", ">=")
_LOGICAL = (*_COMPARISONS, "and", "or", "not", "d2b", "valid", "valid_union")
_HEADER_OPERATIONS = ("dereference_header_stack", "access_union_header")


@dataclass(frozen=True)
class Number:
    magnitude_bits: int  # the value is below 2 to this power, and no less than its negative
    signed: bool
    low_bits: Callable[[int], Value]

    @property
    def exact_bits(self) -> int:
        """With a sign bit."""
        if self.magnitude_bits > _MAX_EXACT_BITS:
            raise unsupported("a left shift without a bound on its result")
        return self.magnitude_bits + 1


def _known(b: Builder, value: Value, signed: bool = False) -> Number:
    return Number(value.type.width - signed, signed, lambda bits: b.resize(value, bits, signed))


def literal(node: Json) -> int:
    node = _unwrap(node)
    if isinstance(node, int):
        return node
    if node.get("type") != "hexstr":
        raise unsupported(f"an expression where p4c writes a constant ({node})")
    return int(node["value"], 16)


def _unwrap(node: Json) -> Json:
    while isinstance(node, dict) and node.get("type") == "expression":
        node = node["value"]
    return node


def header_of(stage: Stage, node: Json) -> HeaderRef:
    node = _unwrap(node)
    match node.get("op") or node["type"]:
        case "header" | "header_union":
            return stage.header(node["value"])
        case "dereference_header_stack" | "dereference_union_stack":
            return stage.stack(node["left"]["value"]).element(index_of(stage, node["right"]))
        case "access_union_header":
            return header_of(stage, node["left"]).members[literal(node["right"])]
        case other:
            raise unsupported(f"{other} as a header")


def field_of(stage: Stage, node: Json) -> FieldRef:
    node = _unwrap(node)
    match node.get("op") or node["type"]:
        case "field":
            return stage.field(*node["value"])
        case "stack_field":
            stack, name = node["value"]
            return stage.stack(stack).last().field(name)
        case "union_stack_field":
            stack, member, name = node["value"]
            index = stage.layout.stacks[stack].shape.names.index(member)
            return stage.stack(stack).last(index).field(name)
        case "access_field":
            header = header_of(stage, node["left"])
            return header.field([*header.type.fields, "$valid$"][literal(node["right"])])
        case other:
            raise unsupported(f"the expression {other}")


def index_of(stage: Stage, node: Json) -> Value:
    """An i64, which is too large for any array if the exact value is negative or does not fit."""
    value = number(stage, node)
    bits = max(64, value.exact_bits)
    return stage.b.resize(stage.b.least(value.low_bits(bits), constant(2**64 - 1, bits)), 64)


def number(stage: Stage, node: Json) -> Number:
    b, node = stage.b, _unwrap(node)
    kind = node.get("op") or node["type"]
    match kind:
        case "hexstr":
            value = literal(node)
            return Number(value.bit_length(), value < 0, lambda bits: constant(value, bits))
        case "runtime_data" | "local":
            return _known(b, stage.arguments[node["value"]])
        case "lookahead":
            return _known(b, stage.lookahead(*node["value"]))
        case "b2d":
            return _known(b, truth(stage, node["right"]))
        case _ if kind == "bool" or kind in _LOGICAL:
            return _known(b, truth(stage, node))
        case "?":
            return _choose(stage, node)
        case "~":
            operand = number(stage, node["right"])
            return Number(operand.magnitude_bits, True, lambda n: b.not_(operand.low_bits(n)))
        case "-" if node["left"] is None:
            operand = number(stage, node["right"])
            return Number(operand.magnitude_bits + 1, True, lambda n: b.neg(operand.low_bits(n)))
        case "+" | "-" | "*" | "&" | "|" | "^":
            return _modular(b, kind, number(stage, node["left"]), number(stage, node["right"]))
        case "<<" | ">>":
            return _shift(stage, kind, number(stage, node["left"]), node["right"])
        case "/" | "%":
            return _divide(b, kind, number(stage, node["left"]), number(stage, node["right"]))
        case "two_comp_mod":
            return _known(b, number(stage, node["left"]).low_bits(literal(node["right"])), True)
        case "sat_cast" | "usat_cast":
            width = literal(node["right"])
            return _saturate(b, number(stage, node["left"]), width, signed=kind == "sat_cast")
        case "size_stack" | "last_stack_index":
            size = stage.stack(node["right"]["value"]).next_index.read()
            return _known(b, b.sub(size, constant(kind == "last_stack_index")), True)
    field = field_of(stage, node)
    return _known(b, field.read(), field.signed)


def truth(stage: Stage, node: Json) -> Value:
    b, node = stage.b, _unwrap(node)
    match kind := node.get("op") or node["type"]:
        case "bool":
            return constant(node["value"], 1)
        case "and" | "or":
            combine = b.and_ if kind == "and" else b.or_
            return combine(truth(stage, node["left"]), truth(stage, node["right"]))
        case "not":
            return b.not_(truth(stage, node["right"]))
        case "valid":
            return header_of(stage, node["right"]).valid.read()
        case "valid_union":
            flags = [each.valid.read() for each in header_of(stage, node["right"]).members]
            return b.is_set(b.concatenate(flags))
        case "d2b":
            return truth(stage, node["right"])
        case _ if kind in _COMPARISONS:
            return _compare(stage, kind, _unwrap(node["left"]), node["right"])
    value = number(stage, node)
    return b.is_set(value.low_bits(value.exact_bits))


def _compare(stage: Stage, operation: str, left: Json, right: Json) -> Value:
    b, kind = stage.b, left.get("op") or left["type"]
    if kind in ("header", *_HEADER_OPERATIONS):
        same = header_of(stage, left).equals(header_of(stage, right))
    elif kind in ("header_union", "dereference_union_stack"):
        pairs = zip(header_of(stage, left).members, header_of(stage, right).members, strict=True)
        same = b.is_set(b.concatenate([one.equals(other) for one, other in pairs]))
    else:
        operands = number(stage, left), number(stage, right)
        if any(each.signed for each in operands):
            bits, compare = max(each.exact_bits for each in operands), b.icmp_signed
        else:
            bits, compare = max(1, *(each.exact_bits - 1 for each in operands)), b.icmp_unsigned
        return compare(operation, *(each.low_bits(bits) for each in operands))
    return same if operation == "==" else b.not_(same)


def _choose(stage: Stage, node: Json) -> Number:
    condition = truth(stage, node["cond"])
    one, other = number(stage, node["left"]), number(stage, node["right"])
    return Number(
        max(one.magnitude_bits, other.magnitude_bits),
        one.signed or other.signed,
        lambda bits: stage.b.select(condition, one.low_bits(bits), other.low_bits(bits)),
    )


def _modular(b: Builder, operation: str, left: Number, right: Number) -> Number:
    emit = {"+": b.add, "-": b.sub, "*": b.mul, "&": b.and_, "|": b.or_, "^": b.xor}[operation]
    magnitude = max(left.magnitude_bits, right.magnitude_bits) + (operation in "+-")
    signed = left.signed or right.signed or operation == "-"
    masks = [each.magnitude_bits for each in (left, right) if not each.signed]
    if operation == "*":
        magnitude = left.magnitude_bits + right.magnitude_bits + signed
    elif operation == "&" and masks:
        magnitude, signed = min(masks), False

    def low_bits(bits: int) -> Value:
        needed = min(bits, max(1, magnitude + signed))
        return b.resize(emit(left.low_bits(needed), right.low_bits(needed)), bits, signed)

    return Number(magnitude, signed, low_bits)


def _shift(stage: Stage, operation: str, value: Number, amount_node: Json) -> Number:
    b, amount = stage.b, index_of(stage, amount_node)
    fixed = literal(amount_node) if _unwrap(amount_node).get("type") == "hexstr" else None

    def shifted_left(bits: int) -> Value:
        shifted = b.shl(value.low_bits(bits), b.resize(amount, bits))
        return b.select(b.icmp_unsigned("<", amount, constant(bits)), shifted, constant(0, bits))

    def shifted_right(bits: int) -> Value:
        exact = value.low_bits(value.exact_bits)
        distance = b.resize(b.least(amount, constant(value.magnitude_bits)), value.exact_bits)
        return b.resize(b.ashr(exact, distance), bits, signed=True)

    if operation == ">>":
        return Number(max(0, value.magnitude_bits - (fixed or 0)), value.signed, shifted_right)
    most = 1 << min(32, number(stage, amount_node).magnitude_bits) if fixed is None else fixed
    return Number(value.magnitude_bits + most, value.signed, shifted_left)


def _divide(b: Builder, operation: str, left: Number, right: Number) -> Number:
    bits = max(left.exact_bits, right.exact_bits) + 1
    divisor = right.low_bits(bits)
    # P4 leaves division by zero undefined, and the processor would trap.
    divisor = b.select(b.is_set(divisor), divisor, constant(1, bits))
    result = (b.sdiv if operation == "/" else b.srem)(left.low_bits(bits), divisor)
    return _known(b, result, signed=True)


def _saturate(b: Builder, value: Number, width: int, signed: bool) -> Number:
    bits = max(value.exact_bits, width + 1)
    result, half = value.low_bits(bits), 1 << width - 1
    low, high = (-half, half - 1) if signed else (0, 2 * half - 1)
    for beyond, bound in (("<", constant(low, bits)), (">", constant(high, bits))):
        result = b.select(b.icmp_signed(beyond, result, bound), bound, result)
    return _known(b, b.resize(result, width), signed)

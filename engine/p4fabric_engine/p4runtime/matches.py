"""Match fields, between P4Runtime's messages and the tables' values and masks."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache

from finsy.proto import p4i, p4r
from google.protobuf.internal.containers import RepeatedCompositeFieldContainer

from p4fabric_engine.p4runtime.bytestrings import SYMBOL_BITS, decode, encode
from p4fabric_engine.p4runtime.errors import RpcError, invalid
from p4fabric_engine.program.model import ProgramError, unsupported
from p4fabric_engine.switch.tables import Masked, Match, Range, exactly, prefix_mask

_KINDS = {
    p4i.MatchField.EXACT: "exact",
    p4i.MatchField.LPM: "lpm",
    p4i.MatchField.TERNARY: "ternary",
    p4i.MatchField.RANGE: "range",
    p4i.MatchField.OPTIONAL: "optional",
}


@dataclass(frozen=True, slots=True)
class MatchField:
    id: int
    name: str
    kind: str  # the name of its member of `FieldMatch`
    width: int

    @property
    def anything(self) -> Masked | Range | None:
        """What it means to leave the field out."""
        if self.kind == "exact":
            return None
        return Range(0, (1 << self.width) - 1) if self.kind == "range" else Masked(0, 0)

    def decode(self, message: p4r.FieldMatch) -> Masked | Range:
        kind, width, name = self.kind, self.width, self.name
        if message.WhichOneof("field_match_type") != kind:
            raise invalid(f"the match kind of {name} is {kind}")
        given = getattr(message, kind)
        if kind == "range":
            ends = Range(decode(given.low, width, name), decode(given.high, width, name))
            if ends.low > ends.high:
                raise invalid(f"the range of {name} ends before it starts")
            if ends == self.anything:
                raise self._not_left_out()
            return ends
        value = decode(given.value, width, name)
        if kind == "lpm":
            if not 0 <= given.prefix_len <= width:
                raise invalid(f"a prefix of {name} has 1 to {width} bits, not {given.prefix_len}")
            mask = prefix_mask(given.prefix_len, width)
        elif kind == "ternary":
            mask = decode(given.mask, width, name)
        else:
            return exactly(value, width)
        if not mask:
            raise self._not_left_out()
        if value & ~mask:
            raise invalid(f"the value of {name}, {value:#x}, has bits outside its mask, {mask:#x}")
        return Masked(value, mask)

    def encode(self, match: Masked | Range, message: p4r.FieldMatch) -> None:
        message.field_id = self.id
        if isinstance(match, Range):
            message.range.low, message.range.high = encode(match.low), encode(match.high)
            return
        getattr(message, self.kind).value = encode(match.value)
        if self.kind == "lpm":
            message.lpm.prefix_len = match.mask.bit_count()
        elif self.kind == "ternary":
            message.ternary.mask = encode(match.mask)

    def _not_left_out(self) -> RpcError:
        return invalid(f"to match any {self.name}, leave the field out")


class MatchFormat:
    """The key of a table or of a value set."""

    def __init__(self, owner: str, fields: Sequence[p4i.MatchField]) -> None:
        self.fields = [_field(owner, field) for field in fields]
        self._owner = owner
        self._positions = {field.id: position for position, field in enumerate(self.fields)}
        # The switches of a fabric share this, and are sent much the same matches.
        self._remembered = lru_cache(4096)(self._decode)

    def decode(self, messages: Iterable[p4r.FieldMatch]) -> Match:
        return self._remembered(*[message.SerializeToString() for message in messages])

    def _decode(self, *encoded: bytes) -> Match:
        given: dict[int, Masked | Range] = {}
        for message in map(p4r.FieldMatch.FromString, encoded):
            position = self._positions.get(message.field_id)
            if position is None:
                raise invalid(f"{self._owner} has no match field with the id {message.field_id}")
            if position in given:
                raise invalid(f"{self.fields[position].name} is matched twice")
            given[position] = self.fields[position].decode(message)
        match = []
        for position, field in enumerate(self.fields):
            value = given.get(position) or field.anything
            if value is None:
                raise invalid(f"{field.name} is matched exactly, so it cannot be left out")
            match.append(value)
        return tuple(match)

    def encode(
        self, match: Match, messages: RepeatedCompositeFieldContainer[p4r.FieldMatch]
    ) -> None:
        """The default entry's match is empty."""
        for field, value in zip(self.fields, match, strict=False):
            if value != field.anything:
                field.encode(value, messages.add())


def _field(owner: str, field: p4i.MatchField) -> MatchField:
    name = f"{owner}'s {field.name or 'key'}"
    if field.match_type not in _KINDS:
        raise unsupported(f"the match kind {field.other_match_type!r} of {name}")
    if field.bitwidth < 0:
        raise ProgramError(f"the width of {name} is negative")
    return MatchField(field.id, name, _KINDS[field.match_type], field.bitwidth or SYMBOL_BITS)

"""Finding a table's entry, in the structure that `switch.tables` keeps."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from p4fabric_engine.compiler.builder import I64, NULL_PTR, Builder, Value, constant
from p4fabric_engine.compiler.stage import Stage
from p4fabric_engine.program.model import TableSpec, word_count
from p4fabric_engine.program.records import WORD_BYTES, Lookup, Pipeline
from p4fabric_engine.program.slots import KEY_HASH_MULTIPLIER, slot_layout


def lookup_of(stage: Stage, table: TableSpec) -> Value:
    lookups = stage.b.get(stage.pipeline, Pipeline, "lookups")
    return stage.b.element(lookups, table.index, Lookup.size())


def find_entry(stage: Stage, table: TableSpec, fields: Sequence[Value]) -> Value:
    """The slot of the best entry that matches these values of the key's fields, or null."""
    if not fields:
        return NULL_PTR
    b, lookup, layout = stage.b, lookup_of(stage, table), slot_layout(table)
    key = b.concatenate(fields)
    if table.is_directly_indexed:
        slot = b.element(b.get(lookup, Lookup, "slots"), key, layout.size)
        return b.select(b.is_set(b.read(slot, 64)), slot, NULL_PTR)
    best, best_rank = b.variable(NULL_PTR), b.variable(constant(0))
    b.store(NULL_PTR, best)
    b.store(constant(0), best_rank)
    found = b.append_basic_block("found")

    def outranks(rank: Value) -> Value:
        return b.icmp_unsigned(">", rank, b.load(best_rank, typ=I64))

    key_words = [b.bits_of(key, 64 * index, 64) for index in range(word_count(table.key_bits))]
    with b.count_from(constant(0)) as index:
        mask = b.element(b.get(lookup, Lookup, "masks"), index, WORD_BYTES * (1 + len(key_words)))
        top_rank = b.read(mask, 64)
        b.jump_if(b.not_(outranks(top_rank)), found)
        words = _masked(b, key_words, b.at(mask, WORD_BYTES))
        with _each_candidate(b, lookup, layout.size, words) as (slot, rank):
            if table.has_priorities:
                is_better = b.and_(outranks(rank), _are_in_range(b, table, slot, fields))
                words = _masked(b, key_words, b.at(slot, layout.mask))
            else:  # a rank stands for a mask
                is_better = b.icmp_unsigned("==", rank, top_rank)
            with b.if_then(b.and_(is_better, _are_at(b, words, b.at(slot, layout.key)))):
                b.store(slot, best)
                b.store(rank, best_rank)
                if not table.has_priorities:  # masks come longest first, so this is the best
                    b.branch(found)
    b.go_on_at(found)
    return b.read_pointer(best)


@contextmanager
def _each_candidate(
    b: Builder, lookup: Value, slot_bytes: int, words: Sequence[Value]
) -> Iterator[tuple[Value, Value]]:
    """Each slot and its rank, from where these words hash to as far as an empty one."""
    mixed, shift = constant(0), b.get(lookup, Lookup, "hash_shift")
    for word in words:
        mixed = b.mul(b.xor(mixed, word), constant(KEY_HASH_MULTIPLIER))
    exhausted = b.append_basic_block("exhausted")
    with b.count_from(b.lshr(mixed, shift)) as index:
        wrapped = b.and_(index, b.lshr(constant(-1), shift))
        slot = b.element(b.get(lookup, Lookup, "slots"), wrapped, slot_bytes)
        rank = b.read(slot, 64)
        b.jump_if(b.not_(b.is_set(rank)), exhausted)
        yield slot, rank
    b.go_on_at(exhausted)


def _word(b: Builder, place: Value, index: int) -> Value:
    return b.read(b.element(place, index, WORD_BYTES), 64)


def _masked(b: Builder, words: Sequence[Value], mask: Value) -> list[Value]:
    return [b.and_(word, _word(b, mask, index)) for index, word in enumerate(words)]


def _are_at(b: Builder, words: Sequence[Value], place: Value) -> Value:
    are_equal = constant(1, 1)
    for index, word in enumerate(words):
        are_equal = b.and_(are_equal, b.icmp_unsigned("==", word, _word(b, place, index)))
    return are_equal


def _are_in_range(b: Builder, table: TableSpec, slot: Value, fields: Sequence[Value]) -> Value:
    are_within, offset = constant(1, 1), slot_layout(table).range_ends
    for key, field in zip(table.keys, fields, strict=True):
        for within in (">=", "<=") if key.match == "range" else ():
            end = b.read(b.at(slot, offset), key.width)
            are_within = b.and_(are_within, b.icmp_unsigned(within, field, end))
            offset += WORD_BYTES * word_count(key.width)
    return are_within

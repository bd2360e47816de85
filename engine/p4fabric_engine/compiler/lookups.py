"""Finding a table's entry, in the structure that `switch.tables` keeps."""

from collections.abc import Sequence

from p4fabric_engine.compiler.builder import I64, NULL_PTR, Builder, Value, constant
from p4fabric_engine.compiler.stage import Stage
from p4fabric_engine.program.model import TableSpec, word_count
from p4fabric_engine.program.records import (
    KEY_HASH_MULTIPLIER,
    WORD_BYTES,
    Entry,
    KeyMask,
    Lookup,
    Pipeline,
)


def lookup_of(stage: Stage, table: TableSpec) -> Value:
    lookups = stage.b.get(stage.pipeline, Pipeline, "lookups")
    return stage.b.element(lookups, table.index, Lookup.size())


def find_entry(stage: Stage, table: TableSpec, fields: Sequence[Value]) -> Value:
    """The best entry that matches these values of the key's fields, or null."""
    if not fields:
        return NULL_PTR
    b, lookup = stage.b, lookup_of(stage, table)
    key = b.concatenate(fields)
    if table.is_directly_indexed:
        return b.read_pointer(b.element(b.get(lookup, Lookup, "buckets"), key, WORD_BYTES))
    best, best_rank = b.variable(NULL_PTR), b.variable(constant(0))
    b.store(NULL_PTR, best)
    b.store(constant(-1), best_rank)
    found = b.append_basic_block("found")

    def outranks(rank: Value) -> Value:
        return b.icmp_signed(">", rank, b.load(best_rank, typ=I64))

    with b.each_linked(b.get(lookup, Lookup, "masks"), KeyMask) as mask:
        b.jump_if(b.not_(outranks(b.get(mask, KeyMask, "top_rank"))), found)
        words = [
            b.and_(b.bits_of(key, 64 * index, 64), _word(b, mask, KeyMask.size(), index))
            for index in range(word_count(table.key_bits))
        ]
        with b.each_linked(_bucket(b, lookup, words), Entry) as entry:
            rank = b.get(entry, Entry, "rank")
            with b.if_then(b.and_(_matches(b, table, entry, mask, words, fields), outranks(rank))):
                b.store(entry, best)
                b.store(rank, best_rank)
                if not table.has_priorities:  # masks come longest first, so this is the best
                    b.branch(found)
    b.go_on_at(found)
    return b.read_pointer(best)


def _word(b: Builder, record: Value, record_bytes: int, index: int) -> Value:
    return b.read(b.at(record, record_bytes + WORD_BYTES * index), 64)


def _bucket(b: Builder, lookup: Value, words: Sequence[Value]) -> Value:
    mixed = constant(0)
    for word in words:
        mixed = b.mul(b.xor(mixed, word), constant(KEY_HASH_MULTIPLIER))
    index = b.lshr(mixed, b.get(lookup, Lookup, "bucket_shift"))
    return b.read_pointer(b.element(b.get(lookup, Lookup, "buckets"), index, WORD_BYTES))


def _matches(
    b: Builder,
    table: TableSpec,
    entry: Value,
    mask: Value,
    words: Sequence[Value],
    fields: Sequence[Value],
) -> Value:
    matches = b.icmp_unsigned("==", b.get(entry, Entry, "mask"), mask)
    for index, word in enumerate(words):
        matches = b.and_(matches, b.icmp_unsigned("==", word, _word(b, entry, Entry.size(), index)))
    offset = Entry.size() + WORD_BYTES * len(words)
    for key, field in zip(table.keys, fields, strict=True):
        for within in (">=", "<=") if key.match == "range" else ():
            end = b.read(b.at(entry, offset), key.width)
            matches = b.and_(matches, b.icmp_unsigned(within, field, end))
            offset += WORD_BYTES * word_count(key.width)
    return matches

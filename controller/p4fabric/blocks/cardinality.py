"""Fills lib/cardinality.p4. A key's rank is one more than the leading zeros of its hash."""

from p4fabric.blocks.curves import MAX_WORD, WORD_BITS, Span, point, spans
from p4fabric.entries import Entry, Match, Prefix, Ternary, entry

ONE_KEY = 256
_HASH_BITS = 16
_TOP_RANK = _HASH_BITS + 1
_RANK_MASK = 31
_LEADING_BITS = 5
_CERTAIN = 2**WORD_BITS


def cardinality_entries(name: str, buckets: int) -> list[Entry]:
    """`buckets` are those of each count. The mean error is about 0.66 / sqrt(buckets)."""

    def gain(rank: int, held: Ternary | None, priority: int, former: int) -> Entry:
        """A bucket of rank r is raised by one in 2^r of its keys."""
        match: dict[str, Match] = {"held": held, "rank": rank} if held else {"rank": rank}
        chance = (_CERTAIN >> former) // buckets - (_CERTAIN >> rank) // buckets
        return entry(f"{name}.gains", match, "add_misses", priority=priority, chance=chance)

    entries = []
    for rank in range(1, _TOP_RANK + 1):
        hashes = Prefix(1 << _HASH_BITS >> rank, min(rank, _HASH_BITS))
        entries += [
            entry(f"{name}.ranks", {"hashed": hashes}, "rank_as", value=rank, wide_value=rank),
            *(gain(rank, Ternary(former, MAX_WORD), 3, former) for former in range(rank)),
            gain(rank, Ternary(0, MAX_WORD - _RANK_MASK), 2, rank),  # as high already
            gain(rank, None, 1, 0),  # of an earlier window
        ]
    # The table goes by the chance of a miss, whose bits are those of a hit's, inverted.
    for hits in spans(WORD_BITS, _LEADING_BITS, from_bits=WORD_BITS - _TOP_RANK):
        misses = Span(_CERTAIN - hits.low - (1 << hits.free_bits), hits.free_bits)
        entries.append(point(f"{name}.steps", misses, ONE_KEY * _CERTAIN / hits.middle))
    return entries

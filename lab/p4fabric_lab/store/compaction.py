"""Which parts to merge, and which to delete.

Time is cut into buckets of 10 s, 100 s, 1,000 s and 10,000 s. Once a bucket has passed, a table's
parts in it become one. So a row is rewritten four times at most, and a day is about 60 files.
"""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from p4fabric_lab.store.manifest import Part

_BUCKETS_NS = tuple(10**power for power in range(10, 14))
_MAX_PART_BYTES = 128 * 10**6
# Parts are deleted whole, so each must be a small share of what is kept.
_LEAST_PARTS_KEPT = 8


@dataclass(frozen=True)
class Retention:
    age_ns: int
    size_bytes: int


def next_merge(parts: Sequence[Part], now_ns: int, retention: Retention) -> list[Part]:
    """Empty if there is nothing to merge."""
    most_bytes = min(_MAX_PART_BYTES, retention.size_bytes // _LEAST_PARTS_KEPT)
    for longest_ns in _BUCKETS_NS:
        width_ns = min(longest_ns, retention.age_ns // _LEAST_PARTS_KEPT)
        buckets = defaultdict(list)
        for part in parts:
            if (bucket := part.until_ns // width_ns) < now_ns // width_ns:
                buckets[part.table, part.revised, bucket].append(part)
        for group in buckets.values():
            if len(group) > 1 and sum(part.size_bytes for part in group) <= most_bytes:
                return group
    return []


def expired(
    parts: Sequence[Part], now_ns: int, retention: Retention, timeless: Collection[str]
) -> set[Part]:
    """The oldest go first. The last part of a `timeless` table stays, however old."""
    spared = {part.table: part for part in parts if part.table in timeless}
    excess_bytes = sum(part.size_bytes for part in parts) - retention.size_bytes
    doomed = set()
    for part in sorted(parts, key=lambda part: part.until_ns):
        if excess_bytes <= 0 and part.until_ns >= now_ns - retention.age_ns:
            break
        if spared.get(part.table) != part:
            doomed.add(part)
            excess_bytes -= part.size_bytes
    return doomed

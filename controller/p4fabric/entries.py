"""Table entries by name, apart from any one program's ids."""

from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple


class Prefix(NamedTuple):
    value: int
    length: int


class Ternary(NamedTuple):
    value: int
    mask: int


class Range(NamedTuple):
    low: int
    high: int


Match = int | Prefix | Ternary | Range
Key = tuple[tuple[str, Match], ...]
Arguments = tuple[tuple[str, int], ...]


class Entry(NamedTuple):
    """A name is the end of a P4 name, as much as is unique. No `match` means the default entry."""

    table: str
    match: Key | None
    priority: int
    action: str
    params: Arguments

    @property
    def key(self) -> object:
        """What a switch tells entries apart by."""
        return self[:3]


class EntrySet:
    """Entries that never change. One that many switches are given is encoded only once."""

    def __init__(self, entries: Iterable[Entry]) -> None:
        self.by_key: Mapping[object, Entry] = {each[:3]: each for each in entries}

    def __iter__(self) -> Iterator[Entry]:
        return iter(self.by_key.values())


def entry(
    table: str,
    match: Mapping[str, Match],
    action: str = "NoAction",
    /,
    *,
    priority: int = 0,
    **params: int,
) -> Entry:
    return Entry(table, tuple(match.items()), priority, action, tuple(params.items()))


def default_entry(table: str, action: str, /, **params: int) -> Entry:
    return Entry(table, None, 0, action, tuple(params.items()))

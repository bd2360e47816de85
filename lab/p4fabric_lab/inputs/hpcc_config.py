"""The HPCC simulator's config.txt, which PowerTCP's shares, as a list of keys and values.

Each key that is read is marked, so that those which had no effect can be named.
"""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from p4fabric_lab.inputs.place import Place
from p4fabric_lab.inputs.rows import Rows, parse_number, parse_whole

_KEY = re.compile(r"[A-Z][A-Z0-9]*(_[A-Z0-9]+)+")
# config_doc.txt explains each key in braces, and the simulator runs it as it is.
_EXPLANATION = re.compile(r"[ \t]\{.*")


def is_hpcc_config(text: str, path: Path) -> bool:
    first_word = next(iter(Rows(text, path)), [""])[0]
    return path.suffix.lower() not in (".yaml", ".yml", ".json") and is_hpcc_key(first_word)


def is_hpcc_key(word: str) -> bool:
    return bool(_KEY.fullmatch(word))


@dataclass(frozen=True)
class Entry:
    words: list[str]
    place: Place

    def word(self) -> str:
        if len(self.words) != 1:
            raise self.place.error(f"expected one value, not {len(self.words)}")
        return self.words[0]

    def number(self) -> float:
        return parse_number(self.word(), "the value", lambda: self.place)

    def whole(self) -> int:
        return parse_whole(self.word(), "the value", lambda: self.place)

    def wholes(self, names: str) -> list[int]:
        if len(self.words) != len(names.split()):
            raise self.place.error(f"expected '{names}'")
        return [parse_whole(word, "each value", lambda: self.place) for word in self.words]

    def switch(self) -> bool:
        if self.whole() > 1:
            raise self.place.error(f"expected 0 or 1, not {self.word()}")
        return bool(self.whole())

    def by_rate(self) -> dict[int, float]:
        count, *numbers = (parse_number(w, "each value", lambda: self.place) for w in self.words)
        if len(numbers) != 2 * count:
            raise self.place.error("expected a count, then that many pairs of a rate and a value")
        return {int(rate): value for rate, value in zip(numbers[::2], numbers[1::2], strict=True)}


Reader = Callable[[Entry], object]


class HpccConfig:
    def __init__(self, text: str, path: Path, notes: list[str]) -> None:
        self.path = path
        self._entries: dict[str, Entry] = {}
        self._read: set[str] = set()
        rows = Rows(_EXPLANATION.sub("", text), path)
        for key, *words in rows:
            if not is_hpcc_key(key):
                raise rows.place.error(f"expected a key such as CC_MODE, not {key[:40]!r}")
            if key in self._entries:
                notes.append(rows.place.at(key).says("replaces the value on an earlier line"))
            self.set(key, words, rows.place)

    def set(self, key: str, words: list[str], place: Place) -> None:
        if not words:
            raise place.at(key).error("no value is given")
        self._entries[key] = Entry(words, place.at(key))

    def get(self, key: str) -> Entry | None:
        self._read.add(key)
        return self._entries.get(key)

    def require(self, key: str, default: str | None = None) -> Entry:
        place = Place.of(self.path).at(key)
        if entry := self.get(key):
            return entry
        if default is None:
            raise place.error("this is required, and is missing")
        return Entry(default.split(), place)

    def unread(self) -> Iterator[tuple[str, Entry]]:
        return ((key, entry) for key, entry in self._entries.items() if key not in self._read)

"""Text files of numbers in columns, as the HPCC simulator and its relatives write them."""

import reprlib
import warnings
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import islice
from math import isfinite
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from p4fabric_lab.inputs.place import Place


def parse_number(word: str, what: str, place: Callable[[], Place]) -> float:
    """`place` is asked for only on failure, as a file may hold millions of numbers."""
    try:
        value = float(word)
    except ValueError:
        value = -1
    if value < 0 or not isfinite(value):
        raise place().error(f"{what} should be a number, 0 or more, not {word[:40]!r}")
    return value


def parse_whole(word: str, what: str, place: Callable[[], Place]) -> int:
    value = parse_number(word, what, place)
    if not value.is_integer():
        raise place().error(f"{what} should be a whole number, not {word[:40]!r}")
    return int(value)


class Rows:
    """The rows that are not blank or `#` comments. `place` is that of the row last taken."""

    def __init__(self, text: str, path: Path) -> None:
        self._path = path
        self._lines = text.replace(",", " ").splitlines()
        self._line = 0
        self._rows = self._split()

    def __iter__(self) -> Iterator[list[str]]:
        return self._rows

    @property
    def place(self) -> Place:
        return Place.of(self._path, self._line)

    def take(self, what: str) -> list[str]:
        row = next(self._rows, None)
        if row is None:
            raise self.place.error(f"the file ends before {what}; is it cut short?")
        return row

    def take_declared(
        self, count: int, things: str, columns: str, notes: list[str]
    ) -> Iterator[list[str]]:
        """As in the HPCC simulator, what follows the declared rows is ignored."""
        taken = 0
        for taken, row in enumerate(islice(self._rows, count), 1):  # noqa: B007
            self.check_columns(row, columns)
            yield row
        if taken < count:
            cause = f"the file declares {count:,} {things} but holds {taken:,}; is it cut short?"
            raise self.place.error(cause)
        if extra := sum(row[0].isdecimal() for row in self._rows):
            note = f"declares {count:,} {things}, so later rows are ignored: {extra:,}"
            notes.append(Place.of(self._path).says(note))

    def take_numbers(
        self, count: int, things: str, columns: str, notes: list[str]
    ) -> tuple[NDArray[np.float64], Callable[[int], Place]]:
        """The declared rows as a table of numbers, 0 or more, and the place of a row of it."""
        names, after_line = columns.split(), self._line

        def place_of(row: int) -> Place:
            next(islice(self._split(after_line), row, None))
            return self.place

        with suppress(ValueError), warnings.catch_warnings(action="ignore"):
            table = np.loadtxt(self._lines[after_line:], ndmin=2)
            if table.shape == (count, len(names)) and ((table >= 0) & (table < np.inf)).all():
                return table, place_of
        # Row by row is several times slower, and tells what is amiss and where.
        numbers = (
            self.number(word, name)
            for row in self.take_declared(count, things, columns, notes)
            for word, name in zip(row, names, strict=True)
        )
        return np.fromiter(numbers, float).reshape(count, len(names)), place_of

    def check_columns(self, row: list[str], columns: str) -> None:
        if len(row) != columns.count(" ") + 1:
            raise self.place.error(f"expected '{columns}', not {reprlib.repr(' '.join(row))}")

    def number(self, word: str, what: str) -> float:
        return parse_number(word, what, lambda: self.place)

    def whole(self, word: str, what: str) -> int:
        return parse_whole(word, what, lambda: self.place)

    def _split(self, after_line: int = 0) -> Iterator[list[str]]:
        for line, content in enumerate(islice(self._lines, after_line, None), after_line + 1):
            if row := content.partition("#")[0].split():
                self._line = line
                yield row

"""Text and tables for a terminal. Nothing that is printed is taken for markup."""

from collections.abc import Sequence
from dataclasses import dataclass

from rich.console import Console


@dataclass(frozen=True)
class Grid:
    """A table of text. The columns named in `numeric` are aligned to the right."""

    headers: Sequence[str]
    rows: Sequence[Sequence[str]]
    numeric: Sequence[str] = ()


def printable(text: str) -> str:
    """Spells out control characters and undecodable bytes, which a file's name may hold."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


def print_line(text: str = "", style: str | None = None, *, stderr: bool = False) -> None:
    Console(stderr=stderr).out(printable(text), style=style, highlight=False)


def print_grid(grid: Grid) -> None:
    """Lines are left for the terminal to wrap, so that a pipe gets every value whole."""
    rows = [[printable(cell) for cell in row] for row in (grid.headers, *grid.rows)]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    rows.insert(1, ["-" * width for width in widths])
    aligns = [">" if header in grid.numeric else "<" for header in grid.headers]
    for row in rows:
        cells = zip(row, aligns, widths, strict=True)
        print("  ".join(f"{cell:{align}{width}}" for cell, align, width in cells).rstrip())

"""What a summary or a page is made of. The terminal shows lines, grids and queries."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from p4fabric_lab.console import Grid

Figure = dict[str, Any]
Tone = Literal["plain", "good", "warning"]


@dataclass(frozen=True)
class Line:
    """A page shows what is between backticks as code."""

    text: str
    tone: Tone = "plain"


@dataclass(frozen=True)
class Query:
    """Tells how to get what there is no room for."""

    purpose: str
    sql: str


@dataclass(frozen=True)
class Chart:
    """`figure` is for plotly.js. A chart without one is left out."""

    figure: Figure | None
    caption: str


@dataclass(frozen=True)
class Tile:
    """A headline figure, which a page shows at its top."""

    value: str
    label: str
    tone: Tone = "plain"


@dataclass(frozen=True)
class Links:
    """Other pages of a result, by their titles."""

    paths: Mapping[str, str]


Part = Line | Grid | Query | Chart | Tile | Links


@dataclass(frozen=True)
class Section:
    """`data` is added to summary.json. The terminal skips a section that is `page_only`."""

    title: str
    parts: Sequence[Part]
    data: Mapping[str, object] = field(default_factory=dict)
    page_only: bool = False


def counted(number: int, noun: str) -> str:
    ending = "" if number == 1 else "es" if noun.endswith(("ch", "ss")) else "s"
    return f"{number:,} {noun}{ending}"

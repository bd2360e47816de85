"""Puts sections into one page that needs no network."""

import shlex
from collections.abc import Sequence
from functools import cache
from importlib.metadata import distribution
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined

from p4fabric_lab.console import printable
from p4fabric_lab.results.parts import Chart, Part, Section, Tile

PLOTLY = "plotly.min.js"
_SCRIPT_SLOT = b"<!-- plotly.js -->"  # escaped text cannot hold it


def plotly_path() -> Path:
    return Path(str(distribution("plotly").locate_file(f"plotly/package_data/{PLOTLY}")))


def plotly_script() -> bytes:
    return plotly_path().read_bytes()


def render_page(
    title: str,
    subtitle: str,
    lead: Sequence[Part],
    sections: Sequence[Section],
    footer: str = "",
    script_path: str | None = None,
) -> bytes:
    """`lead` comes first, then every tile, then a card for each section that has more to show.

    The page holds its script, unless it is given the path of one.
    """
    return render_with_script(
        "report/layout.html.jinja",
        title=title,
        subtitle=subtitle,
        footer=footer,
        script_path=script_path,
        **arrange(lead, sections),
    )


def render_with_script(template: str, **values: object) -> bytes:
    """`template` is the layout, or extends it."""
    # The script is megabytes, which a template would decode and copy several times.
    return render(template, **values).encode().replace(_SCRIPT_SLOT, plotly_script())


def arrange(lead: Sequence[Part], sections: Sequence[Section]) -> dict[str, object]:
    """What the macro `board` takes."""
    every_part = [*lead, *(part for section in sections for part in section.parts)]
    return {
        "lead": _in_flow(lead),
        "tiles": [part for part in every_part if isinstance(part, Tile)],
        "cards": [(each.title, parts) for each in sections if (parts := _in_flow(each.parts))],
    }


def render(template: str, **values: object) -> str:
    """`template` is a path within this package. Every value is escaped."""
    return _environment().get_template(template).render(values)


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("p4fabric_lab", ""),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"printable": printable, "quote": shlex.quote}
    return environment


def _in_flow(parts: Sequence[Part]) -> list[Part]:
    return [
        part
        for part in parts
        if not isinstance(part, Tile) and not (isinstance(part, Chart) and not part.figure)
    ]

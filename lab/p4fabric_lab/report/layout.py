"""Puts sections into one page that needs no network."""

import shlex
from collections.abc import Sequence
from importlib.metadata import distribution
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined

from p4fabric_lab.console import printable
from p4fabric_lab.results.parts import Chart, Part, Section, Tile

PLOTLY = "plotly.min.js"


def plotly_script() -> str:
    path = distribution("plotly").locate_file(f"plotly/package_data/{PLOTLY}")
    return Path(str(path)).read_text("utf-8")


def render_page(
    title: str,
    subtitle: str,
    lead: Sequence[Part],
    sections: Sequence[Section],
    footer: str = "",
    script_path: str | None = None,
) -> str:
    """`lead` comes first, then every tile, then a card for each section that has more to show.

    The page holds its script, unless it is given the path of one.
    """
    environment = Environment(
        loader=PackageLoader(__package__, ""),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"printable": printable, "quote": shlex.quote}
    every_part = [*lead, *(part for section in sections for part in section.parts)]
    return environment.get_template("layout.html.jinja").render(
        title=title,
        subtitle=subtitle,
        lead=_in_flow(lead),
        tiles=[part for part in every_part if isinstance(part, Tile)],
        cards=[(each.title, parts) for each in sections if (parts := _in_flow(each.parts))],
        footer=footer,
        script_path=script_path,
        plotly_script=plotly_script,
    )


def _in_flow(parts: Sequence[Part]) -> list[Part]:
    return [
        part
        for part in parts
        if not isinstance(part, Tile) and not (isinstance(part, Chart) and not part.figure)
    ]

"""The plots and tables that studies yield, from plain mappings."""

import math
from collections.abc import Iterator, Mapping
from typing import Any

from p4fabric_lab.console import Grid
from p4fabric_lab.report.charts import TIME_TITLE, bar_chart, line_chart, titled
from p4fabric_lab.reproductions._measures import Series
from p4fabric_lab.results.database import Row
from p4fabric_lab.results.parts import Chart, Figure

# By series, such as a scheme, and then by case, such as a load.
Table = Mapping[str, Mapping[str, float]]
_LEVEL_LABELS = 8  # more cases than this are labelled aslant, which takes room


def shown(value: float) -> str:
    if not math.isfinite(value):
        return "unfinished" if math.isinf(value) else "not measured"
    return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.4g}"


def _points(series: Mapping[str, Mapping[Any, float]]) -> list[Row]:
    """JSON has no infinity, so such a point is a gap."""
    return [
        {"name": name, "x": x, "y": float(f"{y:.4g}") if math.isfinite(y) else None}
        for name, points in series.items()
        for x, y in points.items()
    ]


def _axis(quantity: str, log: bool) -> Figure:
    return titled(quantity, type="log", dtick="D2") if log else titled(quantity)


def bars(table: Table, quantity: str, caption: str, *, log: bool = False) -> Chart:
    """The series stand side by side in each case."""
    axes = {"type": "category"}, _axis(quantity, log)
    height = 440 if max(map(len, table.values())) > _LEVEL_LABELS else 280
    chart = bar_chart(_points(table), *axes, showlegend=len(table) > 1, height=height)
    return Chart(chart, caption)


def grid(table: Table, quantity: str) -> Grid:
    """A row for each series."""
    cases = list(next(iter(table.values())))
    rows = [(name, *map(shown, values.values())) for name, values in table.items()]
    return Grid((quantity, *cases), rows, cases)


def compared(
    table: Table, quantity: str, caption: str, *, log: bool = False
) -> Iterator[Chart | Grid]:
    yield bars(table, quantity, caption, log=log)
    yield grid(table, quantity)


def curves(
    series: Mapping[str, Mapping[Any, float]], xaxis: Figure, yaxis: Figure, caption: str
) -> Chart:
    return Chart(line_chart(_points(series), xaxis, yaxis, "lines+markers"), caption)


def over_time(series: Mapping[str, Series], interval_ns: int, quantity: str, caption: str) -> Chart:
    timed = {
        name: {step * interval_ns / 1e6: value for step, value in enumerate(values.tolist())}
        for name, values in series.items()
    }
    return Chart(line_chart(_points(timed), titled(TIME_TITLE), titled(quantity)), caption)

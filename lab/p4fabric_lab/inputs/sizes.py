"""Distributions of flow size: Pareto's, or points of a cumulative one joined by straight lines."""

import os
from dataclasses import dataclass
from itertools import dropwhile
from pathlib import Path
from typing import Annotated

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from p4fabric.settings import Settings
from p4fabric.units import format_size
from p4fabric_lab.errors import suggest
from p4fabric_lab.inputs.fields import Size, validate_one_of
from p4fabric_lab.inputs.place import Place, read_text
from p4fabric_lab.inputs.rows import Rows
from p4fabric_lab.limits import MAX_FLOW_BYTES

_SPREADSHEET_MARKS = str.maketrans(';"', "  ")


@dataclass(frozen=True)
class SizeDistribution:
    sizes_bytes: tuple[float, ...]
    percents: tuple[float, ...]

    @property
    def mean_bytes(self) -> float:
        # The first point may have weight of its own: that share of flows has exactly its size.
        sizes, percents = (self.sizes_bytes[0], *self.sizes_bytes), (0, *self.percents)
        return max(1.0, float(np.trapezoid(sizes, percents)) / 100)

    def draw(self, count: int, random: np.random.Generator) -> NDArray[np.int64]:
        sizes = np.interp(random.uniform(0, 100, count), self.percents, self.sizes_bytes)
        return np.maximum(1, np.rint(sizes)).astype(np.int64)


class Pareto(Settings):
    """`mean` is that of the whole law. Sizes are then cut off at `max`, which lowers it."""

    shape: Annotated[float, Field(gt=1, le=100)] = 1.1  # alpha
    mean: Size = 30_000
    max: Size = MAX_FLOW_BYTES

    @property
    def _least_bytes(self) -> float:
        return self.mean * (self.shape - 1) / self.shape

    @property
    def mean_bytes(self) -> float:
        if self.max <= self._least_bytes:
            return self.max
        cut_share = (self._least_bytes / self.max) ** (self.shape - 1) / self.shape
        return max(1.0, float(self.mean * (1 - cut_share)))

    def draw(self, count: int, random: np.random.Generator) -> NDArray[np.int64]:
        sizes = self._least_bytes * (1 + random.pareto(self.shape, count))
        return np.rint(sizes).clip(1, self.max).astype(np.int64)


# The points are those that the HPCC authors used (alibaba-edu/High-Precision-Congestion-Control).
# fmt: off
BUILT_IN: dict[str, SizeDistribution | Pareto] = {
    # Alizadeh et al., "Data Center TCP (DCTCP)", SIGCOMM 2010.
    "web_search": SizeDistribution(
        (0, 10e3, 20e3, 30e3, 50e3, 80e3, 200e3, 1e6, 2e6, 5e6, 10e6, 30e6),
        (0, 15,   20,   30,   40,   53,   60,    70,  80,  90,  97,   100),
    ),
    # Roy et al., "Inside the Social Network's (Datacenter) Network", SIGCOMM 2015.
    "hadoop": SizeDistribution(
        (0, 100, 200, 300, 350, 400, 500, 600, 700, 1e3, 2e3, 7e3, 30e3, 50e3, 80e3,
         120e3, 300e3, 1e6,  2e6, 10e6),
        (0, 1,   2,   5,   15,  20,  30,  40,  50,  60,  67,  70,  72,   82,   87,
         90,    95,    97.5, 99,  100),
    ),
    # Sharma et al., "Approximating Fair Queueing on Reconfigurable Switches", NSDI 2018.
    "pareto": Pareto(),
}
# fmt: on


def load_sizes(name: object, folder: Path, place: Place) -> SizeDistribution | Pareto:
    """`name` is of a built-in distribution or a file, or else is `{pareto: {settings}}`."""
    if isinstance(name, dict):
        return validate_one_of({"pareto": Pareto}, name, place)[0]
    if not isinstance(name, str):
        raise place.error(f"expected a file, or one of {', '.join(BUILT_IN)}")
    if name in BUILT_IN:
        return BUILT_IN[name]
    path = folder / name
    if name.isidentifier() and not os.access(path, os.F_OK):
        raise place.error(f"{name!r} is neither a file nor built in; {suggest(name, BUILT_IN)}")
    return _read_cdf(Rows(read_text(path, place).translate(_SPREADSHEET_MARKS), path))


def _read_cdf(rows: Rows) -> SizeDistribution:
    """The last point tells whether shares are percentages, as in HPCC, or fractions of 1.

    Titles may come before the first.
    """
    sizes: list[float] = []
    shares: list[float] = []
    for row in dropwhile(lambda words: not any(word[0].isdigit() for word in words), rows):
        rows.check_columns(row, "size_in_bytes cumulative_share")
        size, share = rows.number(row[0], "the size"), rows.number(row[1], "the share")
        if size > MAX_FLOW_BYTES:
            raise rows.place.error(f"a flow is limited to {format_size(MAX_FLOW_BYTES)}")
        if sizes and (size < sizes[-1] or share < shares[-1]):
            raise rows.place.error("sizes and cumulative shares must not decrease")
        sizes.append(size)
        shares.append(share)
    if not shares:
        raise rows.place.error("the file has no points; write a size and its share on each line")
    if shares[-1] not in (1, 100):
        raise rows.place.error("the last cumulative share must be 1 or 100; is the file cut short?")
    return SizeDistribution(tuple(sizes), tuple(share * 100 / shares[-1] for share in shares))

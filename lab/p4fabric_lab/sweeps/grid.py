"""The runs that `--vary` asks for: every combination of its values."""

import hashlib
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from math import prod

from p4fabric_lab.errors import BadInputError
from p4fabric_lab.inputs.document import split_values
from p4fabric_lab.inputs.place import Place
from p4fabric_lab.inputs.scenario import Scenario, load_scenario
from p4fabric_lab.limits import MAX_SWEEP_RUNS

_MAX_SLUG = 60


def short_hash(value: object) -> str:
    return hashlib.sha256(ascii(value).encode()).hexdigest()[:8]


@dataclass(frozen=True)
class Point:
    """`values` has the YAML text of each varied key."""

    scenario: str
    overrides: tuple[str, ...]
    values: Mapping[str, str]

    @property
    def assignments(self) -> list[str]:
        return [f"{key}={value}" for key, value in self.values.items()]

    @property
    def label(self) -> str:
        """Keys go by their last names, if those tell them apart."""
        short = {key.rpartition(".")[2]: value for key, value in self.values.items()}
        values = short if len(short) == len(self.values) else self.values
        return " ".join(f"{key}={value}" for key, value in values.items())

    @property
    def name(self) -> str:
        """Of its folder. It depends on no other run, so a sweep can be extended."""
        slug = re.sub(r"[^A-Za-z0-9.+]+", "-", "-".join(self.values.values())).strip("-.")
        return f"{slug[:_MAX_SLUG] or 'run'}-{short_hash(sorted(self.assignments))}"

    def load(self) -> Scenario:
        try:
            overrides = [*self.overrides, *self.assignments]
            return load_scenario(self.scenario, overrides, also_record=["queues"])
        except BadInputError as error:
            message = str(error)
            for assignment in self.assignments:
                message = message.replace(f"--set {assignment}:", f"--vary {assignment}:")
            where = "" if message.startswith("--vary") else f" (in the run with {self.label})"
            raise BadInputError(message + where) from None


def grid(scenario: str, overrides: Sequence[str], variations: Sequence[str]) -> list[Point]:
    axes: dict[str, list[str]] = {}
    for variation in variations:
        option = f"--vary {variation}"
        place = Place.of(option)
        written, _, text = variation.partition("=")
        key, values = written.strip(), split_values(text, option)
        if not key or not values:
            raise place.error("write KEY=A,B, such as transport=hpcc,dcqcn or seed=1,2,3")
        if key in axes:
            raise place.error(f"{key} is varied twice; give all its values at once")
        if len(set(values)) < len(values):
            raise place.error("a value is given twice")
        axes[key] = values
    if (runs := prod(map(len, axes.values()))) > MAX_SWEEP_RUNS:
        raise BadInputError(f"--vary: {runs:,} runs are over the limit of {MAX_SWEEP_RUNS:,}")
    return [
        Point(scenario, tuple(overrides), dict(zip(axes, values, strict=True)))
        for values in product(*axes.values())
    ]

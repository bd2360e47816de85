"""Which studies a command line names."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from p4fabric_lab import reproductions
from p4fabric_lab.errors import BadInputError, suggest
from p4fabric_lab.plugins import load_plugin, plugin_names
from p4fabric_lab.reproductions import Study


@dataclass(frozen=True)
class Chosen:
    system: str
    paper: str
    study: Study

    @property
    def experiment(self) -> str:
        return f"{self.system} {self.study.name}"

    @property
    def command(self) -> str:
        return f"p4fabric reproduce {self.system} --only {self.study.name}"


def choose_studies(name: str | None, only: Sequence[str]) -> list[Chosen]:
    chosen = []
    for system in [name] if name else plugin_names(reproductions.__name__):
        module = load_plugin(reproductions.__name__, system, "system")
        chosen += [Chosen(system, module.PAPER, study) for study in module.STUDIES]
    names = [each.study.name for each in chosen]
    for asked in only:
        if not any(_is_part_of(name, asked) for name in names):
            raise BadInputError(
                f"--only: no experiment is named {asked!r}; {suggest(asked, names)}"
            )
    return [
        each for each in chosen if not only or any(_is_part_of(each.study.name, a) for a in only)
    ]


def _is_part_of(name: str, asked: str) -> bool:
    """2.9ab is part of 2.9, and 2.10 is not part of 2.1."""
    return asked in (name, re.sub(r"(?<=\d)[a-z]+$", "", name))

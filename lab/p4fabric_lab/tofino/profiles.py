"""A profile is routing and the features that share one chip: a file in p4src/tna/profiles."""

import re
from pathlib import Path
from typing import Annotated, Self

from pydantic import Field, StringConstraints, model_validator

from p4fabric.settings import Settings
from p4fabric.tofino.chips import CHIPS, Generation
from p4fabric_lab.errors import suggest
from p4fabric_lab.inputs.document import parse_document
from p4fabric_lab.inputs.fields import Count, Whole, validate
from p4fabric_lab.inputs.place import Place, read_text

_PACKAGE = Path(__file__).parents[1]
# A wheel holds a copy of the folder that a checkout has at its top.
P4SRC = _PACKAGE / "p4src" if (_PACKAGE / "p4src").is_dir() else _PACKAGE.parents[1] / "p4src"
SHELL = P4SRC / "tna"


class Profile(Settings):
    """`stages` is the budget. A profile without one is kept to show why it does not fit."""

    about: str = ""
    tofino: Generation
    features: tuple[Annotated[str, StringConstraints(pattern=r"^[a-z][a-z0-9_]*$")], ...]
    defines: dict[Annotated[str, StringConstraints(pattern=r"^[A-Z][A-Z0-9_]*$")], Whole] = Field(
        default_factory=dict
    )
    stages: Count | None = None

    @model_validator(mode="after")
    def _check_budget(self) -> Self:
        if (self.stages or 0) > CHIPS[self.tofino].stages:
            raise ValueError(f"Tofino {self.tofino} has only {CHIPS[self.tofino].stages} stages")
        if "pauses" in self.features and (self.tofino == 1 or "scheduler" not in self.features):
            raise ValueError("pauses needs Tofino 2 and scheduler")
        return self

    def macros(self, pipes: int) -> dict[str, int]:
        return {
            "__TARGET_TOFINO__": self.tofino,
            "PCIE_CPU_PORT": CHIPS[self.tofino].cpu_ports[pipes],
            **{f"WITH_{feature.upper()}": 1 for feature in self.features},
            **self.defines,
        }


def ready_profiles() -> dict[str, Path]:
    return dict(sorted((file.stem, file) for file in (SHELL / "profiles").glob("*.yaml")))


def load_profile(name: str) -> Profile:
    """A ready profile, or a file."""
    ready = ready_profiles()
    path = ready.get(name, Path(name))
    if not path.suffix:
        raise Place.of(name).error(f"no such profile; {suggest(name, ready)}")
    document = parse_document(read_text(path, Place.of("")), path)
    profile = validate(Profile, document.value, document.place)
    # The compiler would take a misspelt name, and leave the feature out.
    known = _macros_in_use()
    features = sorted(name[5:].lower() for name in known if name.startswith("WITH_"))
    for index, feature in enumerate(profile.features):
        if feature not in features:
            cause = f"unknown feature; {suggest(feature, features)}"
            raise document.place.at("features", index).error(cause)
    for macro in profile.defines.keys() - known:
        sizes = sorted(name for name in known if not name.startswith("WITH_"))
        raise document.place.at("defines", macro).error(f"unknown size; {suggest(macro, sizes)}")
    return profile


def _macros_in_use() -> set[str]:
    """Those that the P4 asks about, but for its include guards."""
    asked = re.compile(r"(?:#ifn?def |defined\()([A-Z]\w*)")
    texts = (file.read_text("utf-8") for file in P4SRC.rglob("*.p4"))
    return {name for text in texts for name in asked.findall(text) if not name.endswith("_P4")}

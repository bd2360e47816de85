"""Tells whether a stored run is the one that is asked for, by a hash of all that it depends on."""

import hashlib
from collections.abc import Iterator, Mapping, Set
from dataclasses import fields, is_dataclass
from functools import cache
from importlib.resources import files
from pathlib import Path

import numpy as np
from pydantic import BaseModel

from p4fabric_lab.inputs.scenario import Scenario

_PACKAGES = "p4fabric", "p4fabric_engine", "p4fabric_lab"


@cache
def code_digest() -> str:
    """Of p4fabric's Python and its compiled pipelines."""
    digest = hashlib.sha256()
    for package in _PACKAGES:
        for path in sorted(Path(str(files(package))).rglob("*")):
            if path.suffix in (".py", ".json"):
                digest.update(path.read_bytes())
    return digest.hexdigest()


def fingerprint(scenario: Scenario) -> str:
    digest = hashlib.sha256(code_digest().encode())
    experiment = scenario.experiment
    for piece in _pieces((experiment, experiment.transport.file, scenario.exports)):
        digest.update(len(piece).to_bytes(8) + piece)
    return digest.hexdigest()


def _pieces(value: object) -> Iterator[bytes]:
    """A pickle would not do: its bytes depend on which equal objects are the same one."""
    yield type(value).__name__.encode()
    if is_dataclass(value):
        yield from _pieces([getattr(value, field.name) for field in fields(value)])
    elif isinstance(value, BaseModel | Mapping):
        yield from _pieces(list(dict(value).items()))
    elif isinstance(value, Set):
        yield from _pieces(sorted(value, key=repr))
    elif isinstance(value, list | tuple):
        yield len(value).to_bytes(8)
        for item in value:
            yield from _pieces(item)
    elif isinstance(value, np.ndarray):
        yield value.tobytes()
    elif isinstance(value, Path) and value.is_file():
        yield value.read_bytes()
    else:
        yield ascii(value).encode()

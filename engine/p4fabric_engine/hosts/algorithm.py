"""Turns an algorithm's module, ours or a user's, into native code apart from the event loop."""

import hashlib
import importlib
import inspect
import re
import sys
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Any

from numba.core.errors import NumbaError, UnsupportedBytecodeError

from p4fabric_engine.hosts.congestion_control import Ack, Sender
from p4fabric_engine.native.kernels import EntryPoint
from p4fabric_engine.native.layout import Layout, RecordKind, Scalar, layout_of
from p4fabric_engine.native.records import Record

_REQUIRED = ("start", "on_ack")
_LAST_ARGUMENTS: dict[str, dict[str, type]] = {
    "start": {},
    "on_ack": {"ack": Ack},
    "on_loss": {"is_timeout": bool},
    "on_timer": {},
}
_MIN_RATE_SHARE = 1e-4
# Numba's words, and ours.
_REWORDINGS = {
    r"(?:p4fabric_engine[\w.]*|algorithm_[0-9a-f]{16})\.(\w+)\*?": r"\1",
    r"Literal\[(\w+)\]\(.*?\)": r"\1",
    r"NRT required.*": "it cannot make lists, dicts, strings or arrays",
    r"Untyped global name (\S+):.*<class 'function'>": r"\1 needs the decorator @kernel",
    r"Untyped global name (\S+):.*": r"\1 has no native form",
    r"Cannot resolve setattr: \((\w+)\)\.(\w+) = (.*)": r"\1 has no field '\2' that takes \3",
    r"No conversion from .* to none .*": "the function must return nothing",
}


class AlgorithmError(Exception):
    def __init__(self, cause: str, line: int | None = None) -> None:
        super().__init__(cause)
        self.line = line


class NoParameters(Record):
    """For an algorithm that declares none."""


class Algorithm:
    """A module may also set STAMPS, FEEDBACK, PAIRS, ECN and MIN_RATE_SHARE."""

    def __init__(self, module: ModuleType) -> None:
        self._path = str(module.__file__)
        self.state = _record(module, "State", None)
        if vars(self.state).keys() & self.state.layout().fields.keys():
            raise AlgorithmError("a flow's State begins as zeros; set other values in `start`")
        self.parameters = _record(module, "Parameters", NoParameters)
        self.wants_stamps = bool(getattr(module, "STAMPS", False))
        self.feedback: str | None = getattr(module, "FEEDBACK", None)
        if self.feedback not in (None, "rcp", "xcp") or (self.feedback and self.wants_stamps):
            raise AlgorithmError('FEEDBACK must be "rcp" or "xcp", and cannot go with STAMPS')
        self.wants_pairs = bool(getattr(module, "PAIRS", False))
        self.wants_ecn = bool(getattr(module, "ECN", True))
        self.min_rate_share = getattr(module, "MIN_RATE_SHARE", _MIN_RATE_SHARE)
        if not (isinstance(self.min_rate_share, int | float) and 0 < self.min_rate_share <= 1):
            raise AlgorithmError("MIN_RATE_SHARE must be a number above 0, and at most 1")
        self.functions = {
            name: self._entry_point(name, getattr(module, name, None))
            for name in _LAST_ARGUMENTS
            if name in _REQUIRED or hasattr(module, name)
        }

    def _entry_point(self, name: str, function: Any) -> EntryPoint[Any, None]:
        wanted = {"sender": Sender, "state": self.state, "parameters": self.parameters}
        wanted |= _LAST_ARGUMENTS[name]
        problem = f"expected a plain function `def {name}({', '.join(wanted)})`"
        if not inspect.isfunction(function):
            raise AlgorithmError(problem)
        given = inspect.signature(function).parameters
        if len(given) != len(wanted):
            raise AlgorithmError(problem, function.__code__.co_firstlineno)
        function.__annotations__ = dict(zip(given, wanted.values(), strict=True)) | {"return": None}
        return EntryPoint(function)

    def new_parameters(self, values: Mapping[str, object]) -> Record:
        """What is not given has the value in its declaration, or else 0."""
        declared = vars(self.parameters)
        fields = self.parameters.layout().fields
        defaults = {name: declared[name] for name in fields if name in declared}
        return self.parameters.allocate(0, **{**defaults, **values})

    def compile(self) -> dict[str, int]:
        """The address of each function that it has."""
        try:
            return {name: function.address for name, function in self.functions.items()}
        except (NumbaError, UnsupportedBytecodeError) as error:
            raise _explain(str(error), self._path) from None


def _record(module: ModuleType, name: str, default: type[Record] | None) -> type[Record]:
    record = getattr(module, name, default)
    if not (isinstance(record, type) and issubclass(record, Record)):
        raise AlgorithmError(f"expected `class {name}(Record)`")
    try:
        fields = record.layout().fields
        sample = record.allocate(0, **{k: v for k, v in vars(record).items() if k in fields})
        _check_plain(sample.layout())
    except (KeyError, NameError, TypeError, ValueError, IndexError):
        raise AlgorithmError(
            f"each field of {name} must be declared as int, float or bool, with a value to match"
        ) from None
    return record


def _check_plain(layout: Layout) -> None:
    """Nothing would check an array's indexes, or give a pointer anything to point to."""
    for kind in (field.kind for field in layout.fields.values()):
        if isinstance(kind, RecordKind) and kind.inline:
            _check_plain(layout_of(kind.name))
        elif not isinstance(kind, Scalar):
            raise TypeError(kind)


def _explain(message: str, path: str) -> AlgorithmError:
    """Numba tells of each pass that failed. The innermost cause comes first."""
    lines = [line.strip() for line in re.sub(r"\x1b\[\d*m", "", message).splitlines()]
    causes = [line for line in lines if line and not line.startswith("Failed in ")]
    cause = causes[0]
    if cause.startswith("No implementation of function") and len(causes) > 1:
        cause = f"there is no native {causes[1].removeprefix('>>> ')}"
    for theirs, ours in _REWORDINGS.items():
        cause = re.sub(theirs, ours, cause)
    place = re.search(re.escape(Path(path).name) + r'(?:", line | \()(\d+)', message)
    return AlgorithmError(f"this does not compile: {cause}", int(place[1]) if place else None)


@cache
def built_in(name: str) -> Algorithm:
    return Algorithm(importlib.import_module(f"p4fabric_engine.hosts.algorithms.{name}"))


def from_source(source: str, path: Path) -> Algorithm:
    """Runs the source, which is that of the file at `path`, and may raise anything."""
    # Records are known by name, so those of another file, or an edited one, need other names.
    name = f"algorithm_{hashlib.sha256(source.encode()).hexdigest()[:16]}"
    module = sys.modules[name] = ModuleType(name)
    module.__file__ = str(path)
    exec(compile(source, path, "exec"), vars(module))
    return Algorithm(module)

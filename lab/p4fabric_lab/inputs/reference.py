"""Writes docs/reference.md from the settings' models: `python -m p4fabric_lab.inputs.reference`."""

from collections.abc import Callable, Iterator, Mapping
from inspect import cleandoc
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

from pydantic import BaseModel
from pydantic.fields import FieldInfo

from p4fabric import units
from p4fabric_lab.inputs import faults, traffic
from p4fabric_lab.inputs.generators import GENERATORS
from p4fabric_lab.inputs.scenario_file import ScenarioFile

_INTRODUCTION = """\
# Scenario reference

Every key that a scenario takes, generated from the models by `make reference`.
[scenarios.md](scenarios.md) and each feature's page say what they mean. A key with no default is
off or derived when it is left out."""
# A quantity is known by the function that reads it.
_QUANTITIES: Mapping[object, tuple[str, Callable[[float], str]]] = {
    units.parse_time_ns: ("time", units.format_time),
    units.parse_period_ns: ("time or frequency", units.format_time),
    units.parse_rate_bps: ("rate", units.format_rate),
    units.parse_size_bytes: ("size", units.format_size),
    units.parse_ppm: ("ppm", "{:g}ppm".format),
}
_PLAIN = {bool: "true or false", int: "whole number", float: "number", str: "text", dict: "mapping"}


def reference() -> str:
    kinds: dict[str, Mapping[str, type[BaseModel]]] = {
        "topology": GENERATORS,
        "traffic.N": traffic.KINDS,
        "faults.N": faults.KINDS,
    }
    shown: dict[type[BaseModel], str] = {}
    sections = list(_sections("", ScenarioFile, shown))
    for key, models in kinds.items():
        for name, model in models.items():
            sections += _sections(f"{key}.{name}", model, shown)
    return "\n\n".join([_INTRODUCTION, *sections]) + "\n"


def _sections(
    path: str, model: type[BaseModel], shown: dict[type[BaseModel], str]
) -> Iterator[str]:
    """The model's table, and then those of the models within it that have none yet."""
    shown[model] = path
    rows, inner = [], []
    for name, field in model.model_fields.items():
        key = f"{path}.{field.alias or name}".lstrip(".")
        parts = list(_parts(Annotated[field.annotation, None, *field.metadata]))
        for part in parts:
            if isinstance(part, type) and issubclass(part, BaseModel) and part not in shown:
                shown[part] = key + ".N" * (list in parts)
                inner.append(part)
        rows.append(
            f"| `{field.alias or name}` | {_takes(parts, shown)} | {_default(field, parts)} |"
        )
    table = "\n".join(["| Key | Takes | Default |", "|---|---|---|", *rows])
    about = [" ".join(cleandoc(model.__doc__).split())] if model.__doc__ else []
    yield "\n\n".join(
        [
            f"## `{path}`" if path else "## Top level",
            *about,
            table if rows else "It has no settings.",
        ]
    )
    for each in inner:
        yield from _sections(shown[each], each, shown)


def _parts(annotation: Any) -> Iterator[Any]:
    """Its types, values and validators, whatever wraps them."""
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin is Literal:
        yield from (f"`{value}`" for value in arguments)
    elif origin in (list, tuple, set, frozenset, Annotated, Union, UnionType):
        if origin in (list, tuple, set, frozenset):
            yield list
        for argument in arguments:
            yield from _parts(argument)
    elif annotation not in (None, NoneType, ...):
        yield getattr(annotation, "func", origin or annotation)


def _quantity(parts: list[Any]) -> tuple[str, Callable[[float], str]] | None:
    return next((each for reader, each in _QUANTITIES.items() if reader in parts), None)


def _takes(parts: list[Any], shown: Mapping[type[BaseModel], str]) -> str:
    words = [part for part in parts if isinstance(part, str)]
    for part in filter(lambda part: isinstance(part, type), parts):
        if part in shown:
            words.append(f"[settings](#{shown[part].replace('.', '').lower()})")
        elif part in _PLAIN:
            words.append(quantity[0] if (quantity := _quantity(parts)) else _PLAIN[part])
    text = ", ".join(dict.fromkeys(words)) or "see its page"
    return f"list: {text}" if list in parts else text


def _default(field: FieldInfo, parts: list[Any]) -> str:
    value = field.default
    if field.is_required():
        return "required"
    if isinstance(value, tuple) and all(isinstance(each, str) for each in value):
        return ", ".join(f"`{each}`" for each in value)
    if not isinstance(value, int | float | str):
        return ""
    if (quantity := _quantity(parts)) and not isinstance(value, str):
        return f"`{quantity[1](value).replace(' ', '')}`"
    return f"`{str(value).lower()}`"


if __name__ == "__main__":
    print(reference(), end="")

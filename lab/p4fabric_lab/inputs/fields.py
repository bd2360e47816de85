"""The kinds of value in users' files, and pydantic's complaints about them in plain words."""

import re
import reprlib
from collections.abc import Callable, Mapping
from typing import Annotated, Any, TypeVar, get_args

from pydantic import AfterValidator, BaseModel, BeforeValidator, Field, ValidationError
from pydantic_core import ErrorDetails

from p4fabric.units import RateBps, SizeBytes, TimeNs, format_rate, format_size, format_time
from p4fabric_lab import limits
from p4fabric_lab.errors import suggest
from p4fabric_lab.inputs.place import Keys, Place

Model = TypeVar("Model", bound=BaseModel)

# A name like this is plain text in a shell, SQL, HTML, CSV and "a->b".
_NAME = re.compile(r"[A-Za-z][A-Za-z0-9_.-]{0,63}")
_EXPECTED = {
    "model_type": "keys and values",
    "dict_type": "keys and values",
    "list_type": "a list",
    "tuple_type": "a list",
}


def within(least: int, most: int, show: Callable[[float], str]) -> AfterValidator:
    def check(value: int) -> int:
        if not least <= value <= most:
            raise ValueError(f"{show(value)} is outside the limits, {show(least)} to {show(most)}")
        return value

    return AfterValidator(check)


def _check_name(value: object) -> str:
    if not isinstance(value, str) or not _NAME.fullmatch(value):
        raise ValueError(
            f"{reprlib.repr(value)} is not a name: use a letter, then up to 63 letters, "
            "digits, '_', '.' or '-'"
        )
    return value


def _refuse_truth_value(value: object) -> object:
    if isinstance(value, bool):
        raise ValueError(f"expected a number, not {str(value).lower()}")
    return value


def _parse_fraction(value: object) -> float:
    text = str(value).strip()
    try:
        fraction = float(text[:-1]) / 100 if text.endswith("%") else float(text)
    except ValueError:
        fraction = -1
    if not 0 <= fraction <= 1:
        raise ValueError(f"{reprlib.repr(value)} is not from 0 to 1; write it like 0.3 or 30%")
    return fraction


Name = Annotated[str, BeforeValidator(_check_name)]
Whole = Annotated[int, Field(ge=0, lt=2**63), BeforeValidator(_refuse_truth_value)]
Count = Annotated[int, Field(ge=1, lt=2**31), BeforeValidator(_refuse_truth_value)]
Fraction = Annotated[float, BeforeValidator(_parse_fraction)]
Instant = Annotated[TimeNs, within(0, limits.MAX_TIME_NS, format_time)]
Period = Annotated[TimeNs, within(1, limits.MAX_TIME_NS, format_time)]
Delay = Annotated[TimeNs, within(limits.MIN_DELAY_NS, limits.MAX_DELAY_NS, format_time)]
Rate = Annotated[RateBps, within(limits.MIN_RATE_BPS, limits.MAX_RATE_BPS, format_rate)]
Size = Annotated[SizeBytes, within(1, limits.MAX_FLOW_BYTES, format_size)]
Ends = Annotated[list[Name], Field(min_length=2, max_length=2)]


def validate(model: type[Model], value: object, place: Place) -> Model:
    try:
        return model.model_validate(value)
    except ValidationError as error:
        # A misspelt key is also a missing one, and the misspelling is the better clue.
        first = min(error.errors(), key=lambda details: details["type"] != "extra_forbidden")
        raise place.at(*first["loc"]).error(_explain(first, model)) from None


def validate_one_of(
    models: Mapping[str, type[Model]], value: object, place: Place
) -> tuple[Model, Place]:
    """Reads `{kind: {settings}}`, and returns the settings with their place."""
    kinds = ", ".join(models)
    if not isinstance(value, dict) or not value:
        raise place.error(f"expected one of {kinds} with its settings, not {reprlib.repr(value)}")
    kind, *others = sorted(value, key=lambda key: key not in models)
    if kind not in models:
        raise place.at(str(kind)).error(f"unknown kind; {suggest(kind, models)}")
    if others:
        cause = f"unexpected beside {kind}: indent it under {kind}, or make it an item of its own"
        raise place.at(str(others[0])).error(cause)
    return validate(models[kind], value[kind], place.at(kind)), place.at(kind)


def _explain(details: ErrorDetails, model: type[BaseModel]) -> str:
    kind, given = details["type"], reprlib.repr(details["input"])
    if kind == "extra_forbidden":
        *parents, key = details["loc"]
        return f"unknown key; {suggest(key, _keys_at(model, tuple(parents)))}"
    if kind == "missing":
        return "this is required, and is missing"
    if details["input"] is None:
        return "no value is given"
    if kind == "value_error":
        return str(details["ctx"]["error"])
    if kind in _EXPECTED:
        return f"expected {_EXPECTED[kind]}, not {given}"
    if kind in ("too_short", "too_long"):
        return (
            details["msg"].replace("List should have", "expected").replace(" after validation", "")
        )
    return f"{details['msg'].replace('Input should be', 'expected')}, not {given}"


def _keys_at(annotation: Any, keys: Keys) -> list[str]:
    """The keys of the model that is found by following `keys` from `annotation`."""
    if not (isinstance(annotation, type) and issubclass(annotation, BaseModel)):
        return [key for inner in get_args(annotation) for key in _keys_at(inner, keys)]
    fields = {field.alias or name: field for name, field in annotation.model_fields.items()}
    for depth, key in enumerate(keys):
        if key in fields:
            return _keys_at(fields[str(key)].annotation, keys[depth + 1 :])
    return list(fields)

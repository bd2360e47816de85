"""The congestion control algorithm that a scenario names, and the values of its parameters."""

import math
import reprlib
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

from p4fabric.units import parse_rate_bps, parse_size_bytes, parse_time_ns
from p4fabric_engine.hosts.algorithm import Algorithm, AlgorithmError, built_in, from_source
from p4fabric_engine.hosts.algorithms import hpcc
from p4fabric_engine.network.link import PS_PER_NS
from p4fabric_lab.errors import suggest
from p4fabric_lab.inputs.place import Place, read_text
from p4fabric_lab.inputs.programs import describe, place_of_failure
from p4fabric_lab.inputs.transport import Transport

# A parameter's name ends in its unit, and a setting's leaves that out.
_UNITS: dict[str, Callable[[object], int]] = {
    "_ps": lambda value: parse_time_ns(value) * PS_PER_NS,
    "_bps": parse_rate_bps,
    "_bytes": parse_size_bytes,
}
_REACTIONS = {"both": hpcc.BOTH, "per_ack": hpcc.PER_ACK, "per_rtt": hpcc.PER_RTT}
# DCQCN's and TIMELY's times are for round trips up to this. They stretch with a longer one.
_DESIGN_RTT_PS = 20_000 * PS_PER_NS


def _key_and_unit(field: str) -> tuple[str, str]:
    unit = next((unit for unit in _UNITS if field.endswith(unit)), "")
    return field.removesuffix(unit), unit


def algorithm_of(transport: Transport, place: Place | None = None) -> Algorithm:
    """`place` is where a file was named."""
    if transport.file is None:
        return built_in(transport.algorithm)
    return _compile(read_text(transport.file, place or Place.of("")), transport.file)


@cache
def _compile(source: str, path: Path) -> Algorithm:
    try:
        algorithm = from_source(source, path)
        algorithm.compile()
    except AlgorithmError as error:
        raise Place.of(path, error.line).error(str(error)) from None
    except Exception as error:
        raise (place_of_failure(error, path) or Place.of(path)).error(describe(error)) from None
    return algorithm


def parameters_of(transport: Transport, base_rtt_ps: int) -> dict[str, object]:
    algorithm = algorithm_of(transport)
    if transport.file:
        return parse_parameters(transport, algorithm, Place.of(transport.file))
    given: dict[str, Any] = dict(transport) | {
        "window": transport.has_window,
        "slow_start": transport.has_slow_start,
        "react": _REACTIONS.get(transport.react or ""),
    }
    defaults, values = vars(algorithm.parameters), {}
    for field in algorithm.parameters.layout().fields:
        key, unit = _key_and_unit(field)
        if given[key] is not None:
            values[field] = given[key] * PS_PER_NS if unit == "_ps" else given[key]
        elif unit == "_ps":
            values[field] = int(defaults[field] * max(1, base_rtt_ps / _DESIGN_RTT_PS))
    return values


def parse_parameters(transport: Transport, algorithm: Algorithm, place: Place) -> dict[str, object]:
    """Those of a user's algorithm, by the names and types of its record."""
    dtype = algorithm.parameters.layout().dtype
    fields = {_key_and_unit(field)[0]: field for field in dtype.names or ()}
    values: dict[str, object] = {}
    for key, given in transport.parameters.items():
        if key not in fields:
            raise place.at(key).error(
                f"{transport.name} has no such parameter; {suggest(key, fields)}"
            )
        field = fields[key]
        try:
            unit = _key_and_unit(field)[1]
            values[field] = _checked(_UNITS[unit](given) if unit else given, dtype[field].kind)
        except ValueError as error:
            raise place.at(key).error(str(error)) from None
    return values


def _checked(value: object, kind: str) -> object:
    types, expected = {
        "b": ((bool,), "true or false"),
        "f": ((int, float), "a number"),
    }.get(kind, ((int,), "a whole number"))
    if type(value) not in types:
        raise ValueError(f"expected {expected}, not {reprlib.repr(value)}")
    if isinstance(value, int | float) and not (abs(value) < 2**63 and math.isfinite(value)):
        raise ValueError(f"{reprlib.repr(value)} is too large")
    return value

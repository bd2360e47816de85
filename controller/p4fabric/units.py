"""Quantities as people write them ("100Gbps", "1.5 us", "32MB"), for settings and messages."""

import re
from collections.abc import Mapping
from datetime import UTC, datetime
from decimal import Decimal
from typing import Annotated

from pydantic import BeforeValidator

_QUANTITY = re.compile(r"\s*((?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d{1,2})?)\s*(\S*)\s*")
_PREFIXES = {"": 1, "K": 10**3, "M": 10**6, "G": 10**9, "T": 10**12}
_TIME_NS = {"ns": 1, "us": 10**3, "ms": 10**6, "s": 10**9}
_PERIOD_NS = _TIME_NS | {"min": 60 * 10**9, "h": 3600 * 10**9, "d": 86_400 * 10**9}
_RATE_BPS = {f"{prefix}bps": scale for prefix, scale in _PREFIXES.items()}
_SIZE_BYTES = {f"{prefix}B": scale for prefix, scale in _PREFIXES.items()}
_BINARY_BYTES = {"KiB": 2**10, "MiB": 2**20, "GiB": 2**30}
# Case is kept where it tells bits from bytes.
_SPELLINGS = {
    "\N{MICRO SIGN}s": "us",
    "\N{GREEK SMALL LETTER MU}s": "us",
    "kB": "KB",
    **{
        f"{written}{suffix}": f"{prefix}bps"
        for prefix in _PREFIXES
        for written in (prefix, prefix.lower())
        for suffix in ("bps", "b/s", "bit", "bit/s")
    },
}


def _parse(value: object, units: Mapping[str, int], kind: str, example: str) -> int:
    match = _QUANTITY.fullmatch(str(value))
    if not match:
        raise ValueError(f"{value!r} is not a {kind}; write it like {example}")
    number, unit = Decimal(match[1]), _SPELLINGS.get(match[2], match[2])
    if not unit and number == 0:
        return 0
    if unit not in units:
        problem = f"has the unknown unit {unit!r}" if unit else "has no unit"
        raise ValueError(f"the {kind} {value!r} {problem}; use one of {', '.join(units)}")
    return round(number * units[unit])


def parse_time_ns(value: object) -> int:
    return _parse(value, _TIME_NS, "time", "10us")


def parse_period_ns(value: object) -> int:
    """A time that may run to minutes, hours or days."""
    return _parse(value, _PERIOD_NS, "time", "5min")


def parse_rate_bps(value: object) -> int:
    return _parse(value, _RATE_BPS, "rate", "100Gbps")


def parse_size_bytes(value: object) -> int:
    return _parse(value, _SIZE_BYTES | _BINARY_BYTES, "size", "500KB")


def parse_ppm(value: object) -> float:
    match = re.fullmatch(r"\s*([+-]?\d+(?:\.\d*)?)\s*ppm\s*", str(value))
    if not match and value != 0:
        raise ValueError(f"{value!r} is not in parts per million; write it like 100ppm")
    return float(match[1]) if match else 0.0


def _format(value: float, units: Mapping[str, int]) -> str:
    unit = next((u for u in reversed(list(units)) if abs(value) >= units[u]), next(iter(units)))
    return f"{value / units[unit]:.4g} {unit}"


def format_time(time_ns: float) -> str:
    return _format(time_ns, _TIME_NS)


def format_period(time_ns: float) -> str:
    return _format(time_ns, _PERIOD_NS)


def format_time_of_day(unix_ns: int) -> str:
    """In UTC, with the date unless that is today's."""
    moment = datetime.fromtimestamp(unix_ns / 1e9, UTC)
    is_today = moment.date() == datetime.now(UTC).date()
    return f"{moment:%H:%M:%S}" if is_today else f"{moment:%Y-%m-%d %H:%M:%S}"


def format_rate(rate_bps: float) -> str:
    return _format(rate_bps, _RATE_BPS)


def format_size(size_bytes: float) -> str:
    return _format(size_bytes, _SIZE_BYTES)


TimeNs = Annotated[int, BeforeValidator(parse_time_ns)]
PeriodNs = Annotated[int, BeforeValidator(parse_period_ns)]
RateBps = Annotated[int, BeforeValidator(parse_rate_bps)]
Ppm = Annotated[float, BeforeValidator(parse_ppm)]
SizeBytes = Annotated[int, BeforeValidator(parse_size_bytes)]

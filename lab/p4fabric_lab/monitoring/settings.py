"""The sections `storage`, `http` and `alerts` of a daemon's config."""

from ipaddress import IPv4Address, IPv6Address, ip_address
from typing import Annotated, NamedTuple, Self
from urllib.parse import urlsplit

from pydantic import Field, FiniteFloat, HttpUrl, PlainValidator, ValidationError, model_validator

from p4fabric.settings import Settings
from p4fabric.units import PeriodNs, SizeBytes, format_period, format_size
from p4fabric_lab.inputs.fields import Name, within
from p4fabric_lab.monitoring.limits import (
    DEFAULT_PORT,
    MAX_RULES,
    MAX_SQL_CHARACTERS,
    MAX_WINDOW_NS,
)

_SECOND_NS, _DAY_NS = 10**9, 86_400 * 10**9


class Address(NamedTuple):
    host: IPv4Address | IPv6Address
    port: int


def _parse_address(value: object) -> Address:
    try:
        parts = urlsplit(f"//{value}")
        if parts.port is None or parts.netloc != value or parts.username is not None:
            raise ValueError
        host = "127.0.0.1" if parts.hostname == "localhost" else parts.hostname
        return Address(ip_address(host or ""), parts.port)
    except ValueError:
        raise ValueError(
            f"{value!r} is not an IP address and a port; write it like 127.0.0.1:{DEFAULT_PORT}"
        ) from None


def _parse_webhook(value: object) -> HttpUrl | None:
    """A refusal is logged and shown in the status, so it must not quote the secret."""
    try:
        return None if value is None else HttpUrl(str(value))
    except ValidationError:
        raise ValueError("this is not an address that starts with http:// or https://") from None


Window = Annotated[PeriodNs, within(_SECOND_NS, MAX_WINDOW_NS, format_period)]
Sql = Annotated[str, Field(min_length=1, max_length=MAX_SQL_CHARACTERS)]


class StorageSettings(Settings):
    path: str = Field(default="p4fabric-store", min_length=1)
    retention: Annotated[PeriodNs, within(10 * _SECOND_NS, 3650 * _DAY_NS, format_period)] = (
        7 * _DAY_NS
    )
    max_size: Annotated[SizeBytes, within(10**6, 10**15, format_size)] = 10**10


class HttpSettings(Settings):
    listen: Annotated[Address, PlainValidator(_parse_address)] = Address(
        IPv4Address("127.0.0.1"), DEFAULT_PORT
    )
    token_file: str | None = None
    certificate: str | None = None
    key: str | None = None

    @model_validator(mode="after")
    def _check(self) -> Self:
        if not self.listen.host.is_loopback and not self.token_file:
            raise ValueError(f"to listen on {self.listen.host}, beyond loopback, give a token_file")
        if bool(self.certificate) != bool(self.key):
            raise ValueError("HTTPS needs both a certificate and a key")
        return self


class Rule(Settings):
    """A filter, an aggregate and a threshold, after Confluo's triggers (NSDI 2019)."""

    name: Name
    table: str
    filter: Sql = "true"
    aggregate: Sql = "count(*)"
    by: tuple[str, ...] = ()
    above: FiniteFloat | None = None
    below: FiniteFloat | None = None
    window: Window = 60 * _SECOND_NS
    every: Window = 5 * _SECOND_NS

    @model_validator(mode="after")
    def _check(self) -> Self:
        if (self.above is None) == (self.below is None):
            raise ValueError("give one threshold: above or below")
        if self.every > self.window:
            raise ValueError(
                f"every ({format_period(self.every)}) is over window, so rows would be missed"
            )
        return self


class AlertSettings(Settings):
    webhook: Annotated[HttpUrl | None, PlainValidator(_parse_webhook)] = None
    rules: list[Rule] = Field(default=[], max_length=MAX_RULES)


class MonitorSettings(Settings):
    storage: StorageSettings = StorageSettings()
    http: HttpSettings = HttpSettings()
    alerts: AlertSettings = AlertSettings()

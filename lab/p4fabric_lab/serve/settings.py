"""The keys of a daemon's config file."""

import re
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from p4fabric.decoding import DecodingSettings
from p4fabric.settings import Settings
from p4fabric.tofino.settings import TofinoSettings
from p4fabric.units import PeriodNs, format_period
from p4fabric_lab.inputs.fields import Name, within
from p4fabric_lab.monitoring.settings import MonitorSettings

# These are as in a scenario, and are checked by the same code.
FABRIC_KEYS = (
    *("topology", "features", "acl", "transport", "buffer", "control_latency"),
    *("program", "apps"),
)

_SECOND_NS = 10**9
_LEASE_PER_SWITCH_NS = 3_000_000
_ADDRESS = re.compile(r"(?:[A-Za-z0-9][A-Za-z0-9._-]*|\[[0-9A-Fa-f:.]+\]):([0-9]{1,5})")


def _check_address(text: str) -> str:
    match = _ADDRESS.fullmatch(text)
    if not match or not 0 < int(match[1]) < 2**16:
        raise ValueError(f"{text!r} is not a host and a port; write it like 10.0.0.1:9559")
    return text


Address = Annotated[str, AfterValidator(_check_address)]
_Wait = Annotated[PeriodNs, within(_SECOND_NS, 86_400 * _SECOND_NS, format_period)]


class TlsSettings(Settings):
    authority: str
    certificate: str | None = None
    key: str | None = None

    @model_validator(mode="after")
    def _check(self) -> Self:
        if bool(self.certificate) != bool(self.key):
            raise ValueError("give both a certificate and its key, or neither")
        return self


# Linux's limit, in characters that are plain to `tc`.
Interface = Annotated[str, Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9_.-]{0,14}$")]


class SwitchDefaults(Settings):
    kind: Literal["bmv2", "engine"] = "bmv2"
    device_id: Annotated[int, Field(ge=0, lt=2**64, strict=True)] = 0
    ticks: Literal["controller", "external"] = "controller"
    server_name: str | None = None


class SwitchSettings(SwitchDefaults):
    address: Address
    tofino: TofinoSettings | None = None  # in place of `kind` and `ticks`
    ticker: str | None = None  # the socket of `p4fabric ticker`, which then sends its ticks
    interfaces: dict[int, Interface] | None = None  # by port, on this machine; HTB schedules them

    @model_validator(mode="before")
    @classmethod
    def _accept_bare_address(cls, value: object) -> object:
        return {"address": value} if isinstance(value, str | int) else value


class ServeSettings(MonitorSettings):
    topology: Any
    features: Any = None
    acl: Any = None
    transport: Any = None
    buffer: Any = None
    control_latency: Any = None
    program: Any = None
    apps: Any = None
    switches: dict[Name, SwitchSettings]
    switch_defaults: SwitchDefaults = SwitchDefaults()
    tls: TlsSettings | None = None
    decoding: DecodingSettings = DecodingSettings()
    check_cabling: bool = False
    timeout: _Wait = 5 * _SECOND_NS
    lease: _Wait | None = None
    audit_interval: _Wait = 60 * _SECOND_NS

    @property
    def lease_ns(self) -> int:
        """One thread serves every switch, so it is held up for longer the more there are."""
        return self.lease or max(_SECOND_NS, _LEASE_PER_SWITCH_NS * len(self.switches))

"""How a daemon's config describes a Tofino switch."""

from typing import Annotated, Literal

from pydantic import Field, model_validator

from p4fabric.settings import Settings

Fec = Literal["none", "firecode", "reed_solomon"]
Server = Literal["bf_switchd", "stratum"]


class PortSettings(Settings):
    port: Annotated[int, Field(ge=0, lt=512, strict=True)]  # the device port
    fec: Fec | None = None  # by default, Reed-Solomon from 100 Gb/s on
    autonegotiate: bool | None = None  # by default, as the SDE sees fit for the cable

    @model_validator(mode="before")
    @classmethod
    def _accept_bare_port(cls, value: object) -> object:
        return {"port": value} if isinstance(value, str | int) else value


class TofinoSettings(Settings):
    bundle: str
    ports: dict[str, PortSettings]  # by neighbour
    server: Server = "bf_switchd"
    bf_runtime_port: Annotated[int, Field(ge=1, lt=2**16, strict=True)] = 50052

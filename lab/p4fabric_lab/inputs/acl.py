"""The items of a scenario's `acl`."""

from ipaddress import IPv4Network
from typing import Annotated

from pydantic import BeforeValidator, Field

from p4fabric.acl import AclRule
from p4fabric.settings import Settings
from p4fabric.topology import Topology
from p4fabric_lab.errors import suggest
from p4fabric_lab.inputs.fields import Whole, validate_one_of
from p4fabric_lab.inputs.nodes import find_host
from p4fabric_lab.inputs.place import Place

_PROTOCOLS = {"icmp": 1, "tcp": 6, "udp": 17}


def _protocol_number(value: object) -> object:
    if not isinstance(value, str) or value.isdecimal():
        return value
    if value.lower() not in _PROTOCOLS:
        raise ValueError(
            f"{value!r} is not a protocol's name or number; {suggest(value, _PROTOCOLS)}"
        )
    return _PROTOCOLS[value.lower()]


class _Match(Settings):
    src: str | None = None
    dst: str | None = None
    proto: Annotated[Whole, Field(le=255), BeforeValidator(_protocol_number)] | None = None
    src_port: Annotated[Whole, Field(le=65_535)] | None = None
    dst_port: Annotated[Whole, Field(le=65_535)] | None = None


def load_rule(value: object, topology: Topology, place: Place) -> AclRule:
    match, place = validate_one_of({"deny": _Match, "permit": _Match}, value, place)
    return AclRule(
        deny=place.keys[-1] == "deny",
        src=_network(match.src, topology, place.at("src")),
        dst=_network(match.dst, topology, place.at("dst")),
        proto=match.proto,
        src_port=match.src_port,
        dst_port=match.dst_port,
    )


def _network(text: str | None, topology: Topology, place: Place) -> IPv4Network | None:
    if text is None:
        return None
    if not text[:1].isdecimal():
        return IPv4Network(find_host(topology, text, place).ip)
    try:
        return IPv4Network(text)
    except ValueError as error:
        raise place.error(f"expected a host, an address or a prefix: {error}") from None

"""Which packets a rule is about, as users write it."""

from ipaddress import IPv4Network
from typing import Annotated

from pydantic import AfterValidator, BeforeValidator, Field

from p4fabric.acl import AclRule
from p4fabric.settings import Settings
from p4fabric.topology import Topology

_PROTOCOLS = {"icmp": 1, "tcp": 6, "udp": 17}


def _protocol_number(value: object) -> object:
    if not isinstance(value, str):
        return value
    if value.lower() not in _PROTOCOLS:
        raise ValueError(f"{value!r} is not a protocol's number, or one of {', '.join(_PROTOCOLS)}")
    return _PROTOCOLS[value.lower()]


def _is_name(text: str) -> bool:
    return not text[:1].isdecimal()


def _check_end(text: str) -> str:
    try:
        return text if _is_name(text) else str(IPv4Network(text))
    except ValueError as error:
        raise ValueError(f"expected a host, an address or a prefix: {error}") from None


_End = Annotated[str, AfterValidator(_check_end)]
_Port = Annotated[int, Field(ge=0, le=65_535, strict=True)]
_Protocol = Annotated[int, Field(ge=0, le=255, strict=True), BeforeValidator(_protocol_number)]


class FlowMatch(Settings):
    """An end is a host, an address or a prefix. What is left out matches anything."""

    src: _End | None = None
    dst: _End | None = None
    proto: _Protocol | None = None
    src_port: _Port | None = None
    dst_port: _Port | None = None

    @property
    def host_names(self) -> dict[str, str]:
        """By key. The topology given to `rule` must have these."""
        ends = {"src": self.src, "dst": self.dst}
        return {key: end for key, end in ends.items() if end is not None and _is_name(end)}

    def rule(self, topology: Topology, *, deny: bool) -> AclRule:
        def network(end: str | None) -> IPv4Network | None:
            if end is None:
                return None
            return IPv4Network(topology.host_by_name[end].ip if _is_name(end) else end)

        src, dst = network(self.src), network(self.dst)
        return AclRule(deny, src, dst, self.proto, self.src_port, self.dst_port)


Matches = Annotated[
    tuple[FlowMatch, ...],
    Field(min_length=1),
    BeforeValidator(lambda given: [given] if isinstance(given, dict) else given),
]

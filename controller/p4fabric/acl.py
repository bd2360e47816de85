"""Access control rules."""

from dataclasses import dataclass
from ipaddress import IPv4Network


@dataclass(frozen=True)
class AclRule:
    """The first rule that matches a packet decides. None matches anything."""

    deny: bool
    src: IPv4Network | None = None
    dst: IPv4Network | None = None
    proto: int | None = None
    src_port: int | None = None
    dst_port: int | None = None

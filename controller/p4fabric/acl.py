"""Access control rules."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from ipaddress import IPv4Network

from p4fabric.entries import Entry, Ternary, entry

FIELD_BITS = {"src": 32, "dst": 32, "proto": 8, "src_port": 16, "dst_port": 16}


@dataclass(frozen=True)
class AclRule:
    """The first rule that matches a packet decides. None matches anything."""

    deny: bool
    src: IPv4Network | None = None
    dst: IPv4Network | None = None
    proto: int | None = None
    src_port: int | None = None
    dst_port: int | None = None

    def __str__(self) -> str:
        given = [f"{name} {v}" for name in FIELD_BITS if (v := getattr(self, name)) is not None]
        return f"{'deny' if self.deny else 'permit'} {', '.join(given) or 'all'}"

    def ternary(self, field: str) -> Ternary:
        value = getattr(self, field)
        if isinstance(value, IPv4Network):
            return Ternary(int(value.network_address), int(value.netmask))
        return Ternary(0, 0) if value is None else Ternary(value, 2 ** FIELD_BITS[field] - 1)

    def flipped(self, field: str, bit: int) -> "AclRule":
        """With its `action` inverted, or a bit that it compares; 0 is the least significant."""
        if field == "action":
            return replace(self, deny=not self.deny)
        was, value = getattr(self, field), self.ternary(field).value ^ 1 << bit
        now = IPv4Network((value, was.prefixlen)) if isinstance(was, IPv4Network) else value
        return replace(self, **{field: now})  # type: ignore[arg-type]


def rule_match(rule: AclRule) -> dict[str, Ternary]:
    match = {name: rule.ternary(name) for name in ("src", "dst", "proto")}
    src, dst = rule.ternary("src_port"), rule.ternary("dst_port")
    if mask := src.mask << 16 | dst.mask:
        ports = Ternary(src.value << 16 | dst.value, mask)
        match |= {"has_ports": Ternary(1, 1), "ports": ports}
    return match


def acl_entries(
    rules: Sequence[AclRule], table: str = "acl.rules", deny: str = "deny", permit: str = "permit"
) -> Iterator[Entry]:
    for index, rule in enumerate(rules):
        match = rule_match(rule)
        yield entry(table, match, deny if rule.deny else permit, priority=len(rules) - index)

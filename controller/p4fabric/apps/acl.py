"""Installs the same rules on every switch, and has hosts' ports refuse the fabric's own tags."""

from collections.abc import Sequence

from p4fabric.acl import AclRule
from p4fabric.app import App, Fabric
from p4fabric.entries import Entry, Ternary, entry
from p4fabric.switch import Switch


def _entry(rule: AclRule, priority: int) -> Entry:
    match = {
        name: Ternary(int(network.network_address), int(network.netmask))
        for name, network in (("src", rule.src), ("dst", rule.dst))
        if network is not None
    }
    if rule.proto is not None:
        match["proto"] = Ternary(rule.proto, 0xFF)
    value = mask = 0
    for port, shift in ((rule.src_port, 16), (rule.dst_port, 0)):
        if port is not None:
            value |= port << shift
            mask |= 0xFFFF << shift
    if mask:
        match |= {"has_ports": Ternary(1, 1), "ports": Ternary(value, mask)}
    return entry("acl.rules", match, "deny" if rule.deny else "permit", priority=priority)


class Acl(App):
    def __init__(self, rules: Sequence[AclRule]) -> None:
        self._entries = [_entry(rule, len(rules) - index) for index, rule in enumerate(rules)]

    async def install(self, fabric: Fabric) -> None:
        async def install(switch: Switch) -> None:
            guards = [
                entry("foreign_tags", {"port": number, "tagged": 1}, "refuse_header")
                for number, port in fabric.topology.ports[switch.name].items()
                if port.peer in fabric.topology.host_by_name
            ]
            await switch.install("acl", self._entries + guards)

        await fabric.on_each_switch(install)

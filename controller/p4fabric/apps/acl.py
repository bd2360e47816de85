"""Installs the same rules on every switch, and has hosts' ports refuse the fabric's own tags."""

from collections.abc import Sequence

from p4fabric.acl import AclRule, acl_entries
from p4fabric.app import App, Fabric
from p4fabric.entries import entry
from p4fabric.switch import Switch


class Acl(App):
    def __init__(self, rules: Sequence[AclRule]) -> None:
        self._rules = rules
        self._entries = list(acl_entries(rules))

    async def install(self, fabric: Fabric) -> None:
        async def install(switch: Switch) -> None:
            guards = [
                entry("foreign_tags", {"port": number, "tagged": 1}, "refuse_header")
                for number, port in fabric.topology.ports[switch.name].items()
                if port.peer in fabric.topology.host_by_name
            ]
            await switch.install("acl", self._entries + guards)

        fabric.acl = self._rules
        await fabric.on_each_switch(install)

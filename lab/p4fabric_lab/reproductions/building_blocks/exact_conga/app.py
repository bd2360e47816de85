"""Routes exact_conga.p4 on a leaf-spine fabric with four spines."""

from collections.abc import Iterator

from p4fabric.app import App, Fabric
from p4fabric.entries import Entry, entry
from p4fabric.paths import leaf_prefixes, switch_graph
from p4fabric.topology import Topology

_LEVELS, _TAU_S = 8, 160e-6


class ExactConga(App):
    async def install(self, fabric: Fabric) -> None:
        await fabric.on_each_switch(
            lambda switch: switch.install("conga", list(_entries(fabric.topology, switch.name)))
        )


def _entries(topology: Topology, switch: str) -> Iterator[Entry]:
    leaves, links = list(leaf_prefixes(topology)), switch_graph(topology)[switch]
    for link in links:
        scale = round(2**32 * _LEVELS / (link.rate_bps / 8 * _TAU_S))
        yield entry("links", {"port": link.number}, "mark", scale=scale)
    towards = {link.peer: link.number for link in links}
    for host in topology.hosts:
        last = topology.uplink(host.name).reverse()
        for number, port in topology.ports[switch].items():
            if last.node == switch:
                action, params = "deliver" if port in links else "forward", {"port": last.number}
            elif switch in leaves:
                action, params = "cross", {"first_port": links[0].number}
                params |= {"own_leaf": leaves.index(switch), "far_leaf": leaves.index(last.node)}
            else:
                action, params = "forward", {"port": towards[last.node]}
            yield entry("routes", {"port": number, "dst": int(host.ip)}, action, **params)

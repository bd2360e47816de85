"""Routes exact_feedback.p4 on a tree."""

from p4fabric.app import Fabric
from p4fabric.entries import default_entry, entry
from p4fabric.paths import next_hops, switch_graph
from p4fabric.switch import Switch

_FIRST_INTERVAL_DELAYS = 8  # a round trip through a spine


async def install_routes(fabric: Fabric, *, is_xcp: bool) -> None:
    topology, graph = fabric.topology, switch_graph(fabric.topology)
    interval_ns = _FIRST_INTERVAL_DELAYS * topology.links[0].delay_ns

    async def install(switch: Switch) -> None:
        routes = []
        for host in topology.hosts:
            last = topology.uplink(host.name).reverse()
            (port,) = next_hops(graph, last.node).get(switch.name, (last,))
            way = {"port": port.number, "capacity_kbps": port.rate_bps // 1000, "is_xcp": is_xcp}
            routes.append(entry("routes", {"dst": int(host.ip)}, "forward", **way))
        await switch.install("routes", routes)
        await switch.set_default(default_entry("defaults", "begin_with", interval_ns=interval_ns))

    await fabric.on_each_switch(install)

"""Routes flowlets.p4 on a leaf-spine fabric whose spines number a power of two."""

from p4fabric.app import App, Fabric
from p4fabric.balancing.blocks import gap_units, meter_decay
from p4fabric.entries import entry
from p4fabric.paths import next_hops, switch_graph
from p4fabric.switch import Switch

GAP_NS, TAU_NS = 500_000, 160_000


class Flowlets(App):
    async def install(self, fabric: Fabric) -> None:
        topology, graph = fabric.topology, switch_graph(fabric.topology)

        async def install(switch: Switch) -> None:
            tick_ns = switch.capabilities.clock_tick_ns
            times = {"gap": gap_units(GAP_NS, tick_ns), "decay": meter_decay(TAU_NS, tick_ns)}
            routes = []
            for host in topology.hosts:
                last = topology.uplink(host.name).reverse()
                ports = next_hops(graph, last.node).get(switch.name, (last,))
                ways = {"first": ports[0].number, "mask": len(ports) - 1}
                routes.append(entry("routes", {"dst": int(host.ip)}, "among", **ways, **times))
            await switch.install("flowlets", routes)

        await fabric.on_each_switch(install)

"""Routes spray.p4 along every shortest path, and records how much each port sent."""

import pyarrow as pa

from p4fabric.app import App, Fabric
from p4fabric.entries import Entry, Range, entry
from p4fabric.paths import next_hops, switch_graph

DICE_FACES = 256
TABLES = {"sent": pa.schema({"node": pa.string(), "peer": pa.string(), "packets": pa.int64()})}


def route(dst: int, share: int, shares: int, action: str, **params: int) -> Entry:
    faces = Range(DICE_FACES * share // shares, DICE_FACES * (share + 1) // shares - 1)
    return entry("routes", {"dst": dst, "dice": faces}, action, priority=1, **params)


class Spray(App):
    tables = TABLES

    async def install(self, fabric: Fabric) -> None:
        topology, graph = fabric.topology, switch_graph(fabric.topology)
        routes: dict[str, list[Entry]] = {name: [] for name in topology.switches}
        for host in topology.hosts:
            last, dst = topology.uplink(host.name).reverse(), int(host.ip)
            routes[last.node].append(route(dst, 0, 1, "deliver", port=last.number, mac=host.mac))
            for name, ports in next_hops(graph, last.node).items():
                for share, port in enumerate(ports):
                    routes[name].append(route(dst, share, len(ports), "forward", port=port.number))
        await fabric.on_each_switch(lambda switch: switch.install("spray", routes[switch.name]))

    async def collect(self, fabric: Fabric) -> None:
        await fabric.stopping.wait()
        for name, switch in fabric.switches.items():
            ports = fabric.topology.ports[name]
            for number, packets in (await switch.read_counter("sent", ports)).items():
                fabric.recorder.add("sent", node=name, peer=ports[number].peer, packets=packets)

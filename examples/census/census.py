"""Routes census.p4, fills its blocks' tables, and records what it reports."""

import pyarrow as pa

from p4fabric.app import App, Fabric
from p4fabric.blocks.arithmetic import LogTables
from p4fabric.blocks.cardinality import ONE_KEY, cardinality_entries
from p4fabric.blocks.windows import window_near
from p4fabric.entries import entry
from p4fabric.paths import next_hops, switch_graph
from p4fabric.switch import Switch

WINDOW_NS, BUCKETS, ERROR = 1_000_000, 128, 0.01
NUMBERS = ("flows", "mean_bytes", "largest_bytes", "standing_bytes")
COLUMNS = {"time_ns": pa.int64(), "node": pa.string(), "peer": pa.string()}
TABLES = {"census": pa.schema(COLUMNS | dict.fromkeys(NUMBERS, pa.int64()))}


class Census(App):
    tables = TABLES

    async def install(self, fabric: Fabric) -> None:
        topology, graph = fabric.topology, switch_graph(fabric.topology)
        blocks = cardinality_entries("flows", BUCKETS)
        blocks += LogTables.for_error(ERROR).quotient_entries("mean", factor=ONE_KEY)
        self.reports = {}

        async def install(switch: Switch) -> None:
            mask = window_near(WINDOW_NS, switch.capabilities.clock_tick_ns).mask
            routes = []
            for host in topology.hosts:
                last = topology.uplink(host.name).reverse()
                port = next_hops(graph, last.node).get(switch.name, (last,))[0].number
                routes.append(
                    entry("routes", {"dst": int(host.ip)}, "forward", port=port, mask=mask)
                )
            await switch.install("census", routes + blocks)
            self.reports[switch.name] = await switch.subscribe("census_t")

        await fabric.on_each_switch(install)

    async def serve(self, fabric: Fabric) -> None:
        async def listen(switch: Switch) -> None:
            while True:
                port, *numbers, depth = await self.reports[switch.name].get()
                numbers.append(depth * switch.capabilities.queue_unit_bytes)
                fabric.recorder.add(
                    "census",
                    time_ns=fabric.now_ns(),
                    node=switch.name,
                    peer=fabric.topology.ports[switch.name][port].peer,
                    **dict(zip(NUMBERS, numbers, strict=True)),
                )

        await fabric.on_each_switch(listen)

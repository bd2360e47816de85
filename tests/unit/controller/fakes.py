"""Small topologies, and a switch that keeps its entries but carries no packets."""

import asyncio
from collections import Counter
from ipaddress import IPv4Address

import numpy as np
from finsy.proto import p4d, p4r, rpc_code

from p4fabric.connection import (
    Capabilities,
    Connection,
    RequestRefusedError,
    SwitchUnreachableError,
)
from p4fabric.pipeline import fabric_pipeline
from p4fabric.topology import Host, Port, Topology
from p4fabric.workload import Workload

GBPS = 10**9
ASIC = Capabilities(1, "cells", 32_000_000, True, 10_000)
BMV2 = Capabilities(1000, "packets", 100_000, False, 1_000_000)


def leaf_spine(leaves, spines, hosts_per_leaf=2, rate_bps=10 * GBPS):
    """A leaf's hosts are on its first ports, and its spines on the next."""
    used = Counter()
    hosts, links = [], []

    def port(node):
        used[node] += 1
        return used[node]

    for leaf in (f"leaf{n + 1}" for n in range(leaves)):
        for n in range(hosts_per_leaf):
            name = f"h{len(hosts) + 1}"
            hosts.append(Host(name, IPv4Address(f"10.0.{leaf[4:]}.{n + 1}"), len(hosts) + 1))
            links.append(Port(name, 0, leaf, port(leaf), rate_bps, 1000))
        for spine in (f"spine{n + 1}" for n in range(spines)):
            links.append(Port(leaf, port(leaf), spine, port(spine), rate_bps, 1000))
    return Topology(tuple(hosts), tuple(used), tuple(links))


def workload(*flows):
    """Each flow is (src, dst, start_ns, size_bytes, rate_bps, stop_ns)."""
    return Workload(*np.array(flows, np.int64).T)


class FakeSwitch:
    """Both channel and driver. Writes are checked as P4Runtime says."""

    def __init__(self, capabilities=ASIC):
        self.capabilities = capabilities
        self.connection = Connection(self, self)
        self.entries = {}
        self.config = fabric_pipeline().config
        self.updates = []
        self.generated = None
        self.down = False
        self.lose_next_answer = False
        self.on_packet = lambda frame: None
        self.stream = asyncio.Queue()

    def table(self, name):
        table_id = fabric_pipeline().id_of("tables", name)
        return [entry for entry in self.entries.values() if entry.table_id == table_id]

    def report_link(self, port, silent):
        members = [p4d.P4Data(bitstring=bytes([value])) for value in (port, silent, 0)]
        digest = p4r.DigestList(
            digest_id=fabric_pipeline().id_of("digests", "link_report_t"),
            data=[p4d.P4Data(struct=p4d.P4StructLike(members=members))],
        )
        self.stream.put_nowait(p4r.StreamMessageResponse(digest=digest))

    def packet_in(self, frame):
        self.stream.put_nowait(p4r.StreamMessageResponse(packet=p4r.PacketIn(payload=frame)))

    async def _call(self):
        await asyncio.sleep(0)
        if self.down:
            raise SwitchUnreachableError

    async def set_pipeline(self, config):
        self.entries.clear()
        self.config = config

    async def runs(self, config):
        await self._call()
        return self.config == config

    async def write(self, updates):
        await self._call()
        self.updates += updates
        codes = {index: self._apply(update) for index, update in enumerate(updates)}
        if self.lose_next_answer:
            self.lose_next_answer = False
            raise SwitchUnreachableError
        if errors := {i: p4r.Error(canonical_code=code) for i, code in codes.items() if code}:
            raise RequestRefusedError("refused", errors)

    def _apply(self, update):
        entry = update.entity.table_entry
        if not update.entity.HasField("table_entry") or entry.is_default_action:
            return rpc_code.OK
        key = (entry.table_id, entry.priority, *(m.SerializeToString() for m in entry.match))
        if (key in self.entries) == (update.type == p4r.Update.INSERT):
            return rpc_code.ALREADY_EXISTS if key in self.entries else rpc_code.NOT_FOUND
        self.entries[key] = entry
        if update.type == p4r.Update.DELETE:
            del self.entries[key]
        return rpc_code.OK

    async def read(self, entities):
        await self._call()
        tables = {e.table_entry.table_id for e in entities if e.HasField("table_entry")}
        held = [p4r.Entity(table_entry=e) for e in self.entries.values() if e.table_id in tables]
        return held if tables else list(entities)

    async def send(self, message):
        if message.HasField("packet"):
            self.on_packet(message.packet.payload)

    async def receive(self):
        return await self.stream.get()

    async def generate(self, packets, period_ns, stream=""):
        self.generated = (packets, period_ns)

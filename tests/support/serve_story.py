"""One life of a served fabric, under traffic. It returns what it saw, for tests to judge."""

import asyncio
import random
import signal
import time
from collections import Counter
from contextlib import AsyncExitStack

from finsy.proto import p4d, p4r

from p4fabric.apps.routing import bucket_count
from p4fabric.pipeline import fabric_pipeline
from p4fabric_lab.benchmarks._daemon_process import daemon_process, write_config
from p4fabric_lab.benchmarks._rig import on_rig, set_loss
from p4fabric_lab.inputs.scenario import scenario_from
from p4fabric_lab.store.manifest import read_manifest
from p4fabric_lab.store.reader import read_store
from support.relay import relay_all

SHAPE = {"leaves": 2, "spines": 3, "hosts_per_leaf": 1, "rate": "10Mbps", "delay": "1ms"}
# On BMv2 each cell and count is a packet, which a relay carries. With epochs as short as the
# engine's, a busy machine never catches up, and its switches drop heartbeats and traffic.
EPOCHS_NS = {"engine": 250_000_000, "bmv2": 1_000_000_000}
TRAFFIC = [{"udp": {"src": "h1", "dst": "h2", "rate": "100Kbps"}} for _ in range(4)]
PATIENT = {"timeout": "300s", "lease": "300s"}  # a busy machine must not pass for a failure
LEAVES = "leaf1", "leaf2"
POLL_S = 0.2  # a look at the store, the status or the switches is not cheap
GARBAGE = 50  # of each kind
# Holds a daemon in its check of the config, so that it can load while the story goes on.
GATE = """
import os, pathlib, time
from p4fabric.app import App
class Gate(App):
    async def install(self, fabric):
        while not pathlib.Path(__file__).with_name(f"go-{os.getpid()}").exists():
            time.sleep(0.02)
"""


def tell(progress, kind, folder):
    radar = {"epoch": f"{EPOCHS_NS[kind]}ns", "cells": 8}
    fabric = {
        "topology": {"leaf_spine": SHAPE},
        "features": {"loss_radar": radar, "flow_radar": radar, "int": {}},
    }
    scenario = scenario_from({**fabric, "traffic": TRAFFIC, "duration": "600s"}, "story")

    async def story(rig, switches):
        async with AsyncExitStack() as stack:
            relays, relayed = await relay_all(switches, stack)
            return await Story(rig, folder, stack, relays, {**fabric, "switches": relayed}).run()

    return on_rig(kind, scenario.experiment, story) | {"epoch_ns": EPOCHS_NS[kind]}


async def stored(folder, table):
    """The rows so far, of the daemon whose config is in `folder`."""

    def read():
        if not read_manifest(folder / "p4fabric-store"):
            return []
        snapshot = read_store(folder / "p4fabric-store", only=[table])
        assert not snapshot.damaged
        return snapshot.tables[table].to_table().to_pylist() if table in snapshot.tables else []

    return await asyncio.to_thread(read)  # this loop serves the switches


def garbage():
    draw = random.Random(1).randbytes
    report = bytes(12) + b"\x08\x00" + bytes(22) + (61020).to_bytes(2) + bytes(4)
    digest_id = fabric_pipeline().id_of("digests", "link_report_t")
    for size in range(GARBAGE):
        for frame in (draw(size), report + b"\x20" + draw(size + 8)):
            yield p4r.StreamMessageResponse(packet=p4r.PacketIn(payload=frame))
        members = [p4d.P4Data(bitstring=b"\xff" + draw(1))] * (size % 5)
        data = [p4d.P4Data(struct=p4d.P4StructLike(members=members))]
        yield p4r.StreamMessageResponse(digest=p4r.DigestList(digest_id=digest_id, data=data))


class Story:
    def __init__(self, rig, folder, stack, relays, keys):
        self.rig, self.folder, self.stack, self.relays = rig, folder, stack, relays
        self.keys = {**keys, "apps": ["gate.py"], **PATIENT}
        self.config = folder / "serve.json"
        self.seen = {}

    async def load(self, name):
        return await self.stack.enter_async_context(daemon_process(self.config, self.folder / name))

    def start(self, daemon):
        (self.folder / f"go-{daemon.process.pid}").touch()

    def take_writes(self):
        written = {name: +relay.written for name, relay in self.relays.items()}
        for relay in self.relays.values():
            relay.written = Counter()
        return written

    async def await_a_row(self, daemon, table, is_wanted):
        async def is_stored():
            return any(map(is_wanted, await stored(self.folder, table)))

        await daemon.until(is_stored, POLL_S)

    async def await_an_epoch(self, daemon):
        """One that began after now, from the first switch."""
        await daemon.until(daemon.is_ready, POLL_S)
        now_ns = time.time_ns()
        await self.await_a_row(
            daemon, "flow_counts", lambda row: row["switch"] == "leaf1" and row["start_ns"] > now_ns
        )

    async def run(self):
        write_config(self.config, self.keys)
        (self.folder / "gate.py").write_text(GATE)
        first, second = await self.load("first"), await self.load("second")
        await self.start_beside_a_hung_switch(first)
        third = await self.load("third")
        self.start(second)
        await self.break_a_link(first)
        traffic = self.rig.start_traffic()
        await self.await_an_epoch(first)
        await second.until(lambda: second.logged("standing by"))
        self.seen["standby"] = (await second.get("/api/v1/status")).json()["role"]

        self.take_writes()
        first.process.kill()
        await first.process.wait()
        await self.await_an_epoch(second)
        self.seen["takeover"] = self.take_writes()
        second.process.kill()
        await second.process.wait()
        self.start(third)
        await self.await_an_epoch(third)
        self.seen["restart"] = self.take_writes()
        await self.reload(third)
        self.seen["disconnections"] = (await third.totals())["disconnections"]
        await self.send_garbage(third)
        await third.until(lambda: traffic.flows["sent_packets"].sum() > 100)
        with self.rig.network.paused():
            traffic.stop(self.rig.network.now_ps)
        flows = traffic.flows
        self.seen["sent"] = sent = int(flows["sent_packets"].sum())
        for _ in range(600):
            if flows["delivered_packets"].sum() < sent:
                await asyncio.sleep(0.1)
        self.seen["delivered"] = int(flows["delivered_packets"].sum())
        await self.restart_switches_with_failing_calls(third)
        self.seen["totals"] = await third.totals()
        third.process.terminate()
        self.seen["status"] = await third.process.wait()
        tables = "flow_counts", "gaps", "losses", "findings"
        return self.seen | {table: await stored(self.folder, table) for table in tables}

    async def start_beside_a_hung_switch(self, daemon):
        self.relays["spine3"].is_moving.clear()
        self.start(daemon)
        others = [relay for name, relay in self.relays.items() if name != "spine3"]
        await daemon.until(lambda: all(relay.written["routing.routes"] for relay in others))
        self.seen["timeouts_awaited"] = (await daemon.totals())["failed_calls"]
        self.relays["spine3"].is_moving.set()
        await daemon.until(daemon.is_ready, POLL_S)

    async def break_a_link(self, daemon):
        """So that a later controller finds routes that are not the usual ones."""
        await self.entries_once_leaves_use(3, daemon)
        set_loss(self.rig, self.rig.topology.ports["spine3"][1], 1)
        await self.entries_once_leaves_use(2, daemon)

    async def entries_once_leaves_use(self, spines, daemon):
        table_id, held = fabric_pipeline().id_of("tables", "routing.buckets"), {}

        async def they_do():
            held.update(await self.entries())
            ids = ([p4r.Entity.FromString(e).table_entry.table_id for e in held[n]] for n in LEAVES)
            return all(each.count(table_id) == bucket_count(spines) for each in ids)

        await daemon.until(they_do, POLL_S)
        return held

    async def reload(self, daemon):
        write_config(self.config, {**self.keys, "acl": [{"deny": {"src": "h9"}}]})
        daemon.process.send_signal(signal.SIGHUP)
        await daemon.until(lambda: daemon.logged("kept the old config"))
        self.seen["bad_reload"] = (await daemon.get("/api/v1/status")).json(), self.take_writes()
        write_config(
            self.config,
            {**self.keys, "acl": [{"deny": {"src": "h2", "dst_port": 22}}], "check_cabling": True},
        )
        daemon.process.send_signal(signal.SIGHUP)
        await daemon.until(lambda: all(r.written["acl.rules"] for r in self.relays.values()))
        await self.await_an_epoch(daemon)
        await self.await_a_row(daemon, "findings", lambda row: row["kind"] == "cabling")
        self.seen["reload"] = self.take_writes()

    async def send_garbage(self, daemon):
        async def is_counted():
            totals = await daemon.totals()
            return (
                min(totals[f"malformed_{n}"] for n in ("packets", "digests", "reports")) >= GARBAGE
            )

        for message in garbage():
            self.relays["leaf1"].inject(message)
        await daemon.until(is_counted, POLL_S)
        self.seen["counted"] = await daemon.totals()

    async def restart_switches_with_failing_calls(self, daemon):
        self.seen["held"] = await self.entries_once_leaves_use(2, daemon)
        for relay in self.relays.values():
            relay.failure_rate = 0.1
        for name in self.relays:
            self.rig.restart(name)

        async def has_converged():
            self.seen["held_again"] = await self.entries()
            return self.seen["held_again"] == self.seen["held"] and await daemon.is_ready()

        await daemon.until(has_converged, POLL_S)
        self.seen["failed"] = sum(relay.failed for relay in self.relays.values())

    async def entries(self):
        return {
            name: await relay.entries(self.keys["switches"][name]["device_id"])
            for name, relay in self.relays.items()
        }

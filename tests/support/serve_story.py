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
from p4fabric_lab.results.database import Database
from p4fabric_lab.store.manifest import read_manifest
from p4fabric_lab.store.reader import read_store
from support.relay import relay_all

SHAPE = {"leaves": 2, "spines": 3, "hosts_per_leaf": 1, "rate": "10Mbps", "delay": "1ms"}
RADAR = {"epoch": "250ms", "cells": 8}  # on BMv2 each cell is a packet, which a relay carries
FABRIC = {
    "topology": {"leaf_spine": SHAPE},
    "features": {"loss_radar": RADAR, "flow_radar": RADAR, "int": {}},
}
TRAFFIC = [{"udp": {"src": "h1", "dst": "h2", "rate": "100Kbps"}} for _ in range(4)]
PATIENT = {"timeout": "300s", "lease": "300s"}  # a busy machine must not pass for a failure
LEAVES = "leaf1", "leaf2"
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
    scenario = scenario_from({**FABRIC, "traffic": TRAFFIC, "duration": "600s"}, "story")

    async def story(rig, switches):
        async with AsyncExitStack() as stack:
            return await Story(rig, folder, stack, *await relay_all(switches, stack)).run()

    return on_rig(kind, scenario.experiment, story)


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
    def __init__(self, rig, folder, stack, relays, switches):
        self.rig, self.folder, self.stack, self.relays = rig, folder, stack, relays
        self.keys = {**FABRIC, "switches": switches, "apps": ["gate.py"], **PATIENT}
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

    def rows(self, table, sql):
        """Only one table is opened, as this runs on the loop that serves the switches."""
        snapshot = read_store(self.folder / "p4fabric-store", only=[table])
        assert not snapshot.damaged
        return Database(snapshot.tables).rows(sql)

    def has_committed(self):
        manifest = read_manifest(self.folder / "p4fabric-store")
        return manifest and manifest.tables

    async def await_an_epoch(self, daemon):
        """One that began after now, from the first switch."""
        await daemon.until(daemon.is_ready, 0.1)
        count = "SELECT count(*) AS n FROM flow_counts WHERE switch = 'leaf1' AND start_ns > {}"
        sql = count.format(time.time_ns())
        await daemon.until(self.has_committed, 0.1)
        await daemon.until(lambda: self.rows("flow_counts", sql)[0]["n"], 0.1)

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
        return self.seen | {
            t: self.rows(t, f"FROM {t}") for t in ("flow_counts", "gaps", "losses", "findings")
        }

    async def start_beside_a_hung_switch(self, daemon):
        self.relays["spine3"].is_moving.clear()
        self.start(daemon)
        others = [relay for name, relay in self.relays.items() if name != "spine3"]
        await daemon.until(lambda: all(relay.written["routing.routes"] for relay in others))
        self.seen["timeouts_awaited"] = (await daemon.totals())["failed_calls"]
        self.relays["spine3"].is_moving.set()
        await daemon.until(daemon.is_ready, 0.1)

    async def break_a_link(self, daemon):
        """So that a later controller finds routes that are not the usual ones."""
        table_id = fabric_pipeline().id_of("tables", "routing.buckets")

        async def leaves_use(spines):
            held = await self.entries()
            ids = ([p4r.Entity.FromString(e).table_entry.table_id for e in held[n]] for n in LEAVES)
            return all(each.count(table_id) == bucket_count(spines) for each in ids)

        await daemon.until(lambda: leaves_use(3), 0.1)
        set_loss(self.rig, self.rig.topology.ports["spine3"][1], 1)
        await daemon.until(lambda: leaves_use(2), 0.1)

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
        miscabled = "FROM findings WHERE kind = 'cabling'"
        await daemon.until(lambda: self.rows("findings", miscabled), 0.1)
        self.seen["reload"] = self.take_writes()

    async def send_garbage(self, daemon):
        async def is_counted():
            totals = await daemon.totals()
            return (
                min(totals[f"malformed_{n}"] for n in ("packets", "digests", "reports")) >= GARBAGE
            )

        for message in garbage():
            self.relays["leaf1"].inject(message)
        await daemon.until(is_counted, 0.2)
        self.seen["counted"] = await daemon.totals()

    async def restart_switches_with_failing_calls(self, daemon):
        self.seen["held"] = await self.entries()
        for relay in self.relays.values():
            relay.failure_rate = 0.1
        for name in self.relays:
            self.rig.restart(name)

        async def has_converged():
            self.seen["held_again"] = await self.entries()
            return self.seen["held_again"] == self.seen["held"] and await daemon.is_ready()

        await daemon.until(has_converged, 0.25)
        self.seen["failed"] = sum(relay.failed for relay in self.relays.values())

    async def entries(self):
        return {
            name: await relay.entries(self.keys["switches"][name]["device_id"])
            for name, relay in self.relays.items()
        }

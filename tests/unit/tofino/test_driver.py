"""The driver's calls. With OPEN_P4STUDIO set to a checkout, they are held against its schemas."""

import asyncio
import json
import os
import re
import struct
from pathlib import Path

import numpy as np
import pytest

from p4fabric.apps.flow_radar import TABLE
from p4fabric.commands import Op, Target, decode_reply, encode_command
from p4fabric.connection import QueueLayout, RequestRefusedError
from p4fabric.flows.flowset import decode_flowset, encode_flowset
from p4fabric.tofino.bundle import Manifest, Program, bundle_files
from p4fabric.tofino.messages import MESSAGES
from p4fabric_lab.errors import BadInputError
from p4fabric_lab.serve.check import check_config
from support.waiting import until
from unit.tofino.stand_ins import INSERT, tofino_fabric, write_bundle, write_config

STAR = {"star": {"hosts": 3, "rate": "100Gbps", "delay": "1us"}}
PORTS = {"h1": 0, "h2": 140, "h3": {"port": 136, "fec": "none", "autonegotiate": False}}
CPU_PIPE_PORTS = {"h1": 128, "h2": 140, "h3": 136}
SDE = Path(os.environ.get("OPEN_P4STUDIO", "")) / "pkgsrc/bf-drivers/src/bf_rt"
needs_sde = pytest.mark.skipif(not SDE.is_dir(), reason="OPEN_P4STUDIO names no checkout")


def drive(folder, profile, job=None, *, ports=PORTS, cpu_port=192, **keys):
    """Programs one switch, gives it to `job`, and returns its servers and what that did."""
    if not (folder / "bundle").exists():
        write_bundle(folder / "bundle", profile)

    async def run():
        async with tofino_fabric(folder, STAR, {"s1": ports}, cpu_port, **keys) as fabric:
            controller, judges, servers = fabric
            await controller.program()
            result = job and await job(
                controller.fabric.switches["s1"], judges["s1"], servers["s1"]
            )
            await controller.finish()
            return judges["s1"], servers["s1"], result

    return asyncio.run(run())


def number(call, field):
    return int.from_bytes((call.key | call.data)[field])


def test_ports_come_up_at_their_links_rates(tmp_path):
    _, server, _ = drive(tmp_path, "hpcc")
    ports = {
        number(call, "$DEV_PORT"): list(call.data.values()) for call in server.written("$PORT")
    }
    usual = ["BF_SPEED_100G", "BF_FEC_TYP_REED_SOLOMON", "PM_AN_DEFAULT", True]
    special = ["BF_SPEED_100G", "BF_FEC_TYP_NONE", "PM_AN_FORCE_DISABLE", True]
    assert ports == {0: usual, 140: usual, 136: special}


def test_setting_up_again_adds_only_the_port_whose_mode_differs(tmp_path):
    async def job(switch, _, server):
        server.calls.clear()
        server.ports[bytes(4)]["$FEC"] = "BF_FEC_TYP_RS"  # the same by another name
        server.ports[(140).to_bytes(4)]["$SPEED"] = "BF_SPEED_40G"
        await switch.driver.set_pipeline(switch.pipeline.config)

    _, server, _ = drive(tmp_path, "hpcc", job)
    assert [number(c, "$DEV_PORT") for c in server.written("$PORT") if c.change == INSERT] == [140]


@pytest.mark.parametrize("runs_already", [False, True])
def test_a_daemon_sets_up_the_switch_that_it_adopts(runs_already, tmp_path):
    async def run():
        async with tofino_fabric(tmp_path, STAR, {"s1": PORTS}, 192) as (
            controller,
            judges,
            servers,
        ):
            switch = controller.fabric.switches["s1"]
            if runs_already:
                await judges["s1"].set_pipeline(switch.pipeline.config)
            await controller.adopt()
            await until(switch.reachable.is_set)
            await controller.finish()
            assert switch.counts["pipelines_pushed"] == (not runs_already)
            assert len(servers["s1"].ports) == len(judges["s1"].table("routing.routes")) == 3

    write_bundle(tmp_path / "bundle", "hpcc")
    asyncio.run(run())


def test_a_bundle_for_another_cpu_port_is_refused(tmp_path):
    with pytest.raises(RequestRefusedError, match=r"CPU port is 320.*--pipes 4"):
        drive(tmp_path, "hpcc", cpu_port=320)


def priorities(server, pipe, group):
    calls = [
        c for c in server.written("sched_cfg") if (c.pipe, number(c, "pg_id")) == (pipe, group)
    ]
    return {number(c, "pg_queue"): int(c.data["max_priority"]) for c in calls}


async def rotate(switch, *_):
    await switch.queues.arrange(QueueLayout((7,), ((16, 17), (18, 19)), (0,)))
    await switch.queues.lead_with(140, 1)


def test_a_ring_of_queues_is_served_from_the_group_that_leads(tmp_path):
    _, server, _ = drive(tmp_path, "hpcc", rotate)
    for group, order in ((3, [7, 3, 4, 1, 2, 0]), (2, [7, 1, 2, 3, 4, 0])):
        found = priorities(server, pipe=1, group=group)
        assert [found[queue] for queue in order] == [7, 6, 5, 4, 3, 2]


def generated_frames(server):
    """What enters each pipe in a period, as p4src/tna/generator.p4 picks it from each packet."""
    buffers, apps, frames = {}, {}, {}
    for call in server.written(""):
        if call.table.endswith("pkt_buffer"):
            buffers[call.pipe, call.key["pkt_buffer_offset"][2:]] = call.data["buffer"]
        elif call.table.endswith("app_cfg"):
            apps.setdefault((call.pipe, call.key["app_id"]), {}).update(call.data)
    for (pipe, _), app in apps.items():
        if app["app_enable"]:
            packet = buffers[pipe, app["pkt_buffer_offset"]][: int.from_bytes(app["pkt_len"])]
            for packet_id in range(int.from_bytes(app["packets_per_batch_cfg"]) + 1):
                tick = decode_reply(packet[64 * packet_id :])
                period_ns = int.from_bytes(app["timer_nanosec"])
                frames.setdefault(pipe, []).append((tick.asked_index, tick.token, period_ns))
    return frames


async def tick(switch, *_):
    def ticks(port, tokens):
        return [encode_command(Op.TICK, Target.NONE, port, token) for token in tokens]

    await switch.driver.generate(ticks(140, range(20)), 9_000, "replaced")
    await switch.driver.generate(ticks(0, [7]) + ticks(136, range(11)), 2_000)
    await switch.driver.generate(ticks(140, [50]), 5_000, "replaced")


def test_each_tick_enters_its_ports_pipe_and_a_stream_replaces_only_itself(tmp_path):
    frames = generated_frames(drive(tmp_path, "hpcc", tick)[1])
    assert frames[0] == [(0, 7, 2_000)]
    assert sorted(frames[1]) == [*((136, n, 2_000) for n in range(11)), (140, 50, 5_000)]


def test_reports_are_mirrored_to_the_chips_cpu_port(tmp_path):
    judge, server, _ = drive(tmp_path, "int", features={"int": {}})
    call = server.written("$mirror.cfg")[-1]
    assert (number(call, "$sid"), number(call, "$ucast_egress_port")) == (1, 192)
    assert all(entity.digest_entry.config.max_timeout_ns for entity in judge.others)


def test_stratum_gets_the_only_clone_session_that_it_takes(tmp_path):
    keys = {"server": "stratum", "ports": CPU_PIPE_PORTS, "features": {"int": {}}}
    judge, server, _ = drive(tmp_path, "int", **keys)
    session = judge.others[-1].packet_replication_engine_entry.clone_session_entry
    assert [(each.egress_port, each.instance) for each in session.replicas] == [(192, 0)]
    assert not server.calls


CELLS, SALT = 64, 5
FLOWS = np.random.default_rng(1).integers(1, 250, (40, 6), np.uint32)
WORDS = [(pair, half) for pair in ("addresses", "identity", "sums") for half in ("first", "second")]


def decoded_flows(table):
    decoded = decode_flowset(table, SALT)
    assert decoded.exact
    return sorted(decoded.flows[:, :5].tolist())


def test_a_flowset_that_is_spread_over_pipes_decodes_as_one(tmp_path):
    async def job(switch, _, server):
        pipes = np.array([encode_flowset(part, CELLS, SALT).table for part in np.split(FLOWS, 2)])
        for row, cell, word in np.ndindex(pipes.shape[1:]):
            name = "ingress.telemetry.flow_radar.row{}.{}.cells.{}".format(row, *WORDS[word])
            server.registers[name, CELLS + cell] = pipes[:, row, cell, word].tolist()
        return await TABLE.read(switch, CELLS, CELLS)

    *_, table = drive(tmp_path, "flow-radar", job)
    assert decoded_flows(table) == sorted(FLOWS[:, :5].tolist())


def test_under_stratum_a_cell_takes_two_commands(tmp_path):
    cells = encode_flowset(FLOWS, CELLS, SALT).table

    def answer(frame):
        half = {Op.READ: 0, Op.READ_REST: 1}[frame[14]]
        return (
            frame[:26] + cells[:, decode_reply(frame).asked_index, half::2].astype(">u4").tobytes()
        )

    async def job(switch, judge, _):
        judge.answer = answer
        return await TABLE.read(switch, 0, CELLS)

    *_, table = drive(tmp_path, "flow-radar", job, server="stratum", ports=CPU_PIPE_PORTS)
    assert decoded_flows(table) == sorted(FLOWS[:, :5].tolist())


def test_the_device_configs_are_as_each_server_reads_them():
    manifest = Manifest(profile="", generation=1, pipes=2, features=(), compiler="")
    files = bundle_files(manifest, Program(b"", b"BIN", b"CONTEXT", b"RT"))
    parts = b"".join(
        struct.pack("<i", len(part)) + part
        for part in (b"p4fabric", b"BIN", b"CONTEXT", b"pipe", b"RT")
    )
    assert files["bf_switchd.pb"] == bytes([3 << 3 | 2, len(parts)]) + parts
    profile = b"\x0a\x04pipe\x12\x07CONTEXT\x1a\x03BIN\x20\x00\x20\x01"
    assert files["stratum.pb"] == b"\x0a\x08p4fabric\x12\x02RT\x1a\x18" + profile


@pytest.mark.parametrize(
    ("ports", "tofino", "keys", "words"),
    [
        ({"h1": 0, "h2": 4}, {}, {}, "ports: no device port is given for h3"),
        (PORTS | {"h4": 8}, {}, {}, "ports.h4: s1 has no such neighbour"),
        (PORTS | {"h1": 140}, {}, {}, "ports.h2: port 140 already leads to h1"),
        (PORTS | {"h1": 68}, {}, {}, "68 is not a device port .* 0 to 63, 128 to 191"),
        (PORTS | {"h1": "1/0"}, {}, {}, "ports.h1.port: expected a valid integer"),
        (PORTS, {"server": "stratum"}, {}, "port 0 is in pipe 0, and with Stratum every port"),
        (PORTS, {"bundle": "."}, {}, "bundle: cannot read .*bundle.json"),
        (
            PORTS,
            {},
            {"features": {"int": {}}},
            "more than a Tofino's bundle .* routing, loss_radar",
        ),
        (PORTS, {}, {"features": {"loss_radar": {"mitigate": True}}}, "s1 can neither mitigate"),
    ],
)
def test_a_config_that_cannot_work_is_refused_before_it_starts(
    ports, tofino, keys, words, tmp_path
):
    write_bundle(tmp_path / "bundle", "loss-radar")
    with pytest.raises(BadInputError, match=words):
        check_config(write_config(tmp_path, STAR, {"s1": ports}, {"s1": tofino}, **keys))


@needs_sde
def test_messages_have_the_sdes_field_numbers():
    text = re.sub(r"//.*", "", (SDE / "proto/bfruntime.proto").read_text())
    checked = [name for name in MESSAGES if f"message {name} " in text and name != "Profile"]
    assert len(checked) == len(MESSAGES) - 3
    for name in checked:
        rest = text[text.index(f"message {name} ") :]
        for field in MESSAGES[name].DESCRIPTOR.fields:
            assert int(re.search(rf" {field.name} = (\d+)", rest)[1]) == field.number


@needs_sde
@pytest.mark.parametrize("generation", [1, 2])
def test_every_call_is_in_the_sdes_schemas(generation, tmp_path):
    async def job(switch, *_):
        await tick(switch)
        await rotate(switch)
        await switch.driver.queues.share(140, {0: 1500, 1: 3000})
        await switch.driver.queues.shape(140, 1, 10**9, 3000)

    manifest = write_bundle(tmp_path / "bundle", "int")
    features = ("int", "pauses")[:generation]
    manifest = manifest.model_copy(update={"generation": generation, "features": features})
    (tmp_path / "bundle/bundle.json").write_text(manifest.model_dump_json())
    keys = {"ports": PORTS | {"h1": 8}, "features": {"int": {}}}
    _, server, _ = drive(tmp_path, "int", job, cpu_port=manifest.cpu_port, **keys)

    files = SDE.glob(f"*/*_tf{generation}.json")
    tables = {t["name"]: t for file in files for t in json.loads(file.read_text())["tables"]}
    fields = {}
    for name in {table for table, _ in server.names[1:]}:
        actions = tables[name].get("action_specs", [])
        data = [field for owner in (tables[name], *actions) for field in owner["data"]]
        parts = [*tables[name]["key"], *actions, *(each.get("singleton", each) for each in data)]
        fields |= {(name, part["name"]): part for part in parts}
    assert {name for name in server.names[1:] if name[1]} <= fields.keys()
    for call in server.calls:
        assert call.key.keys() == {field["name"] for field in tables[call.table]["key"]}
        for name, value in (call.key | call.data).items():
            field = fields[call.table, name]
            kind = field["type"]["type"]
            if kind == "string":
                assert value in field["type"]["choices"]
            elif kind == "bool":
                assert isinstance(value, bool)
            elif not field["repeated"]:
                assert (
                    8 * len(value) == field["type"].get("width") or kind == f"uint{8 * len(value)}"
                )

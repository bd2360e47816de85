"""All that the controller writes for a fabric, against each profile's P4Info from the compiler."""

import asyncio
import socket

import pytest

from p4fabric.features import Features
from p4fabric.tofino.chips import PORTS_PER_PIPE, pipe_of
from p4fabric_lab.serve.check import check_config
from p4fabric_lab.tofino.profiles import load_profile, ready_profiles
from p4fabric_lab.tofino.switches import ONE_PIPE_FEATURES
from support.waiting import until
from unit.tofino.stand_ins import tofino_fabric, write_bundle, write_config

HOSTS_PER_LEAF = 30
LEAF_SPINE = {
    "leaf_spine": {
        "leaves": 2,
        "spines": 2,
        "hosts_per_leaf": HOSTS_PER_LEAF,
        "rate": "25Gbps",
        "delay": "1us",
    }
}
NEIGHBOURS = {
    "leaf1": [*(f"h{n + 1}" for n in range(HOSTS_PER_LEAF)), "spine1", "spine2"],
    "leaf2": [*(f"h{n + 31}" for n in range(HOSTS_PER_LEAF)), "spine1", "spine2"],
    "spine1": ["leaf1", "leaf2"],
    "spine2": ["leaf1", "leaf2"],
}
RAMPED_TCP = {"kind": "dcqcn+win", "framing": "tcp"}  # has ECN's ramp, and suits every feature
SETTINGS = {"flow_radar": {"cells": 64}, "scheduler": {"kind": "afq"}}


def device_ports(manifest):
    """From the chip's last port down, and in every pipe that the profile allows."""
    home = pipe_of(manifest.cpu_port)
    pipes = [home] if set(manifest.features) & set(ONE_PIPE_FEATURES) else [0, 1]
    numbers = [
        pipe * PORTS_PER_PIPE + port for port in manifest.chip.front_ports[::-1] for pipe in pipes
    ]
    return {name: dict(zip(peers, numbers, strict=False)) for name, peers in NEIGHBOURS.items()}


def every_feature(manifest, settings):
    features = [each for each in manifest.features if each in Features.model_fields]
    return {
        "features": {each: (SETTINGS | settings).get(each, {}) for each in features},
        "acl": [{"deny": {"src": "h1", "dst": "h31"}}],
        "transport": "hpcc" if "hpcc" in manifest.features else RAMPED_TCP,
    }


def program(folder, name, **settings):
    """Installs every feature that the profile has, runs, and collects the last epoch."""
    manifest = write_bundle(folder / "bundle", name)
    keys = every_feature(manifest, settings)

    async def run():
        ports = device_ports(manifest)
        async with tofino_fabric(folder, LEAF_SPINE, ports, manifest.cpu_port, **keys) as fabric:
            controller, judges, servers = fabric
            await controller.program()
            if not settings:
                controller.start()
                await until(lambda: all(s.written("pkt_buffer") for s in servers.values()))
            await controller.finish()
            return judges["leaf1"], ports["leaf1"]

    return asyncio.run(run())


@pytest.mark.parametrize("name", [each for each in ready_profiles() if load_profile(each).stages])
def test_every_write_is_valid_and_names_device_ports(name, tmp_path):
    leaf, ports = program(tmp_path, name)
    routes = leaf.table("routing.routes").values()
    to_hosts = {call.arguments[0] for call in routes if call.name.endswith("to_host")}
    assert to_hosts == {ports[host] for host in NEIGHBOURS["leaf1"][:HOSTS_PER_LEAF]}
    uplinks = {call.arguments[0] for call in leaf.table("routing.buckets").values()}
    assert uplinks == {ports["spine1"], ports["spine2"]}


@pytest.mark.parametrize("name", [each for each in ready_profiles() if load_profile(each).stages])
def test_a_daemon_takes_each_profile_without_reaching_a_switch(name, tmp_path):
    manifest = write_bundle(tmp_path / "bundle", name)
    keys = every_feature(manifest, {})
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        tofino = {switch: {"bf_runtime_port": unheard.getsockname()[1]} for switch in NEIGHBOURS}
        path = write_config(tmp_path, LEAF_SPINE, device_ports(manifest), tofino, **keys)
        assert check_config(path).tofinos.keys() == NEIGHBOURS.keys()


def test_loss_radar_shares_tofinos_smaller_rows_among_32_ports(tmp_path):
    leaf, _ = program(tmp_path, "loss-radar", loss_radar={"cells": 4096})
    regions = sorted(call.arguments for call in leaf.table("upstream.regions").values())
    assert regions == [(base, 255) for base in range(0, 16_384, 256)]


def test_flow_radar_keeps_both_banks_within_tofinos_smaller_rows(tmp_path):
    leaf, _ = program(tmp_path, "flow-radar", flow_radar={"flows": 100_000})
    _, mask, _ = leaf.table("flow_radar.mode")[None].arguments
    assert 2 * (mask + 1) == 32_768

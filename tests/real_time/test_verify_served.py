"""`p4fabric verify` on a config of `serve`, over gRPC, against the engine's switches and BMv2."""

import asyncio

import pytest
from finsy.proto import p4r

from p4fabric.entries import entry
from p4fabric.grpc_channel import GrpcChannel
from p4fabric.p4runtime import Client
from p4fabric.pipeline import fabric_pipeline
from p4fabric.verify.big_switch import verify
from p4fabric_lab.benchmarks._daemon_process import daemon_process, write_config
from p4fabric_lab.benchmarks._rig import on_rig
from p4fabric_lab.inputs.scenario import scenario_from
from p4fabric_lab.snapshots import open_source
from support.emulation import BMV2, isolated
from support.radar_runs import leaf_spine
from support.serve_story import PATIENT

FABRIC = {
    "topology": leaf_spine("10Mbps", leaves=2, spines=1),
    # They overlap, so their priorities must be read the right way round.
    "acl": [{"permit": {"src": "h1", "dst_port": 22}}, {"deny": {"dst_port": 22}}],
}


def tell(progress, kind, folder):
    experiment = scenario_from({**FABRIC, "duration": "600s"}, "story").experiment
    config, pipeline = folder / "serve.json", fabric_pipeline()

    async def violations():
        verdict = verify(await asyncio.to_thread(open_source(str(config), ())))
        return [(each.kind, each.place) for each in verdict.violations]

    async def story(rig, switches):
        write_config(config, {**FABRIC, "switches": switches, **PATIENT})
        async with daemon_process(config, folder / "log") as daemon:
            await daemon.until(daemon.is_ready, 0.1)
            seen = {"served": await violations(), "stays_primary": await daemon.is_ready()}
        spine = switches["spine1"]
        channel = GrpcChannel(
            spine["address"], spine["device_id"], election_id=2**128 - 1, timeout_s=300
        )
        fault = entry("faults.destinations", {"dst": int(rig.topology.hosts[0].ip)}, "swallow")
        await Client(channel, pipeline).write([("INSERT", fault)])
        seen["faulty"] = await violations()
        other = p4r.ForwardingPipelineConfig(
            p4info=pipeline.config.p4info, p4_device_config=pipeline.config.p4_device_config + b" "
        )
        await channel.set_pipeline(other)
        await channel.close()
        return seen | {"other_program": await violations()}

    return on_rig(kind, experiment, story)


@pytest.mark.parametrize("kind", ["engine", BMV2])
def test_real_switches_are_read_beside_their_daemon(kind, tmp_path):
    seen = tell(None, kind, tmp_path) if kind == "engine" else isolated(tell, kind, tmp_path)
    assert seen == {
        "served": [],
        "stays_primary": True,
        "faulty": [("blackhole", "spine1")],
        "other_program": [("unread", "spine1")],
    }

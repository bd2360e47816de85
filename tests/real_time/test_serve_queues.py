"""Queues that a daemon rotates on BMv2, when it is killed and when the next one starts."""

import asyncio
import json
import subprocess

from p4fabric_lab.benchmarks._daemon_process import daemon_process, write_config
from p4fabric_lab.benchmarks._rig import on_rig
from p4fabric_lab.inputs.scenario import scenario_from
from support.emulation import isolated, needing
from support.radar_runs import udp
from support.serve_story import PATIENT

FABRIC = {
    "topology": {"star": {"hosts": 3, "rate": "2Mbps", "delay": "1ms"}},
    "features": {"scheduler": {"kind": "afq"}},
}
# Two flows keep the calendar turning until the kill. The third then sends far more than it holds.
TRAFFIC = [
    *(udp(host, "h3", "1.2Mbps", stop="1200ms") for host in ("h1", "h2")),
    udp("h1", "h3", "1Mbps", start="2s", stop="3500ms"),
]


def packets_through_the_shaper(interface):
    command = "tc", "-s", "-j", "qdisc", "show", "dev", interface, "root"
    return json.loads(subprocess.check_output(command))[0]["packets"]


def tell(progress, folder):
    async def story(rig, switches):
        config, interface = folder / "serve.json", switches["s1"]["interfaces"][3]
        write_config(config, {**FABRIC, "switches": switches, **PATIENT})
        async with daemon_process(config, folder / "first") as first:
            await first.until(first.is_ready, 0.1)
            flows, began_ps = rig.start_traffic().flows, rig.network.now_ps
            await asyncio.sleep(1)
        for _ in range(600):
            is_sending = rig.network.now_ps < began_ps + 3.6e12
            if is_sending or flows["delivered_packets"][2] < flows["sent_packets"][2]:
                await asyncio.sleep(0.1)
        shaped = packets_through_the_shaper(interface)
        async with daemon_process(config, folder / "second") as second:
            await second.until(second.is_ready, 0.1)
            written = (await second.totals())["entries_written"]
        last = flows[["sent_packets", "delivered_packets"]][2].item()
        return *last, written, shaped, packets_through_the_shaper(interface)

    scenario = scenario_from({**FABRIC, "traffic": TRAFFIC, "duration": "10s"}, "story")
    return on_rig("bmv2", scenario.experiment, story)


@needing("bmv2")
def test_they_fall_back_to_fifo_and_are_not_built_again(tmp_path):
    seen = isolated(tell, tmp_path)
    sent, delivered, written, shaped, shaped_after_restart = seen
    assert delivered == sent > 150
    assert written == 0
    assert shaped_after_restart >= shaped > sent  # a new qdisc would have lost its backlog

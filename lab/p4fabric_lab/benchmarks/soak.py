"""The daemon's memory over 30 minutes of traffic, faults, restarts and reloads."""

import asyncio
import itertools
import signal
import statistics
import time
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

from p4fabric_lab.benchmarks import Benchmark, Request
from p4fabric_lab.benchmarks._daemon_process import DaemonProcess, daemon_process, write_config
from p4fabric_lab.benchmarks._farm import Farm
from p4fabric_lab.benchmarks._rig import set_loss
from p4fabric_lab.experiment import Experiment
from p4fabric_lab.inputs.scenario import scenario_from

_SCENARIO = {
    "topology": {
        "leaf_spine": {
            "leaves": 2,
            "spines": 2,
            "hosts_per_leaf": 2,
            "rate": "10Mbps",
            "delay": "100us",
        }
    },
    "features": {"loss_radar": {"epoch": "1s"}, "flow_radar": {"epoch": "1s"}, "int": {}},
    "duration": "1800s",
    "transport": "reno",
    "traffic": [{"incast": {"senders": 2, "size": "20KB", "load": 0.02}}],
}
_STEP_S = 5
_ROUNDS_PER_RELOAD = 25
_PARTS = 6  # of the run. The first is for warming up.


def measure(request: Request) -> Iterator[Benchmark]:
    """`--set duration=120s` shortens it."""
    scenario = scenario_from(_SCENARIO, "soak", request.overrides)
    with TemporaryDirectory() as folder:
        measures = asyncio.run(_soak(scenario.experiment, Path(folder)))
    yield Benchmark("soak", " --set ".join(("four switches", *request.overrides)), measures)


async def _soak(experiment: Experiment, folder: Path) -> dict[str, float]:
    farm, config = Farm(experiment), folder / "serve.json"
    async with farm.serving() as switches:
        keys = {key: _SCENARIO[key] for key in ("topology", "features")}
        write_config(config, {**keys, "switches": switches, "storage": {"retention": "5min"}})
        async with daemon_process(config, folder / "log") as daemon:
            await daemon.until(daemon.is_ready, 0.2)
            traffic, cpu_s = farm.start_traffic(), daemon.cpu_s()
            troubles = asyncio.create_task(_make_trouble(farm, daemon))
            samples, part_s = [], (experiment.duration_ns or 0) / 1e9 / _PARTS
            for _ in range(_PARTS):
                end_s, part = time.monotonic() + part_s, []
                while time.monotonic() < end_s:
                    await asyncio.sleep(_STEP_S)
                    await daemon.totals()
                    part.append(daemon.resident_bytes("RssAnon"))
                samples.append(round(statistics.median(part)))
            troubles.cancel()
            totals = await daemon.totals()
            return {
                **{f"heap_bytes_in_part_{n}": each for n, each in enumerate(samples, 1)},
                "growth_after_part_1_bytes": samples[-1] - samples[1],
                "resident_bytes_at_end": daemon.resident_bytes(),
                "controller_cpu_s": round(daemon.cpu_s() - cpu_s, 1),
                "flows": len(traffic.flows),
                **{n: totals[n] for n in ("terms", "app_crashes", "pipelines_pushed")},
            }


async def _make_trouble(farm: Farm, daemon: DaemonProcess) -> None:
    """Each round has a gray link, a dead link and a restart."""
    links = [link for link in farm.topology.links if link.node in farm.switches]
    rounds = zip(itertools.cycle(links), itertools.cycle(farm.switches))
    for number, (link, switch) in enumerate(rounds, 1):
        for loss in (0.05, 0, 1, 0):
            set_loss(farm, link, loss)
            await asyncio.sleep(_STEP_S)
        farm.restart(switch)
        await asyncio.sleep(2 * _STEP_S)
        if number % _ROUNDS_PER_RELOAD == 0:
            daemon.process.send_signal(signal.SIGHUP)

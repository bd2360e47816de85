"""The daemon on fat trees of the engine's switches, over gRPC: a cold start, and a link failure."""

import asyncio
import gc
import statistics
import time
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

from p4fabric.pipeline import fabric_pipeline
from p4fabric.topology import Port
from p4fabric_lab.benchmarks import Benchmark, Request
from p4fabric_lab.benchmarks._daemon_process import DaemonProcess, daemon_process, write_config
from p4fabric_lab.benchmarks._farm import Farm
from p4fabric_lab.benchmarks._rig import set_loss
from p4fabric_lab.experiment import Experiment
from p4fabric_lab.inputs.document import Document, override
from p4fabric_lab.inputs.place import Place
from p4fabric_lab.inputs.scenario import scenario_from

_SIZES = (16, 32)
_FAILURES = 3
_IDLE_S = 2
_QUIET_S = 0.5


def measure(request: Request) -> Iterator[Benchmark]:
    """`--set topology.fat_tree.k=N` measures that size alone."""
    for k in _SIZES[: 1 if request.overrides else None]:
        with TemporaryDirectory() as name:
            folder = Path(name)
            keys = {"topology": {"fat_tree": {"k": k, "rate": "10Gbps", "delay": "1us"}}}
            document = Document(keys, Place.of("bench"))
            for assignment in request.overrides:
                document = override(document, assignment)
            experiment = scenario_from({**document.value, "duration": "1s"}, "bench").experiment
            measures = asyncio.run(_measure(experiment, document.value, folder))
        yield Benchmark("serve", f"{len(experiment.topology.switches):,} switches", measures)


async def _measure(
    experiment: Experiment, keys: dict[str, object], folder: Path
) -> dict[str, float]:

    farm, config = Farm(experiment), folder / "serve.json"
    # The engine compiles a program that it has never seen, which a switch would not.
    next(iter(farm.switches.values())).load(fabric_pipeline().config.p4_device_config)
    gc.freeze()
    async with farm.serving() as switches:
        write_config(
            config,
            {
                **keys,
                "features": {"link_load": False},
                "switches": switches,
                "switch_defaults": {"ticks": "external"},
            },
        )
        launched_s = time.monotonic()
        async with daemon_process(config, folder / "log") as daemon:
            await daemon.until(lambda: daemon.logged("serving HTTP"))
            started_s, farm_cpu_s = time.monotonic(), time.process_time()
            launch_cpu_s = daemon.cpu_s()
            await daemon.until(lambda: all(each.routed_s for each in farm.services.values()), 0.05)
            cpu_s, farm_cpu_s = daemon.cpu_s() - launch_cpu_s, time.process_time() - farm_cpu_s
            await _until_quiet(farm)
            routed_s, entries = _last_route_s(farm), _entries_written(farm)
            await daemon.until(daemon.is_ready)
            farm.start_heartbeats()
            await asyncio.sleep(1)
            idle_cpu_s = daemon.cpu_s()
            await asyncio.sleep(_IDLE_S)
            idle_cpu_s = daemon.cpu_s() - idle_cpu_s
            links = [each for each in farm.topology.links if each.node in farm.switches]
            failures = [await _fail(farm, daemon, link) for link in links[:_FAILURES]]
            wall_s, reroute_cpu_s, rerouted = map(statistics.median, zip(*failures, strict=True))
            return {
                "entries": entries,
                "launch_s": round(started_s - launched_s, 2),
                "cold_start_s": round(routed_s - started_s, 2),
                "cold_start_us_per_entry": round((routed_s - started_s) / entries * 1e6),
                "cold_start_controller_cpu_s": round(cpu_s, 2),
                "cold_start_switches_cpu_s": round(farm_cpu_s, 2),
                "reroute_entries": rerouted,
                "reroute_ms": round(wall_s * 1e3),
                "reroute_controller_cpu_ms": round(reroute_cpu_s * 1e3),
                "idle_controller_cpu_ms_per_s": round(idle_cpu_s / _IDLE_S * 1e3),
                "controller_resident_bytes": daemon.resident_bytes(),
            }


def _entries_written(farm: Farm) -> int:
    return sum(each.written.total() for each in farm.services.values())


def _last_route_s(farm: Farm) -> float:
    return max(each.routed_s for each in farm.services.values())


async def _until_quiet(farm: Farm) -> None:
    while True:
        written = _entries_written(farm)
        await asyncio.sleep(_QUIET_S)
        if written == _entries_written(farm):
            return


async def _fail(farm: Farm, daemon: DaemonProcess, link: Port) -> tuple[float, float, int]:
    """From a switch's first report of the failure to the last route: time, CPU and entries."""
    entries, reported = _entries_written(farm), asyncio.Future[tuple[float, float]]()
    routed: list[tuple[float, float]] = []

    def on_digest() -> None:
        if not reported.done():
            reported.set_result((time.monotonic(), daemon.cpu_s()))

    for service in farm.services.values():
        service.on_digest = on_digest
        service.on_route = lambda: routed.append((time.monotonic(), daemon.cpu_s()))
    set_loss(farm, link, 1)
    began_s, began_cpu_s = await reported
    await daemon.until(lambda: routed)
    await _until_quiet(farm)
    result = routed[-1][0] - began_s, routed[-1][1] - began_cpu_s, _entries_written(farm) - entries
    set_loss(farm, link, 0)
    await asyncio.sleep(1)
    await _until_quiet(farm)
    return result

"""Times a takeover and a switch's restart, on one kind of switch."""

import signal
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from p4fabric_lab.benchmarks._daemon_process import DaemonProcess, daemon_process, write_config
from p4fabric_lab.benchmarks._farm import Switches
from p4fabric_lab.benchmarks._rig import Rig, on_rig
from p4fabric_lab.inputs.scenario import scenario_from
from p4fabric_lab.targets import Progress

_SHAPE = {"leaves": 2, "spines": 2, "hosts_per_leaf": 1, "rate": "10Mbps", "delay": "1ms"}
_FABRIC = {
    "topology": {"leaf_spine": _SHAPE},
    "features": {"loss_radar": {}, "flow_radar": {}, "int": {}},
}


def measure(progress: Progress, kind: str) -> dict[str, float]:
    experiment = scenario_from({**_FABRIC, "duration": "1s"}, "failover").experiment
    with TemporaryDirectory() as folder:
        return on_rig(kind, experiment, lambda *rig: _story(Path(folder), *rig))


async def _story(folder: Path, rig: Rig, switches: Switches) -> dict[str, float]:
    config = folder / "serve.json"
    write_config(config, {**_FABRIC, "switches": switches})
    async with daemon_process(config, folder / "first.log") as first:
        await first.until(first.is_ready)
        async with daemon_process(config, folder / "second.log") as second:
            takeover_s = await _take_over(first, signal.SIGKILL, second)

            async def is_programmed_again() -> bool:
                return (await second.totals())["pipelines_pushed"] > 0 and await second.is_ready()

            rig.restart("leaf1")
            restarted_s = time.monotonic()
            await second.until(is_programmed_again)
            restart_s = time.monotonic() - restarted_s
            async with daemon_process(config, folder / "third.log") as third:
                hang_s = await _take_over(second, signal.SIGSTOP, third)
    return {
        "takeover_after_kill_s": round(takeover_s, 2),
        "takeover_after_hang_s": round(hang_s, 2),
        "programmed_after_restart_s": round(restart_s, 2),
    }


async def _take_over(primary: DaemonProcess, number: int, standby: DaemonProcess) -> float:
    await standby.until(lambda: standby.logged("standing by"))
    primary.process.send_signal(number)
    began_s = time.monotonic()
    await standby.until(standby.is_ready)
    return time.monotonic() - began_s

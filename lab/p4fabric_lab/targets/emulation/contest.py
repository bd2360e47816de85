"""Linux's own senders, run by iperf3, competing for one port of an emulated switch."""

from collections.abc import Mapping

from p4fabric_lab.experiment import Experiment
from p4fabric_lab.inputs.scenario import scenario_from
from p4fabric_lab.progress import Unwatched
from p4fabric_lab.targets import EmulatorHealth, Progress
from p4fabric_lab.targets.emulation.health import assess
from p4fabric_lab.targets.emulation.iperf import measure_together
from p4fabric_lab.targets.emulation.isolation import call_isolated
from p4fabric_lab.targets.emulation.session import FABRICS, in_background

RATE_BPS = 10**7
SENDERS = {
    "UDP at the link's rate": ("--udp", "--bitrate", str(RATE_BPS), "--length", "1400"),
    "CUBIC": ("--congestion", "cubic"),
    "another CUBIC": ("--congestion", "cubic"),
    "Reno": ("--congestion", "reno"),
}


def goodputs_bps(
    target: str, features: Mapping[str, object], seconds: int
) -> tuple[dict[str, float], EmulatorHealth]:
    """Of each of `SENDERS`, which have a host each."""
    keys = {
        "topology": {"star": {"hosts": len(SENDERS) + 1, "rate": f"{RATE_BPS}bps", "delay": "1ms"}},
        "duration": f"{seconds}s",
        "buffer": "1MB",
        "features": dict(features),
    }
    experiment = scenario_from(keys, "iperf3").experiment
    rates_bps, health = call_isolated(
        f"{__name__}:compete", Unwatched(), target, experiment, seconds
    )
    return dict(zip(SENDERS, rates_bps, strict=True)), health


def compete(
    progress: Progress, target: str, experiment: Experiment, seconds: int
) -> tuple[list[float], EmulatorHealth]:
    fabric = FABRICS[target](experiment, linux_hosts=True)
    server, *clients = (fabric.testbed.net[host.name] for host in experiment.topology.hosts)
    with in_background(fabric, progress) as background:
        background.call(background.controller.start)
        senders = list(zip(clients, SENDERS.values(), strict=True))
        transfers = measure_together(senders, server, seconds)
        health = background.call(lambda: assess(fabric, fabric.emulator_drops()))
        background.wait_for(background.controller.finish())
    return [transfer.received_bps for transfer in transfers], health

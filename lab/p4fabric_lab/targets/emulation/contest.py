"""Linux's own senders, run by iperf3, competing for one port of an emulated switch."""

from collections.abc import Mapping

from p4fabric_lab.targets import EmulatorHealth
from p4fabric_lab.targets.emulation.linux_tcp import compete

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
    star = {"hosts": len(SENDERS) + 1, "rate": f"{RATE_BPS}bps", "delay": "1ms"}
    keys = {"topology": {"star": star}, "buffer": "1MB", "features": dict(features)}
    senders = {f"h{number}": options for number, options in enumerate(SENDERS.values(), 2)}
    rates_bps, health = compete(target, keys, senders, "h1", seconds=seconds)
    return dict(zip(SENDERS, rates_bps, strict=True)), health

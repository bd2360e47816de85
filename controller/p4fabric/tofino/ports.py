"""Device ports: which of them a fabric may use, and bringing them up."""

from collections.abc import Mapping
from dataclasses import replace

from p4fabric.connection import RequestRefusedError
from p4fabric.tofino.bf_runtime import BfRuntime, Change, Fields
from p4fabric.tofino.bundle import Manifest
from p4fabric.tofino.chips import PORTS_PER_PIPE, pipe_of
from p4fabric.tofino.settings import PortSettings
from p4fabric.topology import Port, Topology
from p4fabric.units import format_rate

_GBPS = 10**9
_SPEEDS_GBPS = {1: (1, 10, 25, 40, 50, 100), 2: (10, 25, 40, 50, 100, 200, 400)}
_ALIASES = {"BF_FEC_TYP_RS": "BF_FEC_TYP_REED_SOLOMON", "BF_FEC_TYP_FC": "BF_FEC_TYP_FIRECODE"}
_NEGOTIATION = {None: "PM_AN_DEFAULT", True: "PM_AN_FORCE_ENABLE", False: "PM_AN_FORCE_DISABLE"}


def on_device_ports(topology: Topology, numbers: Mapping[str, Mapping[str, int]]) -> Topology:
    """Gives ports these numbers, by switch and neighbour, so that apps write device ports."""
    links = [
        replace(
            link,
            number=numbers.get(link.node, {}).get(link.peer, link.number),
            peer_number=numbers.get(link.peer, {}).get(link.node, link.peer_number),
        )
        for link in topology.links
    ]
    return replace(topology, links=tuple(links))


def check_port(number: int, rate_bps: int, manifest: Manifest) -> None:
    """Raises ValueError if the chip has no such port."""
    front, speeds = manifest.chip.front_ports, _SPEEDS_GBPS[manifest.generation]
    if pipe_of(number) >= manifest.pipes or number % PORTS_PER_PIPE not in front:
        firsts = range(front.start, manifest.pipes * PORTS_PER_PIPE, PORTS_PER_PIPE)
        spans = ", ".join(f"{first} to {first + len(front) - 1}" for first in firsts)
        raise ValueError(f"{number} is not a device port of the bundle's chip, which has {spans}")
    if rate_bps / _GBPS not in speeds:
        raise ValueError(
            f"the link is of {format_rate(rate_bps)}, and Tofino {manifest.generation}'s ports "
            f"run at {', '.join(map(str, speeds))} Gbps"
        )


async def bring_up(switch: BfRuntime, port: Port, settings: PortSettings) -> None:
    """A port that is already as it should be is not disturbed."""
    key = {"$DEV_PORT": port.number.to_bytes(4)}
    fec = settings.fec or ("reed_solomon" if port.rate_bps >= 100 * _GBPS else "none")
    mode = {
        "$SPEED": f"BF_SPEED_{port.rate_bps // _GBPS}G",
        "$FEC": f"BF_FEC_TYP_{fec.upper()}",
        "$AUTO_NEGOTIATION": _NEGOTIATION[settings.autonegotiate],
    }
    enabled: Fields = {"$PORT_ENABLE": True}
    try:
        (present,) = await switch.read("$PORT", [key], mode)
    except RequestRefusedError:
        await switch.write(Change.INSERT, "$PORT", (key, {**mode, **enabled}))
        return
    if all(_ALIASES.get(present[name][0], present[name][0]) == mode[name] for name in mode):
        await switch.write(Change.MODIFY, "$PORT", (key, enabled))
    else:
        await switch.write(Change.DELETE, "$PORT", (key, {}))
        await switch.write(Change.INSERT, "$PORT", (key, {**mode, **enabled}))

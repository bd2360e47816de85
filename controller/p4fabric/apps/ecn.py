"""Sets each port's ECN thresholds from its rate."""

from collections.abc import Iterator, Mapping, Sequence

from p4fabric.app import App, Fabric
from p4fabric.connection import Capabilities
from p4fabric.ecn import EcnProfile, profile_at
from p4fabric.entries import Entry, entry
from p4fabric.switch import Switch

_STEPS = 32
_CERTAIN = 0xFFFF
_MAX_DEPTH = 2**32 - 1


def ecn_entries(
    port_rates_bps: Mapping[int, int], profiles: Sequence[EcnProfile], capabilities: Capabilities
) -> Iterator[Entry]:
    def depth(size_bytes: float) -> int:
        """An empty queue marks nothing."""
        return min(max(1, int(size_bytes / capabilities.queue_unit_bytes)), _MAX_DEPTH)

    for ramp, rate_bps in enumerate(sorted(set(port_rates_bps.values()))):
        _, kmin_bytes, kmax_bytes, pmax = profile_at(rate_bps, profiles)
        action, params = "mark_from", {"depth": depth(kmax_bytes)}
        if kmin_bytes < kmax_bytes:
            action = "mark_on_ramp"
            params |= {"chance": round(pmax * _CERTAIN), "ramp": ramp}
            for step in range(_STEPS):
                size_bytes = kmin_bytes + (kmax_bytes - kmin_bytes) * (step + 0.5) / _STEPS
                match = {"ramp": ramp, "step": step}
                yield entry("ecn.steps", match, "step_at", depth=depth(size_bytes))
        for port, port_rate_bps in port_rates_bps.items():
            if port_rate_bps == rate_bps:
                yield entry("ecn.thresholds", {"port": port}, action, **params)


class Ecn(App):
    def __init__(self, profiles: Sequence[EcnProfile]) -> None:
        self._profiles = profiles

    async def install(self, fabric: Fabric) -> None:
        async def install(switch: Switch) -> None:
            ports = fabric.topology.ports[switch.name]
            rates = {number: port.rate_bps for number, port in ports.items()}
            entries = ecn_entries(rates, self._profiles, switch.capabilities)
            await switch.install("ecn", list(entries))

        await fabric.on_each_switch(install)

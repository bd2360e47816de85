"""Gives each tenant a shaped queue in its host's virtual switch, and tells the program of it."""

from collections.abc import Iterator
from functools import partial

from p4fabric.acl import rule_match
from p4fabric.app import App, Fabric
from p4fabric.apps.edge import SHARES, WHOLE
from p4fabric.connection import Capabilities, RequestRefusedError
from p4fabric.entries import Entry, entry
from p4fabric.features.edge import TENANTS_PER_HOST, RateLimiterSettings, Tenant
from p4fabric.features.feature import FRAME_BYTES
from p4fabric.switch import Switch
from p4fabric.topology import Topology

_KINDS = ("plain", "dem", "spring")  # as in p4src/edge/limiters.p4
_FIXED_ONE = 2**32
_LATE_TICKS = 4000  # by so much a shaper's timer may be late, at no cost in rate


def _burst_bytes(tenant: Tenant, target: Capabilities) -> int:
    return FRAME_BYTES + round(tenant.rate / 8e9 * target.clock_tick_ns * _LATE_TICKS)


class RateLimiters(App):
    def __init__(self, settings: RateLimiterSettings) -> None:
        self._settings = settings

    async def install(self, fabric: Fabric) -> None:
        await fabric.on_each_switch(partial(self._install, fabric.topology))

    async def _install(self, topology: Topology, switch: Switch) -> None:
        tenants = dict(enumerate(self._settings.tenants_at(topology, switch.name), 1))
        if not tenants:
            return
        if not (switch.shaping and switch.queues):
            raise RequestRefusedError(f"{switch.name} has no shapers for its rate limiters")
        for number, port in topology.ports[switch.name].items():
            if port.peer == tenants[1].host:
                continue
            # Queues without a tenant are set free, as an earlier controller may have had more.
            for queue in range(1, TENANTS_PER_HOST + 1):
                each = tenants.get(queue)
                limit = (each.rate, _burst_bytes(each, switch.capabilities)) if each else (None, 0)
                shape = partial(switch.shaping.shape, number, queue, *limit)
                await switch.keep(("shaper", number, queue), shape)
        reads_depths = switch.queues.abilities.obeys_data_plane
        entries = list(self._entries(topology, tenants, switch.capabilities, reads_depths))
        if "spring" in self._settings.kinds:
            entries += SHARES.quotient_entries("spring.share", WHOLE)
        await switch.install("rate limiters", entries)

    def _entries(
        self, topology: Topology, tenants: dict[int, Tenant], target: Capabilities, reads: bool
    ) -> Iterator[Entry]:
        """`reads` says whether the program can read its queues' depths."""
        priority = sum(len(tenant.match) for tenant in tenants.values())
        for queue, tenant in tenants.items():
            burst_bytes = _burst_bytes(tenant, target)
            drain = max(1, round(tenant.rate / 8e9 * target.clock_tick_ns * _FIXED_ONE))
            low_bytes, high_bytes = tenant.thresholds_bytes(topology)
            params = {
                "queue": queue,
                "kind": _KINDS.index(tenant.kind or self._settings.kind),
                "low": low_bytes,
                "high": high_bytes,
                "per_low": _FIXED_ONE // low_bytes,
                "gain": round(self._settings.alpha * WHOLE),
                "unit_bytes": target.queue_unit_bytes,
                "drain": 0 if reads else drain,
                "burst_bytes": burst_bytes,
            }
            # All that comes from the host's port is its own, whatever address it claims.
            for match in tenant.match:
                fields = rule_match(match.rule(topology, deny=False))
                for name in ("data_limiter", "ack_limiter"):
                    table, action = f"{name}.tenants", f"{name}.limit"
                    yield entry(table, fields, action, priority=priority, **params)
                priority -= 1
            yield entry(
                "limiter_backlog.queues",
                {"queue": queue},
                "limiter_backlog.measure",
                burst_bytes=burst_bytes,
                depth_per_byte=_FIXED_ONE // target.queue_unit_bytes,
                most_bytes=min(target.buffer_bytes, _FIXED_ONE - 1),
            )

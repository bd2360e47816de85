"""Traffic that `detection` should find. It stays inside the scenario's fabric, like any other."""

from typing import Annotated

import numpy as np
from pydantic import Field

from p4fabric.units import format_rate
from p4fabric_lab.inputs.fields import Count, Instant, Name, Rate
from p4fabric_lab.inputs.place import Place
from p4fabric_lab.inputs.traffic_items import Flows, Item, Pair, TrafficContext, flows_of
from p4fabric_lab.limits import MAX_TIME_NS

_NTP_PORT = 123
_SYN_BITS = 66 * 8
_PATIENCE_FRAMES = 100  # for which a probe waits its turn at a busy host


class PortScan(Pair):
    """One SYN to each port from 1 on. Nothing answers."""

    ports: Annotated[Count, Field(le=65_535)] = 1000
    rate: Rate | None = None  # a hundredth of the link's

    def draw(self, context: TrafficContext, random: np.random.Generator, place: Place) -> Flows:
        src, dst = self._ends(context, place)
        context.check_room(self.ports, place)
        link_bps = context.host_rates_bps[src]
        rate_bps = self.rate or link_bps / 100
        context.check_rate(rate_bps, src, place.at("rate"))
        starts_ns = self.start + np.arange(self.ports) * (_SYN_BITS * 1e9 / rate_bps)
        if starts_ns[-1] > MAX_TIME_NS:
            raise place.at("rate").error(f"at {format_rate(rate_bps)} the scan takes too long")
        # Each is a constant-rate flow, too slow for a second packet.
        stops_ns = starts_ns + _PATIENCE_FRAMES * 1514 * 8e9 / link_bps
        ports = np.arange(1, self.ports + 1)
        return flows_of(src, dst, starts_ns, rate_bps=1, stop_ns=stops_ns, syn_port=ports)


class NtpAmplification(Item):
    """The replies with which `reflectors` other hosts flood `dst`, at `rate` in all."""

    dst: Name
    reflectors: Count
    rate: Rate
    stop: Instant | None = None

    def draw(self, context: TrafficContext, random: np.random.Generator, place: Place) -> Flows:
        dst, hosts = context.host_index(self.dst, place.at("dst")), len(context.topology.hosts)
        if self.reflectors >= hosts:
            raise place.at("reflectors").error(f"there are only {hosts - 1} other hosts")
        context.check_room(self.reflectors, place)
        src = (dst + 1 + random.choice(hosts - 1, self.reflectors, replace=False)) % hosts
        rate_bps = max(1, self.rate // self.reflectors)
        context.check_rate(rate_bps, src[context.host_rates_bps[src].argmin()], place.at("rate"))
        stop_ns = context.stop_ns(self.start, self.stop, place)
        return flows_of(
            src, dst, self.start, rate_bps=rate_bps, stop_ns=stop_ns, src_port=_NTP_PORT
        )

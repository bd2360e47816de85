"""What routing asks of a load balancer, and the kinds that need no tables of their own."""

from collections.abc import Iterable, Mapping
from functools import cached_property

from p4fabric.app import App, Fabric
from p4fabric.balancing.blocks import gap_units
from p4fabric.commands import COARSE_TICKS
from p4fabric.entries import Entry, default_entry
from p4fabric.features.load_balancer import LoadBalancerSettings
from p4fabric.paths import leaf_prefixes, switch_graph
from p4fabric.routing.ways import Group
from p4fabric.switch import Switch
from p4fabric.topology import Topology

# A switch's groups of ports, each with a bit for every leaf that it is the way to.
Groups = Mapping[Group, int]

# CONGA's (Alizadeh et al., SIGCOMM 2014), for links of at least this rate.
_GAP_NS, _REFERENCE_BPS = 500_000, 10**10


class Balancer(App):
    def __init__(self, settings: LoadBalancerSettings, topology: Topology) -> None:
        self._settings, self._topology = settings, topology
        self._graph, self._prefixes = switch_graph(topology), leaf_prefixes(topology)

    async def install(self, fabric: Fabric) -> None:
        async def install(switch: Switch) -> None:
            await switch.install("balancer", list(self._fixed_entries(switch)))
            for mode in self._modes(switch):
                await switch.set_default(mode)

        await fabric.on_each_switch(install)

    def weigh(self, plan: Mapping[str, Groups]) -> Mapping[str, Groups]:
        """Every switch's groups, in which a port may now occur as often as its weight."""
        return self._by_capacity(plan) if self._settings.weighted else plan

    def has_news_for(self, switch: str) -> bool:
        """Whether the last `weigh` changed its `route_entries`, even if not its groups."""
        return False

    def route_entries(self, switch: str, groups: Groups, ids: Mapping[Group, int]) -> list[Entry]:
        """Those that change with a switch's routes. A group of several ports has an id."""
        return []

    def _fixed_entries(self, switch: Switch) -> Iterable[Entry]:
        return ()

    def _modes(self, switch: Switch) -> Iterable[Entry]:
        return ()

    @cached_property
    def _stretch(self) -> float:
        """How much longer than in the papers things take on this fabric's links."""
        rates_bps = [port.rate_bps for ports in self._graph.values() for port in ports]
        return _REFERENCE_BPS / min([_REFERENCE_BPS, *rates_bps])

    def _gap(self, switch: Switch) -> int:
        gap_ns = self._settings.gap or round(_GAP_NS * self._stretch)
        return gap_units(gap_ns, COARSE_TICKS * switch.capabilities.clock_tick_ns)

    def _by_capacity(self, plan: Mapping[str, Groups]) -> Mapping[str, Groups]:
        from p4fabric.balancing.weights import weighted_groups  # which loads SciPy

        links = [port for ports in self._graph.values() for port in ports]
        return weighted_groups(links, plan, self._prefixes)


class Wcmp(Balancer):
    def weigh(self, plan: Mapping[str, Groups]) -> Mapping[str, Groups]:
        return self._by_capacity(plan)


class Scatter(Balancer):
    def _modes(self, switch: Switch) -> Iterable[Entry]:
        yield default_entry("balancer.mode", "scatter")


class Flowlets(Balancer):
    def _modes(self, switch: Switch) -> Iterable[Entry]:
        yield default_entry("balancer.mode", "switch_flowlets", gap=self._gap(switch))

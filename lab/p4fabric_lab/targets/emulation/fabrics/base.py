"""A topology in Mininet, whose links' rates, delays and faults are the engine's."""

import asyncio
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import AsyncIterator, Sequence
from contextlib import AbstractAsyncContextManager, asynccontextmanager

from p4fabric.connection import Connection
from p4fabric.topology import Port
from p4fabric_engine.live.interface import Interface
from p4fabric_engine.live.network import Line, RealTimeNetwork
from p4fabric_engine.network import link
from p4fabric_engine.network.link import PS_PER_NS
from p4fabric_engine.switch.switch import Switch
from p4fabric_lab.experiment import Experiment
from p4fabric_lab.targets.clock import Clock
from p4fabric_lab.targets.course import Witness
from p4fabric_lab.targets.emulation.fabrics.connection import EmulatedConnection
from p4fabric_lab.targets.emulation.fabrics.slowed_time import SlowedLoop
from p4fabric_lab.targets.emulation.fabrics.testbed import Testbed
from p4fabric_lab.targets.reordering import build_buffers
from p4fabric_lab.targets.sim.fabric import build_hosts

LATE_REAL_NS = 10_000_000

_JITTER_REAL_NS = 200_000_000  # Linux's least retransmission time-out
# One Python thread serves every switch, so an answer takes longer the more there are.
_CONTROL_LATENCY_PER_SWITCH_REAL_NS = 1_000_000
_LEAST_CONTROL_LATENCY_REAL_NS = 10_000_000
_RING_FRAMES_IN_ALL = 2**15
_RING_FRAMES = range(256, 2**13)
_NO_LIMIT_PS = 2**62
_UNPACED_BPS = 1e18


class EmulatedFabric(ABC):
    """Make it, take its `new_loop`, and on that enter `running`.

    With `linux_hosts`, hosts are Linux's own stacks. Otherwise they are the engine's, which send
    and receive on the same interfaces.
    """

    tick_ps: float
    queue_unit_bytes: int

    def __init__(
        self, experiment: Experiment, switches: Sequence[Switch] = (), *, linux_hosts: bool
    ) -> None:
        self.experiment, self.linux_hosts = experiment, linux_hosts
        self.topology = topology = experiment.topology
        self.jitter_ns = self.from_real_ns(_JITTER_REAL_NS)
        self.control_latency_ns = self.from_real_ns(
            max(
                _LEAST_CONTROL_LATENCY_REAL_NS,
                _CONTROL_LATENCY_PER_SWITCH_REAL_NS * len(topology.switches),
            )
        )
        self.testbed = Testbed(topology)
        self.hosts = {} if linux_hosts else build_hosts(experiment)
        self._engine_nodes = {*self.hosts, *(switch.name for switch in switches)}
        self.buffers = build_buffers(experiment, self.from_real_ns(LATE_REAL_NS))
        self.network = RealTimeNetwork(
            switches,
            list(self.hosts.values()),
            experiment.seed,
            keep_lost_frames=not linux_hosts,
            slowdown=experiment.slowdown,
            buffers=list(self.buffers.values()),
        )
        self.connections: dict[str, EmulatedConnection] = {}
        # Each with the link whose frames it takes in.
        self.interfaces: list[tuple[Interface, Port]] = []
        self.senders: dict[Port, link.Port] = {}
        self._lay_links()
        if linux_hosts:
            rates_bps = {host: topology.uplink(host.name).rate_bps for host in topology.hosts}
            self.testbed.give_addresses({h: r / experiment.slowdown for h, r in rates_bps.items()})
        for host in topology.hosts:
            uplink = topology.uplink(host.name)
            last_sender = None
            if not linux_hosts:
                with self.testbed.inside(host.name):
                    interface = self._open(self.testbed.interface(uplink), uplink.reverse())
                outward, inward = Line(uplink.rate_bps), Line(_UNPACED_BPS)
                self.network.join(self.hosts[host.name].port, interface, outward, inward)
                last_sender = interface.port
            if self.buffers:
                self.buffers[host.name].intercept(last_sender or self.senders[uplink.reverse()])

    @abstractmethod
    def _lay_links(self) -> None:
        """Make them, and note both `senders` of each."""

    @abstractmethod
    def _serving(self) -> AbstractAsyncContextManager[None]:
        """Start the switches, and fill in `connections`."""

    @abstractmethod
    def specialise(self) -> None: ...

    @abstractmethod
    def call_witness(self, clock: Clock) -> Witness: ...

    def new_loop(self) -> asyncio.AbstractEventLoop:
        return SlowedLoop(self.network, self.experiment.slowdown)

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        async with self.network.running(), self._serving():
            try:
                yield
            finally:
                await asyncio.gather(*(each.close() for each in self.connections.values()))

    def from_real_ns(self, real_ns: float) -> int:
        return max(1, round(real_ns / self.experiment.slowdown))

    def link_at(self, port: Port) -> link.Port:
        return self.senders[port]

    def connect(self) -> dict[str, Connection]:
        return {
            name: Connection(
                each, each, each.read_backlogs, queues=each.queues, shaping=each.shaping
            )
            for name, each in self.connections.items()
        }

    def emulator_drops(self) -> Counter[Port]:
        """Frames that were lost for want of speed or room, and not to the emulated network."""
        drops: Counter[Port] = Counter()
        for interface, incoming in self.interfaces:
            counts = interface.counts()
            drops[incoming] += counts.overflowed + counts.oversized
            drops[incoming.reverse()] += counts.refused
        return +drops

    def _open(self, name: str, incoming: Port) -> Interface:
        share = _RING_FRAMES_IN_ALL // (2 * len(self.topology.links))
        interface = self.network.open(
            name,
            ring_frames=min(max(share, _RING_FRAMES.start), _RING_FRAMES.stop),
            max_wait_ps=_NO_LIMIT_PS,
            late_after_ps=self.from_real_ns(LATE_REAL_NS) * PS_PER_NS,
            echo_rate_bps=incoming.rate_bps if incoming.node in self._engine_nodes else None,
        )
        self.interfaces.append((interface, incoming))
        return interface

    def _line(self, port: Port) -> Line:
        """An engine's host has sent at the link's rate already, before its veth."""
        rate_bps = _UNPACED_BPS if port.node in self.hosts else port.rate_bps
        return Line(rate_bps, port.delay_ns * PS_PER_NS)

    @staticmethod
    def _no_line() -> Line:
        return Line(_UNPACED_BPS)

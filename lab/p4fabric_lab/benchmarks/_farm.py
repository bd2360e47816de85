"""A whole fabric of the engine's switches behind one gRPC port, for a daemon to run."""

import time
from collections import Counter
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import asynccontextmanager
from typing import cast

from finsy.proto import p4r

from p4fabric.commands import Op, Target, encode_command
from p4fabric.paths import switch_graph
from p4fabric.pipeline import fabric_pipeline
from p4fabric.topology import CPU_PORT, Port
from p4fabric_engine.hosts.host import Host
from p4fabric_engine.hosts.traffic import Traffic
from p4fabric_engine.live.network import RealTimeNetwork
from p4fabric_engine.network import link
from p4fabric_engine.network.link import PS_PER_NS, PS_PER_S
from p4fabric_engine.p4runtime.grpc_server import GrpcServer
from p4fabric_engine.p4runtime.service import P4RuntimeService
from p4fabric_engine.switch.switch import Switch, SwitchSettings
from p4fabric_lab.experiment import Experiment
from p4fabric_lab.targets.clock import Clock
from p4fabric_lab.targets.fabric import Fabric
from p4fabric_lab.targets.transport import start_traffic

Switches = Mapping[str, Mapping[str, object]]  # as in a daemon's config

_HEARTBEAT_PS = PS_PER_S // 10


class WatchedService(P4RuntimeService):
    """`written` counts updates by table id, and `routed_s` is when a route last changed."""

    def __init__(self, network: RealTimeNetwork, switch: Switch, device_id: int) -> None:
        super().__init__(network, switch, device_id)
        self.written = Counter[int]()
        self.routed_s = 0.0
        self.on_route: Callable[[], object] = bool
        self.on_digest: Callable[[], object] = bool

    def _on_digest(self, name: str, values: tuple[int, ...]) -> None:
        self.on_digest()
        super()._on_digest(name, values)

    def write(self, request: p4r.WriteRequest) -> None:
        super().write(request)
        tables = [update.entity.table_entry.table_id for update in request.updates]
        self.written.update(tables)
        if fabric_pipeline().id_of("tables", "routing.routes") in tables:
            self.routed_s = time.monotonic()
            self.on_route()


class Farm:
    """Links and hosts are the engine's too, so this needs no privilege."""

    tick_ps, queue_unit_bytes, jitter_ns = PS_PER_S / 10**6, 1500, 200_000_000

    def __init__(self, experiment: Experiment) -> None:
        self._experiment, self.topology = experiment, experiment.topology
        topology, with_hosts = self.topology, len(experiment.workload) > 0
        settings = SwitchSettings(cpu_port=CPU_PORT)
        self.switches = {n: Switch(n, topology.ports[n], settings) for n in topology.switches}
        self.hosts = {h.name: Host(int(h.ip), h.mac) for h in topology.hosts if with_hosts}
        self.network = RealTimeNetwork(list(self.switches.values()), list(self.hosts.values()))
        for end in topology.links:
            if with_hosts or {end.node, end.peer} <= self.switches.keys():
                ends = self.link_at(end), self.link_at(end.reverse())
                self.network.connect(*ends, end.rate_bps, end.delay_ns * PS_PER_NS)
        self.services = {
            name: WatchedService(self.network, switch, device_id)
            for device_id, (name, switch) in enumerate(self.switches.items(), 1)
        }

    def link_at(self, port: Port) -> link.Port:
        if port.node in self.hosts:
            return self.hosts[port.node].port
        return self.switches[port.node].ports[port.number].link

    def start_traffic(self) -> Traffic:
        with self.network.paused(stop_clock=True):
            # The hosts point into it, so it must live as long as they do.
            self._traffic = start_traffic(self._experiment, cast(Fabric, self), Clock(self.network))
        return self._traffic

    def restart(self, switch: str) -> None:
        with self.network.paused():
            self.services[switch].restart()

    def start_heartbeats(self) -> None:
        """From each switch's own generator, for a daemon whose `ticks` are external."""
        with self.network.paused():
            for name, ports in switch_graph(self.topology).items():
                ticks = [encode_command(Op.TICK, Target.NONE, port.number) for port in ports]
                self.switches[name].generate(ticks, _HEARTBEAT_PS, self.network.now_ps)

    @asynccontextmanager
    async def serving(self) -> AsyncIterator[Switches]:
        async with self.network.running(), GrpcServer(self.services.values()) as server:
            yield {
                name: {"address": server.address, "device_id": each.device_id, "kind": "engine"}
                for name, each in self.services.items()
            }

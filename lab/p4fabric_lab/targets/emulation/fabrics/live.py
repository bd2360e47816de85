"""The engine's switches, all in one thread, behind one gRPC server."""

from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager

from finsy.proto import p4r

from p4fabric.connection import Backlogs, Capabilities
from p4fabric.topology import Port
from p4fabric_engine.network import link
from p4fabric_engine.network.link import PS_PER_NS
from p4fabric_engine.p4runtime.grpc_server import GrpcServer
from p4fabric_engine.p4runtime.service import P4RuntimeService
from p4fabric_engine.switch.backlogs import backlogs
from p4fabric_engine.switch.switch import Switch
from p4fabric_engine.switch.traffic_manager import CELL_BYTES
from p4fabric_lab.experiment import Experiment
from p4fabric_lab.targets.clock import Clock
from p4fabric_lab.targets.emulation.fabrics.base import LATE_REAL_NS, EmulatedFabric
from p4fabric_lab.targets.emulation.fabrics.connection import EmulatedConnection, FixedFunctions
from p4fabric_lab.targets.emulation.truth.witness import EmulatorWitness
from p4fabric_lab.targets.engine_queues import EngineQueues
from p4fabric_lab.targets.sim.fabric import CLOCK_TICK_NS, build_switches

_GRPC_PORT = 9559


class LiveFabric(EmulatedFabric):
    """Links between switches go through the kernel only where a user may want to watch them."""

    tick_ps = CLOCK_TICK_NS * PS_PER_NS
    queue_unit_bytes = CELL_BYTES

    def __init__(self, experiment: Experiment, *, linux_hosts: bool) -> None:
        self._switches = build_switches(experiment)
        super().__init__(experiment, list(self._switches.values()), linux_hosts=linux_hosts)

    def _lay_links(self) -> None:
        self.testbed.cable(end for end in self.topology.links if not self._is_internal(end))
        for end in self.topology.links:
            ends = [port for port in (end, end.reverse()) if port.node in self._switches]
            self.senders |= {port: self._port(port) for port in ends}
            if self._is_internal(end):
                one, other = map(self._port, ends)
                self.network.connect(one, other, end.rate_bps, end.delay_ns * PS_PER_NS)
                continue
            for port in ends:
                incoming = port.reverse()
                interface = self._open(self.testbed.interface(port), incoming)
                inward = self._no_line() if incoming in ends else self._line(incoming)
                self.network.join(self._port(port), interface, self._line(port), inward)
                self.senders.setdefault(incoming, interface.port)

    def _is_internal(self, end: Port) -> bool:
        return not self.linux_hosts and end.node in self._switches and end.peer in self._switches

    def _port(self, port: Port) -> link.Port:
        return self._switches[port.node].ports[port.number].link

    @asynccontextmanager
    async def _serving(self) -> AsyncIterator[None]:
        services = {
            name: P4RuntimeService(self.network, switch, device_id)
            for device_id, (name, switch) in enumerate(self._switches.items(), 1)
        }
        async with GrpcServer(services.values(), port=_GRPC_PORT) as server:
            for name, service in services.items():
                fixed = self._fixed_functions(self._switches[name], service)
                connection = EmulatedConnection(name, server.address, service.device_id, fixed)
                self.connections[name] = connection
            yield

    def _fixed_functions(self, switch: Switch, service: P4RuntimeService) -> FixedFunctions:
        network = self.network

        async def generate(packets: Sequence[bytes], period_ns: int, stream: str) -> None:
            with network.paused():
                switch.generate(packets, period_ns * PS_PER_NS, network.now_ps, stream)

        def write(request: p4r.WriteRequest) -> None:
            with network.paused():
                service.write(request)

        def restart() -> None:
            with network.paused():
                service.restart()

        async def read_backlogs() -> Backlogs:
            with network.paused():
                return backlogs(switch)

        async def call(request: Callable[[], object]) -> object:
            with network.paused():
                return request()

        queues = EngineQueues(network, switch, call)
        capabilities = Capabilities(
            clock_tick_ns=switch.settings.clock_tick_ns,
            queue_unit=switch.settings.queue_unit,
            buffer_bytes=switch.settings.buffer_bytes,
            queue_limit_bytes=switch.settings.queue_limit_bytes,
            reads_registers=True,
            control_latency_ns=self.control_latency_ns,
            timestamp_error_ns=self.from_real_ns(LATE_REAL_NS),
        )
        return FixedFunctions(capabilities, generate, write, restart, read_backlogs, queues, queues)

    def call_witness(self, clock: Clock) -> EmulatorWitness:
        return EmulatorWitness(self, clock)

    def specialise(self) -> None:
        with self.network.paused(stop_clock=True):
            for switch in self._switches.values():
                if switch.loaded:
                    switch.loaded.specialise()

"""A simple_switch_grpc for each switch, with the engine as the links between them.

BMv2 can limit a queue only in packets a second. Each port gets its link's rate in full-size
frames, so that the backlog stays inside the switch, where P4 sees it. That gives each
priority the whole rate, so HTB on the port's interface then makes them compete. A scheduler needs
all of the backlog in HTB, and BMv2's own limit is then lifted.
"""

from collections import Counter
from collections.abc import AsyncIterator, Sequence
from contextlib import ExitStack, asynccontextmanager

import grpc
from finsy.proto import p4r_grpc

from p4fabric.connection import Capabilities
from p4fabric.drivers.htb import Htb
from p4fabric.topology import Port
from p4fabric_engine.network.link import PS_PER_NS
from p4fabric_lab.errors import RunError
from p4fabric_lab.experiment import Experiment
from p4fabric_lab.targets.clock import Clock
from p4fabric_lab.targets.emulation.fabrics.base import LATE_REAL_NS, EmulatedFabric
from p4fabric_lab.targets.emulation.fabrics.connection import EmulatedConnection, FixedFunctions
from p4fabric_lab.targets.emulation.fabrics.simple_switch import SimpleSwitch
from p4fabric_lab.targets.emulation.pace import bmv2_frame_bytes
from p4fabric_lab.targets.emulation.truth.bmv2_witness import Bmv2Witness
from p4fabric_lab.ticker import TICKER_PORT, client
from p4fabric_lab.ticker.process import ticker_process

_TICK_REAL_NS = 1000
_UNLIMITED_QUEUE_PACKETS = 4096  # which only wait for a thread


def ticker_socket(device_id: int) -> str:
    return f"@p4fabric-ticker-{device_id}"


class Bmv2Fabric(EmulatedFabric):
    def __init__(self, experiment: Experiment, *, linux_hosts: bool) -> None:
        self.tick_ps = _TICK_REAL_NS * PS_PER_NS / experiment.slowdown
        self.queue_unit_bytes = bmv2_frame_bytes(experiment, linux_hosts=linux_hosts)
        # What one queue can take of the engine's shared buffer.
        queue_bytes = min(experiment.buffer_bytes // 2, experiment.queue_limit_bytes or 2**62)
        self._queue_packets = max(1, queue_bytes // self.queue_unit_bytes)
        self._switches: list[SimpleSwitch] = []
        super().__init__(experiment, linux_hosts=linux_hosts)

    def _lay_links(self) -> None:
        self.testbed.split(self.topology.links)
        for end in self.topology.links:
            back = end.reverse()
            near, far = (self._open(self.testbed.wire_end(port), port) for port in (end, back))
            self.network.join(near.port, far, self._line(end), self._line(back))
            self.senders |= {end: near.port, back: far.port}

    def _real_packets_per_s(self, port: Port) -> int:
        return max(1, int(port.rate_bps / self.experiment.slowdown / 8 / self.queue_unit_bytes))

    @asynccontextmanager
    async def _serving(self) -> AsyncIterator[None]:
        ports = self.topology.ports
        ticker_ports, ticker_sockets = self.testbed.add_ticker_ports(), {}
        with ExitStack() as stack:
            for device_id, name in enumerate(self.topology.switches, 1):
                interfaces = {n: self.testbed.interface(port) for n, port in ports[name].items()}
                interfaces[TICKER_PORT], far_end = ticker_ports[name]
                ticker_sockets[far_end] = ticker_socket(device_id)
                self._switches.append(SimpleSwitch(name, device_id, interfaces))
                stack.callback(self._switches[-1].stop)
            ticker = stack.enter_context(ticker_process(ticker_sockets))
            for switch in self._switches:
                self._limit_queues(switch)
                backdoor = grpc.insecure_channel(switch.address, [("grpc.enable_http_proxy", 0)])
                fixed = self._fixed_functions(switch, stack.enter_context(backdoor))
                connection = EmulatedConnection(
                    switch.name, switch.address, switch.device_id, fixed
                )
                self.connections[switch.name] = connection
            try:
                yield
            finally:
                for switch in self._switches:
                    switch.check_alive()
                if (status := ticker.poll()) is not None:
                    raise RunError(f"the ticker ended with status {status}")

    def _limit_queues(self, switch: SimpleSwitch) -> None:
        ports = self.topology.ports[switch.name]
        rates = {number: self._real_packets_per_s(port) for number, port in ports.items()}
        if self.experiment.features.scheduler:
            switch.limit_queues({}, max(self._queue_packets, _UNLIMITED_QUEUE_PACKETS))
        else:
            switch.limit_queues(rates, self._queue_packets)
        switch.allow_backlog()

    def _traffic_manager(self, name: str) -> Htb | None:
        ports, slowdown = self.topology.ports[name], self.experiment.slowdown
        return Htb(
            {number: self.testbed.interface(port) for number, port in ports.items()},
            {number: port.rate_bps for number, port in ports.items()},
            slowdown,
        )

    def _fixed_functions(self, switch: SimpleSwitch, backdoor: grpc.Channel) -> FixedFunctions:
        async def generate(packets: Sequence[bytes], period_ns: int, stream: str) -> None:
            real_ns = round(period_ns * self.experiment.slowdown)
            await client.generate(ticker_socket(switch.device_id), packets, real_ns, stream)

        def restart() -> None:
            switch.restart()
            self._limit_queues(switch)

        capabilities = Capabilities(
            clock_tick_ns=self.tick_ps / PS_PER_NS,
            queue_unit="packets",
            buffer_bytes=self._queue_packets * self.queue_unit_bytes,
            reads_registers=False,
            control_latency_ns=self.control_latency_ns,
            timestamp_error_ns=self.from_real_ns(LATE_REAL_NS),
        )
        write, queues = p4r_grpc.P4RuntimeStub(backdoor).Write, self._traffic_manager(switch.name)
        return FixedFunctions(capabilities, generate, write, restart, queues=queues, shaping=queues)

    def call_witness(self, clock: Clock) -> Bmv2Witness:
        packet_times_ns = {
            link: 1e9 / self._real_packets_per_s(link) / self.experiment.slowdown
            for link in self.senders
        }
        return Bmv2Witness(self, clock, self._queue_packets, packet_times_ns)

    def specialise(self) -> None:
        """BMv2 interprets its program."""

    def emulator_drops(self) -> Counter[Port]:
        drops = super().emulator_drops()
        for switch in self._switches:
            overflows = switch.overflows()
            for port in self.topology.ports[switch.name].values():
                drops[port.reverse()] += overflows[self.testbed.interface(port)]
        return +drops

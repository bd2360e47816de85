"""A simple_switch_grpc for each switch, with the engine as the links between them.

BMv2 can limit a queue only in packets a second. Each port gets its link's rate in full-size
frames, so that the backlog stays inside the switch, where P4 sees it.
"""

import asyncio
from collections import Counter
from collections.abc import AsyncIterator, Sequence
from contextlib import ExitStack, asynccontextmanager, suppress

import grpc
from finsy.proto import p4r, p4r_grpc

from p4fabric.connection import Capabilities, SwitchUnreachableError
from p4fabric.topology import Port
from p4fabric_engine.network.link import PS_PER_NS
from p4fabric_lab.experiment import Experiment
from p4fabric_lab.targets.emulation.connection import EmulatedConnection, FixedFunctions
from p4fabric_lab.targets.emulation.fabric import EmulatedFabric
from p4fabric_lab.targets.emulation.pace import bmv2_frame_bytes
from p4fabric_lab.targets.emulation.simple_switch import SimpleSwitch

_TICK_REAL_NS = 1000


class Bmv2Fabric(EmulatedFabric):
    def __init__(self, experiment: Experiment, *, linux_hosts: bool) -> None:
        self.tick_ps = _TICK_REAL_NS * PS_PER_NS / experiment.slowdown
        self.queue_unit_bytes = bmv2_frame_bytes(experiment, linux_hosts=linux_hosts)
        # What one queue can take of the engine's shared buffer.
        self.queue_packets = max(1, experiment.buffer_bytes // 2 // self.queue_unit_bytes)
        self._switches: list[SimpleSwitch] = []
        self._tickers: dict[str, asyncio.Task[None]] = {}
        super().__init__(experiment, [], linux_hosts=linux_hosts)

    def _lay(self, end: Port) -> None:
        self.testbed.split(end)
        back = end.reverse()
        near, far = (self._open(self.testbed.wire_end(port), port) for port in (end, back))
        self.network.join(near.port, far, self._line(end), self._line(back))
        self.senders |= {end: near.port, back: far.port}

    def real_packets_per_s(self, port: Port) -> int:
        return max(1, int(port.rate_bps / self.experiment.slowdown / 8 / self.queue_unit_bytes))

    @asynccontextmanager
    async def _serving(self) -> AsyncIterator[None]:
        ports = self.topology.ports
        with ExitStack() as stack:
            for device_id, name in enumerate(self.topology.switches, 1):
                interfaces = {n: self.testbed.interface(port) for n, port in ports[name].items()}
                self._switches.append(SimpleSwitch(name, device_id, interfaces))
                stack.callback(self._switches[-1].stop)
            for switch in self._switches:
                rates = {n: self.real_packets_per_s(port) for n, port in ports[switch.name].items()}
                switch.limit_queues(rates, self.queue_packets)
                backdoor = grpc.insecure_channel(switch.address, [("grpc.enable_http_proxy", 0)])
                fixed = self._fixed_functions(switch.name, stack.enter_context(backdoor))
                connection = EmulatedConnection(
                    switch.name, switch.address, switch.device_id, fixed
                )
                self.connections[switch.name] = connection
            try:
                yield
            finally:
                for ticker in self._tickers.values():
                    ticker.cancel()
                for switch in self._switches:
                    switch.check_alive()

    def _fixed_functions(self, name: str, backdoor: grpc.Channel) -> FixedFunctions:
        async def generate(packets: Sequence[bytes], period_ns: int) -> None:
            if name in self._tickers:
                self._tickers[name].cancel()
            self._tickers[name] = asyncio.create_task(self._tick(name, packets, period_ns))

        capabilities = Capabilities(
            clock_tick_ns=self.tick_ps / PS_PER_NS,
            queue_unit="packets",
            buffer_bytes=self.queue_packets * self.queue_unit_bytes,
            reads_registers=False,
            control_latency_ns=self.control_latency_ns,
        )
        return FixedFunctions(capabilities, generate, p4r_grpc.P4RuntimeStub(backdoor).Write)

    async def _tick(self, name: str, packets: Sequence[bytes], period_ns: int) -> None:
        """BMv2 has no packet generator. Missed ticks are not made up: they would count as lost."""
        messages = [p4r.StreamMessageRequest(packet=p4r.PacketOut(payload=p)) for p in packets]
        while True:
            with suppress(SwitchUnreachableError):
                for message in messages:
                    await self.connections[name].send(message)
            await asyncio.sleep(period_ns / 1e9)

    def specialise(self) -> None:
        """BMv2 interprets its program."""

    def emulator_drops(self) -> Counter[Port]:
        drops = super().emulator_drops()
        for switch in self._switches:
            overflows = switch.overflows()
            for port in self.topology.ports[switch.name].values():
                drops[port.reverse()] += overflows[self.testbed.interface(port)]
        return +drops

"""A small fabric of the engine's switches or of BMv2's, for a daemon to run."""

import asyncio
from collections.abc import AsyncIterator, Callable, Coroutine
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from typing import Any, Protocol, TypeVar

from p4fabric.topology import Port, Topology
from p4fabric_engine.hosts.traffic import Traffic
from p4fabric_engine.live.network import RealTimeNetwork
from p4fabric_engine.network import link
from p4fabric_lab.benchmarks._farm import Farm, Switches
from p4fabric_lab.experiment import Experiment
from p4fabric_lab.targets.clock import Clock
from p4fabric_lab.targets.emulation.fabrics.bmv2 import Bmv2Fabric, ticker_socket
from p4fabric_lab.targets.transport import start_traffic

T = TypeVar("T")


class Rig(Protocol):
    topology: Topology
    network: RealTimeNetwork

    def serving(self) -> AbstractAsyncContextManager[Switches]: ...

    def link_at(self, port: Port) -> link.Port: ...

    def start_traffic(self) -> Traffic: ...

    def restart(self, switch: str) -> None: ...


class _Bmv2Rig(Bmv2Fabric):
    @asynccontextmanager
    async def serving(self) -> AsyncIterator[Switches]:
        async with self.running():
            yield {
                each.name: {
                    "address": each.address,
                    "device_id": each.device_id,
                    "ticker": ticker_socket(each.device_id),
                    "interfaces": {
                        number: self.testbed.interface(port)
                        for number, port in self.topology.ports[each.name].items()
                    },
                }
                for each in self._switches
            }

    def start_traffic(self) -> Traffic:
        with self.network.paused(stop_clock=True):
            self._traffic = start_traffic(self.experiment, self, Clock(self.network))
        return self._traffic

    def restart(self, switch: str) -> None:
        self.connections[switch].restart()


def set_loss(rig: Rig, port: Port, probability: float) -> None:
    with rig.network.paused():
        for end in (port, port.reverse()):
            rig.link_at(end).loss_probability = probability


def on_rig(
    kind: str, experiment: Experiment, story: Callable[[Rig, Switches], Coroutine[Any, Any, T]]
) -> T:
    """For `bmv2`, the caller must have namespaces of its own."""
    rig: Rig = _Bmv2Rig(experiment, linux_hosts=False) if kind == "bmv2" else Farm(experiment)

    async def run() -> T:
        async with rig.serving() as switches:
            return await story(rig, switches)

    return asyncio.run(run())

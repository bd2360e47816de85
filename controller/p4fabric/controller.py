"""Runs apps on a fabric's switches."""

import asyncio
from collections.abc import Mapping, Sequence
from contextlib import ExitStack

import pyarrow as pa

from p4fabric.app import App, Fabric
from p4fabric.connection import Connection, SwitchUnreachableError
from p4fabric.pipeline import Pipeline, fabric_pipeline
from p4fabric.switch import Switch
from p4fabric.tables import Recorder
from p4fabric.topology import Topology


class Controller:
    """Call `program` or `adopt`, then `start` and `finish`. All time is the event loop's."""

    def __init__(
        self,
        topology: Topology,
        connections: Mapping[str, Connection],
        apps: Sequence[App],
        pipeline: Pipeline | None = None,
    ) -> None:
        pipeline = pipeline or fabric_pipeline()
        switches = {
            name: Switch(name, connections[name], connections[name].pipeline or pipeline)
            for name in topology.switches
        }
        self.fabric = Fabric(topology, switches, Recorder(*(app.tables for app in apps)))
        self._apps = apps
        self._services: list[asyncio.Task[None]] = []
        self._collectors: list[asyncio.Task[None]] = []

    async def program(self) -> None:
        """Push the pipeline and install everything. Every switch must answer."""

        async def push(switch: Switch) -> None:
            with switch.session() as client:
                await client.push_pipeline()

        await self.fabric.on_each_switch(push)
        self._attend_to_switches()
        for app in self._apps:
            await app.install(self.fabric)

    async def adopt(self) -> None:
        """Take switches as they are. From now on each is given what it lacks, at its own pace."""
        await self.declare()
        self._attend_to_switches()

    async def declare(self) -> None:
        """The part of `adopt` that changes no switch."""
        self.fabric.is_adopted = True
        with ExitStack() as stack:
            for switch in self.fabric.switches.values():
                stack.enter_context(switch.adoption())
            for app in self._apps:
                await app.install(self.fabric)

    def _attend_to_switches(self) -> None:
        switches = self.fabric.switches.values()
        self._services = [
            asyncio.create_task(job) for s in switches for job in (s.listen(), s.probe())
        ]

    def start(self) -> None:
        """This moment is time 0."""
        fabric = self.fabric
        fabric.start_clock()
        self._services += [asyncio.create_task(app.serve(fabric)) for app in self._apps]
        self._collectors = [asyncio.create_task(app.collect(fabric)) for app in self._apps]

    async def crash(self) -> None:
        """Wait until a task crashes. `finish` then raises what it did."""
        await asyncio.wait(self._services + self._collectors, return_when=asyncio.FIRST_EXCEPTION)

    async def finish(self) -> None:
        """Collect the last epoch and stop. If a task crashed, raise what it did."""
        self.fabric.stopping.set()
        tasks = self._services + self._collectors
        try:
            await asyncio.gather(*self._collectors)
        finally:
            for task in tasks:
                task.cancel()
            outcomes = await asyncio.gather(*tasks, return_exceptions=True)
        for outcome in outcomes:
            # A service gives up on a switch that is still down at the end.
            if isinstance(outcome, Exception) and not isinstance(outcome, SwitchUnreachableError):
                raise outcome

    def tables(self) -> dict[str, pa.Table]:
        return self.fabric.recorder.tables()

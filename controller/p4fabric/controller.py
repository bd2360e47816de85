"""Runs apps on a fabric's switches."""

import asyncio
from collections.abc import Mapping, Sequence

import pyarrow as pa

from p4fabric.app import App, Fabric
from p4fabric.connection import Connection, SwitchUnreachableError
from p4fabric.pipeline import Pipeline, fabric_pipeline
from p4fabric.switch import Switch
from p4fabric.tables import Recorder
from p4fabric.topology import Topology


class Controller:
    """Call `program`, `start` and `finish`, in that order. All time is the event loop's."""

    def __init__(
        self,
        topology: Topology,
        connections: Mapping[str, Connection],
        apps: Sequence[App],
        pipeline: Pipeline | None = None,
    ) -> None:
        pipeline = pipeline or fabric_pipeline()
        switches = {name: Switch(name, connections[name], pipeline) for name in topology.switches}
        self._fabric = Fabric(topology, switches, Recorder(*(app.tables for app in apps)))
        self._apps = apps
        self._services: list[asyncio.Task[None]] = []
        self._collectors: list[asyncio.Task[None]] = []

    async def program(self) -> None:
        """Push the pipeline and install everything. Every switch must answer."""

        async def push(switch: Switch) -> None:
            with switch.session() as client:
                await client.push_pipeline()

        await self._fabric.on_each_switch(push)
        switches = self._fabric.switches.values()
        self._services = [
            asyncio.create_task(job) for s in switches for job in (s.listen(), s.probe())
        ]
        for app in self._apps:
            await app.install(self._fabric)

    def start(self) -> None:
        """This moment is time 0."""
        fabric = self._fabric
        fabric.start_clock()
        self._services += [asyncio.create_task(app.serve(fabric)) for app in self._apps]
        self._collectors = [asyncio.create_task(app.collect(fabric)) for app in self._apps]

    async def finish(self) -> None:
        """Collect the last epoch and stop. If a task crashed, raise what it did."""
        self._fabric.stopping.set()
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
        return self._fabric.recorder.tables()

"""Sets up each switch's calendar queues, and rotates them where its data plane does not."""

import asyncio
from collections.abc import Awaitable, Callable
from functools import partial

from p4fabric.app import App, Fabric
from p4fabric.apps.scheduler.calendar import flight_bytes, plan_calendar
from p4fabric.apps.scheduler.entries import CalendarEntries
from p4fabric.apps.scheduler.polling import rotate_by_polling
from p4fabric.apps.scheduler.rotation import rotate_on_reports
from p4fabric.commands import Op, Target, encode_command
from p4fabric.connection import KernelQueues, RequestRefusedError
from p4fabric.features.scheduler import SchedulerSettings
from p4fabric.switch import Switch
from p4fabric.topology import CPU_PORT

_ROTATE_SESSION = 24  # as in p4src/scheduler/types.p4


class Scheduler(App):
    def __init__(self, settings: SchedulerSettings) -> None:
        self._settings = settings
        self._rotations: dict[str, Callable[[], Awaitable[None]]] = {}

    async def install(self, fabric: Fabric) -> None:
        await fabric.on_each_switch(partial(self._install, fabric, flight_bytes(fabric.topology)))

    async def _install(self, fabric: Fabric, window_bytes: float, switch: Switch) -> None:
        if not (queues := switch.queues):
            raise RequestRefusedError(f"the driver of {switch.name} has no control of its queues")
        ports = fabric.topology.ports[switch.name]
        calendar = plan_calendar(
            self._settings,
            queues.abilities,
            switch.capabilities,
            fastest_bps=max(port.rate_bps for port in ports.values()),
            window_bytes=window_bytes,
        )
        tick_ns = switch.capabilities.clock_tick_ns
        room = switch.pipeline.register_size("ranks.bids.row0") >> (len(ports) - 1).bit_length()
        cells = min(self._settings.cells, room)
        entries = CalendarEntries(self._settings, calendar, fabric.topology, tick_ns, cells)
        await switch.keep("queues", partial(queues.arrange, calendar.layout))
        await switch.set_clone_session(_ROTATE_SESSION, [CPU_PORT])
        await switch.install("scheduler", list(entries.entries(sorted(ports))))
        if switch.pipeline.has("tables", "scale_length.low"):
            await switch.install("scheduler's products", list(entries.products()))
        if calendar.by_controller and calendar.pace == "logical":
            reports = await switch.subscribe("drained_report_t")
            rotation = partial(rotate_on_reports, fabric, switch, queues, calendar, reports)
            self._rotations[switch.name] = rotation
        elif calendar.pace == "polled" and isinstance(queues, KernelQueues):
            rotation = partial(rotate_by_polling, fabric, switch, queues, calendar)
            self._rotations[switch.name] = rotation
        for default in entries.defaults():
            await switch.set_default(default)
        if self._settings.needs_data_plane or calendar.by_pauses:
            ticks = [encode_command(Op.DAY_TICK, Target.NONE, port) for port in sorted(ports)]
            generate = partial(switch.driver.generate, ticks, calendar.day_ns, "calendar")
            await switch.keep("calendar ticks", generate)

    async def serve(self, fabric: Fabric) -> None:
        await asyncio.gather(*(rotation() for rotation in self._rotations.values()))

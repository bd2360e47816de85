"""One term: a controller, from its taking over the switches until a reload or its standing down."""

import asyncio
import logging
import time
from contextlib import suppress
from functools import partial

from p4fabric.app import Fabric, all_but_stragglers, first_of
from p4fabric.connection import SwitchUnreachableError
from p4fabric.controller import Controller
from p4fabric.failure import BLIP_S
from p4fabric.switch import Switch
from p4fabric_lab.errors import RunError
from p4fabric_lab.monitoring.monitor import Monitor
from p4fabric_lab.serve.config import Config

_LOG = logging.getLogger(__name__)
_LAST_EPOCH_S = 2
_PINGS_PER_S = 20  # in the whole fabric, and at most one to each switch


async def hold_term(
    controller: Controller, config: Config, monitor: Monitor, ended: asyncio.Event
) -> None:
    """Until `ended` is set. If an app crashes, this raises what it did."""
    switches = list(controller.fabric.switches.values())
    await controller.adopt()
    # A heartbeat that reached a switch without its program would count as lost.
    await first_of(all_but_stragglers(s.reachable.wait() for s in switches), ended.wait())
    async with monitor.recording(controller.fabric.recorder, time.time_ns()):
        controller.start()
        watchers = [
            asyncio.create_task(
                _watch(controller.fabric, switch, config, (index + 1) / len(switches))
            )
            for index, switch in enumerate(switches)
        ]
        try:
            await first_of(ended.wait(), controller.crash())
        finally:
            for watcher in watchers:
                watcher.cancel()
            await _finish(controller)
    if not ended.is_set():
        raise RunError("an app gave up on a switch that did not answer")


async def _finish(controller: Controller) -> None:
    """What is not collected in time falls in the gap before the next term."""
    try:
        async with asyncio.timeout(_LAST_EPOCH_S):
            await controller.finish()
    except TimeoutError:
        _LOG.warning("gave up on the last epoch")
    finally:
        # A task that an app has left behind must not write in the next term.
        for switch in controller.fabric.switches.values():
            switch.reachable.clear()


async def _is_set_within(event: asyncio.Event, duration_s: float) -> bool:
    with suppress(TimeoutError):
        await asyncio.wait_for(event.wait(), duration_s)
    return event.is_set()


async def _watch(fabric: Fabric, switch: Switch, config: Config, turn: float) -> None:
    """A switch that hangs or reboots may close no connection. Each has its turn in a period."""
    ping_s = max(1, len(config.switches) / _PINGS_PER_S)
    audit_s = config.settings.audit_interval / 1e9
    next_audit_s, pause_s = time.monotonic() + audit_s * (0.5 + turn), ping_s * turn
    while True:
        if await _is_set_within(switch.lost, pause_s):
            await _follow_outage(fabric, switch)
        elif time.monotonic() < next_audit_s:
            await switch.answers()
        else:
            with suppress(SwitchUnreachableError):
                await switch.audit()
                next_audit_s = time.monotonic() + audit_s
        pause_s = ping_s


async def _follow_outage(fabric: Fabric, switch: Switch) -> None:
    """Apps mark their gaps once a switch is back. This one shows while it is away."""
    since_ns, fields = fabric.now_ns(), {"switch": switch.name}
    if await _is_set_within(switch.reachable, BLIP_S):
        return
    error = switch.failure.reason or "it is still being programmed"
    _LOG.warning("a switch is away", extra={**fields, "error": error})
    gap = {"table_name": "all", "place": switch.name, "reason": "unreachable"}
    mark = partial(fabric.recorder.revise, "gaps", (switch.name, since_ns), time_ns=since_ns, **gap)
    while not switch.reachable.is_set():
        mark(until_ns=fabric.now_ns())
        await _is_set_within(switch.reachable, BLIP_S)
    mark(until_ns=fabric.now_ns())
    _LOG.info("a switch is back", extra=fields)

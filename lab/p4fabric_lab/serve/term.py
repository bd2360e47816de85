"""One term: a controller, from its taking over the switches until a reload or its standing down."""

import asyncio
import logging
import time
from collections.abc import Mapping
from contextlib import AsyncExitStack, suppress

from p4fabric.app import all_but_stragglers, first_of
from p4fabric.connection import Channel, SwitchUnreachableError
from p4fabric.controller import Controller
from p4fabric.elected_channel import Ballot, ElectedChannel
from p4fabric.switch import Switch
from p4fabric_lab.errors import RunError
from p4fabric_lab.serve.config import Config
from p4fabric_lab.serve.drivers import connect
from p4fabric_lab.service.service import Service
from p4fabric_lab.targets.blame import blaming_users_files
from p4fabric_lab.tofino.switches import blaming_bundles

_LOG = logging.getLogger(__name__)
_PINGS_PER_S = 100  # in the whole fabric, and at most one to each switch


def new_controller(
    config: Config, channels: Mapping[str, Channel], stack: AsyncExitStack
) -> Controller:
    connections = {name: connect(config, name, each, stack) for name, each in channels.items()}
    pipeline = config.fabric.program.pipeline() if config.fabric.program else None
    return Controller(config.fabric.topology, connections, config.new_apps(), pipeline)


async def rehearse(config: Config) -> None:
    """Let the apps declare their entries, to no switch. That finds faults and loads decoders."""
    async with AsyncExitStack() as stack:
        nowhere = ElectedChannel(next(iter(config.endpoints.values())), Ballot(0), 0)
        stack.push_async_callback(nowhere.close)
        controller = new_controller(config, dict.fromkeys(config.endpoints, nowhere), stack)
        with blaming_bundles(config.tofinos, config.path), blaming_users_files(config.fabric):
            await controller.declare()


async def hold_term(
    controller: Controller, config: Config, service: Service, ended: asyncio.Event
) -> None:
    """Until `ended` is set. If an app crashes, this raises what it did."""
    switches = list(controller.fabric.switches.values())
    await controller.adopt()
    # A heartbeat that reached a switch without its program would count as lost.
    await first_of(all_but_stragglers(s.reachable.wait() for s in switches), ended.wait())
    async with service.recording(controller.fabric.recorder, time.time_ns()):
        controller.start()
        watchers = [
            asyncio.create_task(_watch(switch, config, (index + 1) / len(switches)))
            for index, switch in enumerate(switches)
        ]
        try:
            await first_of(ended.wait(), controller.crash())
        finally:
            for watcher in watchers:
                watcher.cancel()
            await _finish(controller, config.settings.timeout / 1e9)
    if not ended.is_set():
        raise RunError("an app gave up on a switch that did not answer")


async def _finish(controller: Controller, timeout_s: float) -> None:
    """What is not collected in time falls in the gap before the next term."""
    try:
        async with asyncio.timeout(timeout_s):
            await controller.finish()
    except TimeoutError:
        _LOG.warning("gave up on the last epoch")
    finally:
        # A task that an app has left behind must not write in the next term.
        for switch in controller.fabric.switches.values():
            switch.reachable.clear()


async def _watch(switch: Switch, config: Config, turn: float) -> None:
    """A switch that hangs or reboots may close no connection. Each has its turn in a period."""
    ping_s = max(1, len(config.switches) / _PINGS_PER_S)
    audit_s = config.settings.audit_interval / 1e9
    next_audit_s = time.monotonic() + audit_s * (0.5 + turn)
    await asyncio.sleep(ping_s * turn)
    while True:
        await asyncio.sleep(ping_s)
        if not await switch.answers():
            _LOG.warning("lost a switch", extra={"switch": switch.name, "error": switch.failure})
            await switch.reachable.wait()
            _LOG.info("regained a switch", extra={"switch": switch.name})
        elif time.monotonic() >= next_audit_s:
            with suppress(SwitchUnreachableError):
                await switch.audit()
                next_audit_s = time.monotonic() + audit_s

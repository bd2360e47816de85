"""The daemon's life: stand by, hold a term as the primary, reload, and stop."""

import asyncio
import gc
import logging
import signal
import time
from collections import Counter, defaultdict
from collections.abc import Sequence
from contextlib import AsyncExitStack, suppress
from pathlib import Path

from p4fabric.app import Fabric, first_of
from p4fabric.channels.elected_channel import ElectedChannel
from p4fabric.channels.election import Election
from p4fabric.decoding import RealTimeDecoder
from p4fabric.switch import Switch
from p4fabric.topology import Topology
from p4fabric_lab.errors import BadInputError
from p4fabric_lab.inputs.programs import describe
from p4fabric_lab.monitoring.logs import configure_logging
from p4fabric_lab.monitoring.monitor import Monitor
from p4fabric_lab.monitoring.status import Measure, Status
from p4fabric_lab.serve.check import check_config
from p4fabric_lab.serve.config import Config
from p4fabric_lab.serve.decoding_cluster import open_decoder
from p4fabric_lab.serve.drivers import new_controller
from p4fabric_lab.serve.garbage import Collector
from p4fabric_lab.serve.reporting import own_measures, switch_measures, switch_status
from p4fabric_lab.serve.term import hold_term

_LOG = logging.getLogger(__name__)
_FIRST_PAUSE_S, _LONGEST_PAUSE_S = 0.5, 30  # after an app has crashed
_CRASH_MEMORY_S = 300  # for which the status shows a crash, and another lengthens the pause


def serve(path: Path, overrides: Sequence[str]) -> None:
    async def run() -> None:
        daemon, loop = Daemon(config, overrides), asyncio.get_running_loop()
        for number in (signal.SIGINT, signal.SIGTERM):
            loop.add_signal_handler(number, daemon.stop)
        loop.add_signal_handler(signal.SIGHUP, daemon.reload_asked.set)
        await daemon.run()

    signal.signal(signal.SIGHUP, signal.SIG_IGN)
    config = check_config(path, overrides)
    configure_logging()
    gc.freeze()  # a full collection would walk all that was imported, and hold up a reroute
    asyncio.run(run())


class Daemon:
    def __init__(self, config: Config, overrides: Sequence[str]) -> None:
        self._config, self._overrides = config, overrides
        self._election, self._garbage = Election(), Collector()
        self._monitor = Monitor(config.monitor, self)
        self._fabric: Fabric | None = None  # during a term
        self._decoder: RealTimeDecoder | None = None
        self._config_error: str | None = None
        self._crash: tuple[float, str] | None = None  # when, and what
        self._events = Counter[str]()
        self._former_counts = defaultdict[str, Counter[str]](Counter)  # by switch
        self._is_stopping = False
        self._interrupted = asyncio.Event()  # by a new config, a change of role, or the end
        self._reloading = asyncio.Lock()
        self.reload_asked = asyncio.Event()

    @property
    def topology(self) -> Topology:
        return self._fabric.topology if self._fabric else self._config.fabric.topology

    @property
    def _recent_crash(self) -> str | None:
        if self._crash and time.monotonic() < self._crash[0] + _CRASH_MEMORY_S:
            return self._crash[1]
        return None

    def stop(self) -> None:
        self._is_stopping = True
        self._interrupted.set()

    async def run(self) -> None:
        async with self._monitor, asyncio.TaskGroup() as tasks:
            try:
                await self._connect(self._config)
                jobs = self._elect(), self._await_reloads(), self._garbage.run()
                helpers = [tasks.create_task(job) for job in jobs]
                await self._serve()
                for helper in helpers:
                    helper.cancel()
            finally:
                await self._election.close()
        _LOG.info("stopped; the switches keep forwarding")

    async def _connect(self, config: Config) -> None:
        for note in config.notes:
            _LOG.warning(note)
        await self._election.connect(config.endpoints.values(), config.settings.timeout / 1e9)

    async def _elect(self) -> None:
        while True:
            await self._election.win(lambda: self._config.settings.lease_ns / 1e9)
            _LOG.info("became the primary")
            self._interrupted.set()
            await self._election.lose()
            _LOG.warning("another controller has taken over")
            self._interrupted.set()

    async def _serve(self) -> None:
        connected, pause_s = self._config, _FIRST_PAUSE_S
        while not self._is_stopping:
            self._interrupted.clear()
            if connected is not self._config:
                connected = self._config
                await self._connect(connected)
                continue
            if not self._election.is_primary:
                await self._interrupted.wait()
                continue
            try:
                await self._hold_term(connected)
            except Exception as error:
                pause_s = (
                    min(2 * pause_s, _LONGEST_PAUSE_S) if self._recent_crash else _FIRST_PAUSE_S
                )
                self._crash = time.monotonic(), describe(error)
                self._events["app_crashes"] += 1
                _LOG.exception("an app crashed; all will be started again")
                await first_of(asyncio.sleep(pause_s), self._interrupted.wait())

    async def _hold_term(self, config: Config) -> None:
        channels = {name: self._election.channels[at] for name, at in config.endpoints.items()}
        for channel in channels.values():
            channel.forget_messages()
        self._events["terms"] += 1
        async with AsyncExitStack() as stack:
            controller = new_controller(config, channels, stack)
            decoding = open_decoder(config.settings.decoding)
            decoder = await stack.enter_async_context(decoding)
            self._decoder = controller.fabric.decoder = decoder
            self._fabric = controller.fabric
            try:
                await hold_term(controller, config, self._monitor, self._interrupted)
            finally:
                self._fabric = self._decoder = None
                self._garbage.collect_all_soon()
                self._events += decoder.counts
                for name, switch in controller.fabric.switches.items():
                    self._former_counts[name] += switch.counts

    async def _await_reloads(self) -> None:
        while await self.reload_asked.wait():
            self.reload_asked.clear()
            with suppress(BadInputError):
                await self.reload()

    async def reload(self) -> None:
        """The file is checked in another thread, while the old config goes on working."""
        async with self._reloading:
            try:
                config = await asyncio.to_thread(check_config, self._config.path, self._overrides)
            except Exception as error:
                self._config_error = str(error) or repr(error)
                self._events["refused_reloads"] += 1
                _LOG.error("kept the old config", extra={"error": self._config_error})
                raise BadInputError(self._config_error) from None
            self._config, self._config_error, self._crash = config, None, None
            self._monitor.reconfigure(config.monitor)
            self._interrupted.set()
            _LOG.info("reloaded the config")

    def status(self) -> Status:
        is_primary = self._election.is_primary
        down = self._fabric.links.down if self._fabric else ()
        return Status(
            role="primary" if is_primary else "standby",
            switches=[
                switch_status(name, endpoint.address, *self._parts_of(name), is_primary)
                for name, endpoint in self._config.endpoints.items()
            ],
            down_links=sorted((port.node, port.peer) for port in down if port.node < port.peer),
            config_error=self._config_error,
            crash=self._recent_crash,
        )

    def measures(self) -> list[Measure]:
        counts = {name: self._former_counts[name].copy() for name in self._config.endpoints}
        for name, total in counts.items():
            channel, switch = self._parts_of(name)
            total.update(channel.counts if channel else ())
            total.update(switch.counts if switch else ())
        return [*switch_measures(counts), *own_measures(self._events, self._decoder)]

    def _parts_of(self, name: str) -> tuple[ElectedChannel | None, Switch | None]:
        """A reload may have added a switch that has neither yet."""
        channel = self._election.channels.get(self._config.endpoints[name])
        return channel, self._fabric.switches.get(name) if self._fabric else None

"""From a switch's settings and its channel, all that the controller knows of it."""

from collections.abc import Mapping, Sequence
from contextlib import AsyncExitStack
from dataclasses import dataclass

from p4fabric.connection import Capabilities, Channel, Connection
from p4fabric.controller import Controller
from p4fabric.drivers.packet_out import PacketOutDriver
from p4fabric.tofino.driver import connect_tofino
from p4fabric_lab.commands.switch.shaping import default_buffer_bytes
from p4fabric_lab.serve.config import Config
from p4fabric_lab.ticker import client

_TICK_NS = 1000
_TIMESTAMP_ERROR_NS = 10_000_000  # a software switch may wait that long for a core
_BMV2_QUEUE_BYTES = 64 * 1500
# One thread serves every switch, so an answer takes longer the more there are.
_LEAST_LATENCY_NS, _LATENCY_PER_SWITCH_NS = 10_000_000, 1_000_000


@dataclass(frozen=True)
class _TickerDriver:
    capabilities: Capabilities
    socket: str

    async def generate(self, packets: Sequence[bytes], period_ns: int, stream: str = "") -> None:
        await client.generate(self.socket, packets, period_ns, stream)


def new_controller(
    config: Config, channels: Mapping[str, Channel], stack: AsyncExitStack
) -> Controller:
    """For one term as the primary. `stack` is closed at its end."""
    connections = {name: _connect(config, name, each, stack) for name, each in channels.items()}
    return Controller(config.fabric.topology, connections, config.new_apps(), config.pipeline)


def _connect(config: Config, name: str, channel: Channel, stack: AsyncExitStack) -> Connection:
    switch, fabric, given = config.switches[name], config.fabric, config.settings
    is_engine = switch.kind == "engine"
    rates_bps = [port.rate_bps for port in fabric.topology.ports[name].values()]
    usual_buffer_bytes = default_buffer_bytes(rates_bps) if is_engine else _BMV2_QUEUE_BYTES
    usual_latency_ns = max(_LEAST_LATENCY_NS, _LATENCY_PER_SWITCH_NS * len(config.switches))
    latency_ns = fabric.control_latency_ns if given.control_latency else usual_latency_ns
    if tofino := config.tofinos.get(name):
        endpoint, timeout_s = config.endpoints[name], given.timeout / 1e9
        return connect_tofino(tofino, channel, endpoint, latency_ns, timeout_s, stack)
    capabilities = Capabilities(
        clock_tick_ns=_TICK_NS,
        queue_unit="packets",
        buffer_bytes=fabric.buffer_bytes if given.buffer else usual_buffer_bytes,
        reads_registers=is_engine,
        control_latency_ns=latency_ns,
        orders_batches=True,
        timestamp_error_ns=_TIMESTAMP_ERROR_NS,
    )
    queues = None
    if switch.interfaces:
        from p4fabric.drivers.htb import (
            Htb,  # whose netlink library takes a fifth of the time to start
        )

        ports = fabric.topology.ports[name]
        queues = Htb(switch.interfaces, {number: port.rate_bps for number, port in ports.items()})
        stack.callback(queues.close)
    if switch.ticker:
        ticker = _TickerDriver(capabilities, switch.ticker)
        return Connection(channel, ticker, queues=queues, shaping=queues)
    driver = PacketOutDriver(capabilities, channel if switch.ticks == "controller" else None)
    stack.push_async_callback(driver.close)
    return Connection(channel, driver, queues=queues, shaping=queues)

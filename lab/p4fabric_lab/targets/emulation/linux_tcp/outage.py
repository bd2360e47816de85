"""Many of Linux's own TCP connections under a scenario's faults, and how long each was held up."""

import asyncio
import random
import socket
import struct
import time
from collections.abc import Mapping
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from typing import Any

from p4fabric_lab.errors import RunError
from p4fabric_lab.experiment import Experiment
from p4fabric_lab.targets import EmulatorHealth
from p4fabric_lab.targets.emulation.background import Background
from p4fabric_lab.targets.emulation.fabrics.testbed import Testbed
from p4fabric_lab.targets.emulation.linux_tcp.trial import PATIENCE_S, run_trial

_PORT, _FIRST_SOURCE_PORT = 5297, 40_000
_MESSAGE = bytes(1000)
_TOTAL_RETRANS = struct.Struct("100xI")  # of Linux's struct tcp_info

_Ends = tuple[socket.socket, socket.socket]


@dataclass(frozen=True)
class Streams:
    """Each connection writes 1,000 B at random times, `period_s` apart on average."""

    sender: str
    receiver: str
    connections: int
    period_s: float


@dataclass(frozen=True)
class Outage:
    """The first two have an element for each connection."""

    longest_silences_s: list[float]  # at the receiver, up to the run's end
    retransmissions: list[int]
    findings: list[dict[str, Any]]
    health: EmulatorHealth


def measure_outage(target: str, scenario: Mapping[str, object], streams: Streams) -> Outage:
    """The scenario needs a duration. Its time 0 is when the connections have opened."""
    return run_trial(target, scenario, partial(_measure, streams))


def _measure(streams: Streams, background: Background) -> Outage:
    fabric = background.fabric
    with ExitStack() as sockets:
        try:
            pairs = _connect(fabric.testbed, streams, sockets)
        except OSError as error:
            raise RunError(f"TCP from {streams.sender} to {streams.receiver}: {error}") from None
        background.start()
        silences_s = asyncio.run(_converse(pairs, streams.period_s, fabric.experiment))
        retransmissions = [_retransmissions(sender) for sender, _ in pairs]
        health = background.health()
        background.finish()
    return Outage(silences_s, retransmissions, background.tables()["findings"].to_pylist(), health)


def _connect(testbed: Testbed, streams: Streams, sockets: ExitStack) -> list[_Ends]:
    """Source ports are fixed, so that each run puts the same connections on each path."""
    address = testbed.net[streams.receiver].IP(), _PORT
    with testbed.inside(streams.receiver):
        listener = sockets.enter_context(socket.create_server(address))
    listener.settimeout(PATIENCE_S)
    pairs = []
    for port in range(_FIRST_SOURCE_PORT, _FIRST_SOURCE_PORT + streams.connections):
        with testbed.inside(streams.sender):
            sender = sockets.enter_context(
                socket.create_connection(address, PATIENCE_S, source_address=("", port))
            )
        sender.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        sender.setsockopt(socket.IPPROTO_TCP, socket.TCP_CONGESTION, b"cubic")
        receiver = sockets.enter_context(listener.accept()[0])
        sender.setblocking(False)
        receiver.setblocking(False)
        pairs.append((sender, receiver))
    return pairs


async def _converse(pairs: list[_Ends], period_s: float, experiment: Experiment) -> list[float]:
    loop, draws = asyncio.get_running_loop(), random.Random(experiment.seed)
    arrivals_s = [[time.monotonic()] for _ in pairs]

    async def send(sender: socket.socket) -> None:
        while True:
            await asyncio.sleep(draws.uniform(0, 2 * period_s))
            await loop.sock_sendall(sender, _MESSAGE)

    async def receive(receiver: socket.socket, times_s: list[float]) -> None:
        while await loop.sock_recv(receiver, 2**16):
            times_s.append(time.monotonic())

    assert experiment.duration_ns
    with suppress(TimeoutError):
        async with asyncio.timeout(experiment.duration_ns / 1e9), asyncio.TaskGroup() as tasks:
            for (sender, receiver), times_s in zip(pairs, arrivals_s, strict=True):
                tasks.create_task(send(sender))
                tasks.create_task(receive(receiver, times_s))
    end_s = time.monotonic()
    return [max(b - a for a, b in pairwise([*times_s, end_s])) for times_s in arrivals_s]


def _retransmissions(sender: socket.socket) -> int:
    info = sender.getsockopt(socket.IPPROTO_TCP, socket.TCP_INFO, _TOTAL_RETRANS.size)
    return int(_TOTAL_RETRANS.unpack(info)[0])

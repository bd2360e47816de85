"""`p4fabric ticker`."""

import asyncio
import os
import signal
import socket
from collections.abc import Sequence
from contextlib import AsyncExitStack, closing, suppress

from pydantic import ValidationError

from p4fabric_lab.errors import BadInputError
from p4fabric_lab.ticker import ACCEPTED, Stream, socket_address

_MAX_REQUEST_BYTES = 2**20
_MAX_STREAMS = 16


class Ticker:
    """The streams of one interface."""

    def __init__(self, sender: socket.socket, interface: str) -> None:
        self._sender, self._interface = sender, interface
        self._streams: dict[str, tuple[Stream, asyncio.Task[None]]] = {}

    async def answer(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with closing(writer), suppress(ConnectionError, EOFError, asyncio.LimitOverrunError):
            writer.write(self._obey(await reader.readuntil()) + b"\n")

    def _obey(self, request: bytes) -> bytes:
        try:
            stream = Stream.model_validate_json(request)
        except ValidationError as error:
            first = error.errors()[0]
            return ascii(f"{'.'.join(map(str, first['loc']))}: {first['msg']}")[1:-1].encode()
        if running := self._streams.get(stream.name):
            # A controller that restarts asks again, and must not disturb the beat.
            if running[0] == stream:
                return ACCEPTED
            running[1].cancel()
        elif len(self._streams) == _MAX_STREAMS:
            return f"an interface is limited to {_MAX_STREAMS} streams".encode()
        self._streams[stream.name] = stream, asyncio.create_task(self._tick(stream))
        return ACCEPTED

    async def _tick(self, stream: Stream) -> None:
        """Missed ticks are not made up: a switch would count their answers as lost."""
        clock, period_s = asyncio.get_running_loop().time, stream.period_ns / 1e9
        due_s = clock()
        while True:
            # The interface may be down or gone while its switch restarts.
            with suppress(OSError):
                for packet in stream.packets:
                    self._sender.sendto(packet, (self._interface, 0))
            due_s = max(due_s + period_s, clock() + period_s / 2)
            await asyncio.sleep(due_s - clock())


def run_tickers(bindings: Sequence[str]) -> None:
    """Each is INTERFACE=SOCKET. This runs until SIGINT or SIGTERM."""
    interfaces: dict[str, str] = {}
    for binding in bindings:
        interface, _, address = binding.partition("=")
        if not address:
            raise BadInputError(f"{binding}: expected INTERFACE=SOCKET")
        if interface not in {name for _, name in socket.if_nameindex()}:
            raise BadInputError(f"{binding}: there is no interface {interface!r}")
        if address in interfaces or _is_served(address):
            raise BadInputError(f"{binding}: that socket is in use")
        interfaces[address] = interface
    try:
        sender = socket.socket(socket.AF_PACKET, socket.SOCK_RAW | socket.SOCK_NONBLOCK)
    except PermissionError:
        raise BadInputError("sending on an interface needs root, or CAP_NET_RAW") from None
    os.umask(0o117)  # whoever can connect can send frames into the switch
    with sender:
        asyncio.run(_serve(sender, interfaces))


def _is_served(address: str) -> bool:
    """asyncio would take the path from under another ticker."""
    with socket.socket(socket.AF_UNIX) as probe, suppress(OSError):
        probe.connect(socket_address(address))
        return True
    return False


async def _serve(sender: socket.socket, interfaces: dict[str, str]) -> None:
    stop = asyncio.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(number, stop.set)
    async with AsyncExitStack() as servers:
        for address, interface in interfaces.items():
            answer, path = Ticker(sender, interface).answer, socket_address(address)
            try:
                server = await asyncio.start_unix_server(answer, path, limit=_MAX_REQUEST_BYTES)
            except OSError as error:
                raise BadInputError(f"{address}: {error.strerror or error}") from None
            servers.callback(server.close)
        print("ready", flush=True)
        await stop.wait()

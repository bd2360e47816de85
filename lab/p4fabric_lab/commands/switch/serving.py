"""One engine switch, between Linux interfaces and a gRPC port, until a signal ends it."""

import asyncio
import os
import signal
import ssl
from contextlib import AsyncExitStack, suppress
from pathlib import Path

import grpc

from p4fabric.units import format_rate
from p4fabric_engine.live.interface import Interface
from p4fabric_engine.live.network import Line, RealTimeNetwork
from p4fabric_engine.p4runtime.grpc_server import GrpcServer
from p4fabric_engine.p4runtime.service import P4RuntimeService
from p4fabric_engine.program.model import ProgramError
from p4fabric_engine.program.records import DROP_PORT
from p4fabric_engine.switch.switch import Switch, SwitchSettings
from p4fabric_lab.commands.switch.options import Options
from p4fabric_lab.commands.switch.shaping import default_buffer_bytes, shaped_rates_bps
from p4fabric_lab.console import print_line
from p4fabric_lab.errors import BadInputError

_WATCH_PERIOD_S = 1.0
# By their names in `InterfaceCounts`.
_FRAME_TROUBLES = {
    "overflowed": "lost, as the switch did not keep up",
    "oversized": "lost, being past the MTU; on the sender, run: ethtool -K IFACE tso off gso off",
    "refused": "not sent, being past the MTU, or as the link is down",
    "unchecksummed": "without a TCP or UDP checksum; on the sender, run: ethtool -K IFACE tx off",
}


def serve(options: Options) -> None:
    rates_bps = shaped_rates_bps(options.interfaces) if options.interfaces else {}
    asyncio.run(_serve(options, rates_bps | options.rates_bps))


async def _serve(options: Options, rates_bps: dict[int, int]) -> None:
    credentials = _credentials(options)
    switch = _new_switch(options, options.buffer_bytes or default_buffer_bytes(rates_bps.values()))
    network = RealTimeNetwork([switch])
    for port, name in options.interfaces.items():
        outward = Line(rates_bps[port]) if port in rates_bps else Line()
        network.join(switch.ports[port].link, _open(network, port, name), outward, Line())
    service = P4RuntimeService(
        network, switch, options.device_id, has_packet_io=options.cpu_port is not None
    )
    server = GrpcServer([service], options.host, options.grpc_port, credentials)
    async with AsyncExitStack() as stack:
        try:
            await stack.enter_async_context(server)
        except OSError as error:
            raise BadInputError(f"cannot listen at {server.address}: {_cause(error)}") from None
        # Only now, or a second start by mistake would empty the first one's files.
        if options.pcap_dir:
            _capture(network, options.pcap_dir)
        stopping = _on_signals()
        await stack.enter_async_context(network.running())
        if options.ignored:
            print_line(f"ignoring {', '.join(options.ignored)}", stderr=True)
        for port, rate_bps in rates_bps.items():
            print_line(f"port {port} sends at {format_rate(rate_bps)}", stderr=True)
        print_line(f"Server listening on {server.address}")
        await _watch(network, server, stopping)


def _new_switch(options: Options, buffer_bytes: int) -> Switch:
    # The engine always has a CPU port. Any spare number will do for one that leads nowhere.
    spare_ports = set(range(DROP_PORT)) - options.interfaces.keys()
    settings = SwitchSettings(
        cpu_port=options.cpu_port or max(spare_ports),
        buffer_bytes=buffer_bytes,
        queue_count=options.queue_count,
    )
    switch = Switch(f"device {options.device_id}", options.interfaces, settings)
    if options.program:
        try:
            switch.load(_read(options.program))
        except ProgramError as error:
            raise BadInputError(f"{options.program}: {error}") from None
    return switch


def _open(network: RealTimeNetwork, port: int, name: str) -> Interface:
    try:
        return network.open(name)
    except PermissionError:
        raise BadInputError(f"-i {port}@{name}: interfaces need root, or CAP_NET_RAW") from None
    except OSError as error:
        raise BadInputError(f"-i {port}@{name}: {_cause(error)}") from None


def _capture(network: RealTimeNetwork, folder: Path) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for interface in network.interfaces:
            for direction, port in (("in", interface.port), ("out", interface.port.peer)):
                path = folder / f"{interface.name}_{direction}.pcap"
                network.capture(port, path, network.wall_offset_ns)
    except OSError as error:
        raise BadInputError(f"--pcap: cannot write {error.filename}: {_cause(error)}") from None


def _credentials(options: Options) -> grpc.ServerCredentials | None:
    if not (options.certificate and options.key):
        return None
    pair = _read(options.key), _read(options.certificate)
    authority = _read(options.client_authority) if options.client_authority else None
    try:  # gRPC would only say that it cannot listen
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(options.certificate, options.key, password="")
        if options.client_authority:
            context.load_verify_locations(options.client_authority)
    except ssl.SSLError as error:
        files = filter(None, (options.certificate, options.key, options.client_authority))
        cause = f"these are not PEM files that go together ({error.reason or 'unreadable'})"
        raise BadInputError(f"{', '.join(map(str, files))}: {cause}") from None
    return grpc.ssl_server_credentials([pair], authority, require_client_auth=bool(authority))


def _read(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise BadInputError(f"cannot read {path}: {_cause(error)}") from None


def _cause(error: OSError) -> str:
    is_system_error = error.errno is not None and error.errno > 0
    return os.strerror(error.errno or 0) if is_system_error else error.strerror or str(error)


def _on_signals() -> asyncio.Event:
    stopping = asyncio.Event()
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) != signal.SIG_IGN:  # as under nohup
            asyncio.get_running_loop().add_signal_handler(number, stopping.set)
    return stopping


async def _watch(network: RealTimeNetwork, server: GrpcServer, stopping: asyncio.Event) -> None:
    """Tell of each loss that is not the program's doing: when it begins, and in all at the end."""
    told: dict[str, int] = {}
    while not stopping.is_set():
        with suppress(TimeoutError):
            await asyncio.wait_for(stopping.wait(), _WATCH_PERIOD_S)
        for trouble, count in _troubles(network, server).items():
            if count > told.get(trouble, 0) and (trouble not in told or stopping.is_set()):
                told[trouble] = count
                print_line(f"warning: {count} {trouble}", "yellow", stderr=True)


def _troubles(network: RealTimeNetwork, server: GrpcServer) -> dict[str, int]:
    troubles = {
        "stream messages lost, as a client did not keep up": server.dropped_messages,
        "bytes for the CPU lost, as they came too fast": network.discarded_output_bytes,
    }
    for interface in network.interfaces:
        counts = interface.counts()
        for name, text in _FRAME_TROUBLES.items():
            troubles[f"frames on {interface.name} {text}"] = getattr(counts, name)
    return troubles

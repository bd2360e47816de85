"""simple_switch_grpc's command line. Any option may stand on either side of `--`."""

import argparse
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import NoReturn, TypeVar

from p4fabric_lab import limits
from p4fabric_lab.errors import BadInputError

T = TypeVar("T")

_DROP_PORT = 511
_MAX_QUEUES = 32
# For Thrift, nanomsg, logs and fixed limits, which the engine has none of. Scripts pass them by
# habit, and packets fare the same without.
_IGNORED_FLAGS = ("--log-console", "--log-flush")
_IGNORED_OPTIONS = (
    *("--thrift-port", "--nanolog", "--notifications-addr", "--dump-packet-data"),
    *("--log-file", "--log-file-max-size", "--log-file-max-files", "--log-level", "-L"),
    *("--max-port-count", "--max-mc-groups", "--max-l1-entries", "--max-l2-entries"),
)
_REFUSED = {
    "--use-files": "replay the files into a veth",
    "--packet-in": "attach veths with -i",
    "--dp-grpc-server-addr": "attach veths with -i",
    "--restore-state": "write the state through P4Runtime",
    "--load-modules": "the engine has only v1model's own externs",
    "--disable-swap": "a client can always replace the program",
    "--debugger": "there is no debugger",
}


@dataclass(frozen=True)
class Options:
    program: Path | None
    interfaces: dict[int, str]
    rates_bps: dict[int, int]
    buffer_bytes: int | None
    device_id: int
    pcap_dir: Path | None
    host: str
    grpc_port: int
    cpu_port: int | None
    queue_count: int
    certificate: Path | None
    key: Path | None
    client_authority: Path | None
    ignored: list[str]


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise BadInputError(f"{message} (see --help)")


def _between(least: int, most: int) -> Callable[[str], int]:
    def parse(text: str) -> int:
        if not re.fullmatch("[0-9]{1,20}", text) or not least <= int(text) <= most:
            raise argparse.ArgumentTypeError(f"{text!r} is not a number from {least} to {most}")
        return int(text)

    return parse


def _of_port(parse_value: Callable[[str], T], example: str) -> Callable[[str], tuple[int, T]]:
    def parse(text: str) -> tuple[int, T]:
        port, _, value = text.partition("@")
        if not value:
            raise argparse.ArgumentTypeError(f"write it like {example}, not {text!r}")
        return _between(0, _DROP_PORT - 1)(port), parse_value(value)

    return parse


def _rate(text: str) -> int:
    from p4fabric.units import format_rate, parse_rate_bps

    return _quantity(text, parse_rate_bps, format_rate, limits.MIN_RATE_BPS, limits.MAX_RATE_BPS)


def _size(text: str) -> int:
    from p4fabric.units import format_size, parse_size_bytes

    return _quantity(text, parse_size_bytes, format_size, 2**14, 2**32)


def _quantity(
    text: str, parse: Callable[[str], int], show: Callable[[int], str], least: int, most: int
) -> int:
    try:
        value = parse(text)
    except ValueError as error:
        raise argparse.ArgumentTypeError(error) from None
    if not least <= value <= most:
        raise argparse.ArgumentTypeError(f"{text!r} is not from {show(least)} to {show(most)}")
    return value


def _address(text: str) -> tuple[str, int]:
    host, _, port = text.rpartition(":")
    if not host:
        raise argparse.ArgumentTypeError(f"write it like 127.0.0.1:9559, not {text!r}")
    return host.strip("[]"), _between(0, 65535)(port)


def _parser() -> _Parser:
    parser = _Parser(
        prog="p4fabric switch",
        usage="%(prog)s [OPTION]... (JSON | --no-p4) [-- OPTION...]",
        description="A P4Runtime switch for any v1model program, with the command line of BMv2's "
        "simple_switch_grpc. It needs root only for interfaces.",
        epilog="BMv2's options for Thrift, nanomsg, logging and limits are accepted, and ignored.",
        allow_abbrev=False,
    )
    add = parser.add_argument
    add("json", nargs="?", type=Path, metavar="JSON", help="p4c's output, to run from the start")
    add("-v", "--version", action="version", version=f"p4fabric {version('p4fabric')}")
    add("--no-p4", action="store_true", help="start without a program")
    add(
        *("-i", "--interface"),
        action="append",
        default=[],
        type=_of_port(str, "1@eth0"),
        metavar="PORT@IFACE",
        help="make a Linux interface a port; may be repeated",
    )
    add("--device-id", type=_between(0, 2**64 - 1), default=0, metavar="ID", help="default: 0")
    add(
        "--pcap",
        nargs="?",
        const=Path(),
        type=Path,
        metavar="DIR",
        help="write IFACE_in.pcap and IFACE_out.pcap there, or here",
    )
    add(
        "--grpc-server-addr",
        type=_address,
        default="127.0.0.1:9559",
        metavar="HOST:PORT",
        help="default: %(default)s; port 0 takes any that is free",
    )
    add("--cpu-port", type=_between(1, _DROP_PORT - 1), metavar="PORT", help="for packet I/O")
    add("--priority-queues", type=_between(1, _MAX_QUEUES), default=1, metavar="N", help="a port")
    add("--drop-port", choices=[str(_DROP_PORT)], help="it cannot be moved")
    add("--grpc-server-ssl", action="store_true", help="use TLS, with the next two")
    add("--grpc-server-cert", type=Path, metavar="PEM")
    add("--grpc-server-key", type=Path, metavar="PEM")
    add("--grpc-server-with-client-auth", action="store_true", help="check clients, by the next")
    add("--grpc-server-cacert", type=Path, metavar="PEM")
    add = parser.add_argument_group("options that BMv2 lacks").add_argument
    add(
        "--port-rate",
        action="append",
        default=[],
        type=_of_port(_rate, "1@10Mbps"),
        metavar="PORT@RATE",
        help="send no faster, so that a queue builds where P4 sees it; by default, as tc allows",
    )
    add("--buffer", type=_size, metavar="SIZE", help="for all queues; by default, from the rates")
    for name in _IGNORED_FLAGS:
        parser.add_argument(name, dest=name, action="store_true", help=argparse.SUPPRESS)
    for name in _IGNORED_OPTIONS:
        parser.add_argument(name, dest=name, help=argparse.SUPPRESS)
    return parser


def parse_options(arguments: Sequence[str]) -> Options:
    for name in (argument.partition("=")[0] for argument in arguments):
        if name in _REFUSED:
            raise BadInputError(f"{name} is not supported: {_REFUSED[name]}")
    given = _parser().parse_args([argument for argument in arguments if argument != "--"])
    if not given.json and not given.no_p4:
        raise BadInputError("name a program's JSON, or pass --no-p4 (see --help)")
    _check_ports(given)
    _check_tls(given)
    return Options(
        program=None if given.no_p4 else given.json,  # as in BMv2
        interfaces=dict(given.interface),
        rates_bps=dict(given.port_rate),
        buffer_bytes=given.buffer,
        device_id=given.device_id,
        pcap_dir=given.pcap,
        host=given.grpc_server_addr[0],
        grpc_port=given.grpc_server_addr[1],
        cpu_port=given.cpu_port,
        queue_count=given.priority_queues,
        certificate=given.grpc_server_cert,
        key=given.grpc_server_key,
        client_authority=given.grpc_server_cacert if given.grpc_server_with_client_auth else None,
        ignored=[name for name in (*_IGNORED_FLAGS, *_IGNORED_OPTIONS) if vars(given)[name]],
    )


def _check_ports(given: argparse.Namespace) -> None:
    ports = {given.cpu_port: "the CPU's"}
    for port, name in given.interface:
        if port in ports:
            raise BadInputError(f"-i {port}@{name}: port {port} is already {ports[port]}")
        if name in ports.values():
            raise BadInputError(f"-i {port}@{name}: {name} is already another port")
        ports[port] = name
    for port, _ in given.port_rate:
        if port not in dict(given.interface):
            raise BadInputError(f"--port-rate: port {port} has no interface")


def _check_tls(given: argparse.Namespace) -> None:
    """Half a set of options must not leave a switch more open than its user thinks."""
    needed = [given.grpc_server_ssl, given.grpc_server_cert, given.grpc_server_key]
    if any([*needed, given.grpc_server_with_client_auth, given.grpc_server_cacert]):
        if not all(needed):
            raise BadInputError(
                "TLS needs all of --grpc-server-ssl, --grpc-server-cert and --grpc-server-key"
            )
        if given.grpc_server_with_client_auth and not given.grpc_server_cacert:
            raise BadInputError("--grpc-server-with-client-auth needs --grpc-server-cacert")

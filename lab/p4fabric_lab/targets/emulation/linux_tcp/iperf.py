"""Bulk transfers between two of Mininet's hosts."""

import json
import subprocess
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

from p4fabric_lab.errors import RunError

_PORT = 5299  # not iperf3's usual one, where a user may have a server
_CONNECT_TIMEOUT_MS, _GRACE_S = "5000", 30


@dataclass(frozen=True)
class Transfer:
    received_bps: float
    retransmissions: int


def measure_tcp(client: Any, server: Any, seconds: int) -> Transfer:
    return _measure(client, server, seconds, _PORT, ())


def measure_together(
    net: Any, clients: Mapping[str, Sequence[str]], server: str, seconds: int
) -> list[Transfer]:
    """Hosts go by name, and each client comes with its options for iperf3."""
    with ThreadPoolExecutor(len(clients)) as threads:
        transfers = [
            threads.submit(_measure, net[client], net[server], seconds, port, options)
            for port, (client, options) in enumerate(clients.items(), _PORT)
        ]
        return [transfer.result() for transfer in transfers]


def _measure(client: Any, server: Any, seconds: int, port: int, options: Sequence[str]) -> Transfer:
    listen = ["iperf3", "--server", "--one-off", "--forceflush", "--port", str(port)]
    send = ["iperf3", "--client", server.IP(), "--json", "--port", str(port), *options]
    send += ["--time", str(seconds), "--connect-timeout", _CONNECT_TIMEOUT_MS]
    with server.popen(listen, stderr=subprocess.STDOUT) as listener:
        try:
            if not listener.stdout.readline().startswith(b"---"):  # its banner
                raise RunError(f"iperf3 does not start on {server}; apt install iperf3")
            with client.popen(send) as sender:
                try:
                    report = json.loads(sender.communicate(timeout=seconds + _GRACE_S)[0])
                except subprocess.TimeoutExpired:
                    report = {"error": "it stalled"}
                finally:
                    sender.kill()
        finally:
            listener.kill()
    if "error" in report:
        raise RunError(f"iperf3 from {client} to {server}: {report['error']}")
    end = report["end"]
    return Transfer(end["sum_received"]["bits_per_second"], end["sum_sent"].get("retransmits", 0))

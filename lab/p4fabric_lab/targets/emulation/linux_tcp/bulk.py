"""Bulk transfers to one host: their shares, their round trips, and what arrives."""

import random
import re
import socket
import statistics
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from p4fabric_lab.errors import RunError
from p4fabric_lab.targets import EmulatorHealth
from p4fabric_lab.targets.emulation.background import Background
from p4fabric_lab.targets.emulation.fabrics.testbed import Testbed
from p4fabric_lab.targets.emulation.linux_tcp.iperf import measure_together
from p4fabric_lab.targets.emulation.linux_tcp.trial import PATIENCE_S, run_trial

_FILE_PORT = 5298
_PINGS_PER_S = 20


@dataclass(frozen=True)
class Trial:
    goodputs_bps: list[float]  # of each sender's iperf3
    retransmissions: int
    median_rtt_ms: float  # of the first sender's pings, over the second half of the load
    file_is_intact: bool
    checksum_errors: int  # IP's and TCP's, as all the hosts' kernels counted them
    out_of_order_packets: int  # as the receiver's counted them
    health: EmulatorHealth


def try_linux_tcp(
    target: str,
    scenario: Mapping[str, object],
    senders: Sequence[str],
    receiver: str,
    *,
    seconds: int,
    file_bytes: int,
) -> Trial:
    """Each sender runs CUBIC for `seconds`. Then the first sends a file of random bytes."""
    trial = partial(_load_and_copy, senders, receiver, seconds, file_bytes)
    return run_trial(target, {**scenario, "duration": f"{seconds}s"}, trial)


def compete(
    target: str,
    scenario: Mapping[str, object],
    senders: Mapping[str, Sequence[str]],
    receiver: str,
    *,
    seconds: int,
) -> tuple[list[float], EmulatorHealth]:
    """The goodput of each sender, in bits a second. Each comes with its options for iperf3."""
    trial = partial(_compete, senders, receiver, seconds)
    return run_trial(target, {**scenario, "duration": f"{seconds}s"}, trial)


def _compete(
    senders: Mapping[str, Sequence[str]], receiver: str, seconds: int, background: Background
) -> tuple[list[float], EmulatorHealth]:
    background.start()
    transfers = measure_together(background.fabric.testbed.net, senders, receiver, seconds)
    health = background.health()
    background.finish()
    return [transfer.received_bps for transfer in transfers], health


def _load_and_copy(
    senders: Sequence[str], receiver: str, seconds: int, file_bytes: int, background: Background
) -> Trial:
    testbed, net = background.fabric.testbed, background.fabric.testbed.net
    ping = ["ping", "-i", str(1 / _PINGS_PER_S), "-w", str(seconds), net[receiver].IP()]
    background.start()
    with net[senders[0]].popen(ping) as pinger:
        clients = dict.fromkeys(senders, ("--congestion", "cubic"))
        transfers = measure_together(net, clients, receiver, seconds)
        rtts_ms = [float(ms) for ms in re.findall(rb"time=([\d.]+)", pinger.communicate()[0])]
    if not rtts_ms:
        raise RunError(f"no ping of {receiver} from {senders[0]} was answered")
    sent = random.Random(background.fabric.experiment.seed).randbytes(file_bytes)
    received = _copy(testbed, senders[0], receiver, sent)
    health = background.health()
    background.finish()
    counters = {host: _kernel_counters(testbed, host) for host in (*senders, receiver)}
    return Trial(
        [transfer.received_bps for transfer in transfers],
        sum(transfer.retransmissions for transfer in transfers),
        statistics.median(rtts_ms[len(rtts_ms) // 2 :]),
        received == sent,
        sum(each["Ip:InHdrErrors"] + each["Tcp:InCsumErrors"] for each in counters.values()),
        counters[receiver]["TcpExt:TCPOFOQueue"],
        health,
    )


def _copy(testbed: Testbed, sender: str, receiver: str, content: bytes) -> bytes:
    address = testbed.net[receiver].IP(), _FILE_PORT

    def receive() -> bytes:
        with listener.accept()[0] as connection, connection.makefile("rb") as stream:
            connection.settimeout(PATIENCE_S)
            return stream.read()

    with testbed.inside(receiver):
        listener = socket.create_server(address)
    with testbed.inside(sender):
        client = socket.socket()
    with listener, client, ThreadPoolExecutor(1) as thread:
        listener.settimeout(PATIENCE_S)
        client.settimeout(PATIENCE_S)
        client.setsockopt(socket.IPPROTO_TCP, socket.TCP_CONGESTION, b"cubic")
        received, rest = thread.submit(receive), memoryview(content)
        try:
            client.connect(address)
            while rest:  # `sendall` would have one time-out for the whole file
                rest = rest[client.send(rest) :]
            client.shutdown(socket.SHUT_WR)
            return received.result()
        except OSError as error:
            raise RunError(f"a file from {sender} to {receiver}: {error}") from None


def _kernel_counters(testbed: Testbed, host: str) -> dict[str, int]:
    with testbed.inside(host):
        texts = [Path("/proc/thread-self/net", name).read_text() for name in ("snmp", "netstat")]
    rows = [line.split() for text in texts for line in text.splitlines()]
    return {
        names[0] + name: int(value)
        for names, values in zip(rows[::2], rows[1::2], strict=True)
        for name, value in zip(names[1:], values[1:], strict=True)
    }

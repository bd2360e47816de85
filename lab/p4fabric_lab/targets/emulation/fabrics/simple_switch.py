"""One simple_switch_grpc process, and what P4Runtime cannot tell it or ask of it."""

import ctypes
import os
import socket
import subprocess
import tempfile
import time
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import closing, suppress
from pathlib import Path

from thrift.protocol.TBinaryProtocol import TBinaryProtocol
from thrift.Thrift import TException, TMessageType, TType
from thrift.transport.TTransport import TFileObjectTransport

from p4fabric.topology import CPU_PORT
from p4fabric_engine.live.interface import take_overflows
from p4fabric_lab.errors import RunError
from p4fabric_lab.targets.emulation.requirements import BMV2

_FIRST_GRPC_PORT, _FIRST_THRIFT_PORT = 9559, 19090
_PRIORITY_QUEUES = 8
_CPU_QUEUE_PACKETS = 4096  # replies to the controller come in bursts, whatever the links' buffers
_START_TIMEOUT_S, _START_POLL_S = 60, 0.02
_LOG_TAIL_BYTES = 600
_SYS_PIDFD_GETFD = 438  # on every architecture
_SO_SNDBUFFORCE, _SEND_BUFFER_BYTES = 32, 2**29


class SimpleSwitch:
    """`interfaces` are by port number. Device ids start at 1."""

    def __init__(self, name: str, device_id: int, interfaces: Mapping[int, str]) -> None:
        self.name, self.device_id = name, device_id
        self.address = f"127.0.0.1:{_FIRST_GRPC_PORT + device_id - 1}"
        self._thrift_port = _FIRST_THRIFT_PORT + device_id - 1
        self._overflows: Counter[str] = Counter()
        self._log = tempfile.TemporaryFile()  # noqa: SIM115
        self._interfaces = interfaces
        self._start()

    def _start(self) -> None:
        device_id, interfaces = self.device_id, self._interfaces
        self._process = subprocess.Popen(
            [
                *(BMV2, "--no-p4", "--log-console", "--log-level", "error"),
                *("--device-id", str(device_id), "--thrift-port", str(self._thrift_port)),
                *(word for port, each in interfaces.items() for word in ("-i", f"{port}@{each}")),
                *("--", "--grpc-server-addr", self.address, "--cpu-port", str(CPU_PORT)),
                *("--priority-queues", str(_PRIORITY_QUEUES)),
            ],
            stdin=subprocess.DEVNULL,
            stdout=self._log,
            stderr=subprocess.STDOUT,
            start_new_session=True,  # Ctrl-C at the shell is not for it
        )

    def check_alive(self) -> None:
        if (status := self._process.poll()) is not None:
            self._log.seek(max(0, self._log.seek(0, os.SEEK_END) - _LOG_TAIL_BYTES))
            said = " ".join(self._log.read().decode(errors="replace").split())
            raise RunError(f"{BMV2} for {self.name} ended with status {status}: {said}")

    def stop(self) -> None:
        self._process.kill()

    def restart(self) -> None:
        """Its queues must then be limited again."""
        self.overflows()
        self.stop()
        self._process.wait()
        self._start()

    def limit_queues(self, packets_per_s: Mapping[int, int], depth_packets: int) -> None:
        """The rates are by port. This waits until the switch has started."""
        deadline_s = time.monotonic() + _START_TIMEOUT_S
        while time.monotonic() < deadline_s:
            self.check_alive()
            # It listens a moment before it has the service, and refuses calls meanwhile.
            with suppress(ConnectionError, EOFError, TException):
                return self._set_queues(packets_per_s, depth_packets)
            time.sleep(_START_POLL_S)
        raise RunError(f"{BMV2} for {self.name} serves no Thrift; build it --with-thrift")

    def _set_queues(self, packets_per_s: Mapping[int, int], depth_packets: int) -> None:
        with (
            socket.create_connection(("127.0.0.1", self._thrift_port)) as connection,
            connection.makefile("rwb") as stream,
        ):
            protocol = TBinaryProtocol(TFileObjectTransport(stream))
            _call(protocol, "set_all_egress_queue_depths", (TType.I32, depth_packets))
            cpu_queue = (TType.I32, CPU_PORT), (TType.I32, _CPU_QUEUE_PACKETS)
            _call(protocol, "set_egress_queue_depth", *cpu_queue)
            for port, rate in packets_per_s.items():
                _call(protocol, "set_egress_queue_rate", (TType.I32, port), (TType.I64, rate))

    def overflows(self) -> Counter[str]:
        """By interface, the frames that it was too slow to read.

        It never asks the kernel for that count, so we do, on copies of its sockets.
        """
        for each in self._packet_sockets():
            self._overflows[each.getsockname()[0]] += take_overflows(each)
        return self._overflows

    def allow_backlog(self) -> None:
        """What waits in a qdisc counts against the socket that sent it. A full one would stop
        BMv2's only sending thread, and with it every port and priority.
        """
        for each in self._packet_sockets():
            each.setsockopt(socket.SOL_SOCKET, _SO_SNDBUFFORCE, _SEND_BUFFER_BYTES)

    def _packet_sockets(self) -> Iterator[socket.socket]:
        self.check_alive()
        libc, process = ctypes.CDLL(None, use_errno=True), os.pidfd_open(self._process.pid)
        listed = Path("/proc/net/packet").read_text().splitlines()[1:]
        packet_sockets = {f"socket:[{line.split()[-1]}]" for line in listed}
        try:
            for entry in Path(f"/proc/{self._process.pid}/fd").iterdir():
                if Path(os.path.realpath(entry)).name not in packet_sockets:
                    continue
                if (copy := libc.syscall(_SYS_PIDFD_GETFD, process, int(entry.name), 0)) < 0:
                    cause = os.strerror(ctypes.get_errno())
                    raise RunError(f"cannot reach the sockets of {self.name}: {cause}")
                with closing(socket.socket(fileno=copy)) as each:
                    yield each
        finally:
            os.close(process)


def _call(protocol: TBinaryProtocol, method: str, *arguments: tuple[int, int]) -> None:
    """A method of BMv2's simple_switch.thrift that takes integers, each given with its type."""
    protocol.writeMessageBegin(f"simple_switch:{method}", TMessageType.CALL, 0)
    for field_id, (kind, value) in enumerate(arguments, 1):
        protocol.writeFieldBegin("", kind, field_id)
        (protocol.writeI32 if kind == TType.I32 else protocol.writeI64)(value)
    protocol.writeFieldStop()
    protocol.trans.flush()
    _, reply, _ = protocol.readMessageBegin()
    protocol.skip(TType.STRUCT)
    if reply != TMessageType.REPLY:
        raise TException(f"{BMV2} refused {method}")

"""A PTF test of the fabric's own program, set up by the controller's own apps."""

import asyncio
import itertools
import threading
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from ipaddress import IPv4Address
from typing import Any, SupportsBytes

from finsy.proto import p4r
from ptf.testutils import send_packet
from scapy.layers.l2 import ARP, Ether

import p4fabric.layers  # noqa: F401 (so that frames are dissected)
from p4fabric.apps.drops import DROP_COUNTER, DropReason
from p4fabric.connection import Capabilities, Connection, QueueAbilities, QueueLayout
from p4fabric.controller import Controller
from p4fabric.features import Features, fabric_apps
from p4fabric.layers.command import Command
from p4fabric.p4runtime import Client
from p4fabric.pipeline import fabric_pipeline
from p4fabric.topology import Host, Port, Topology
from p4fabric_lab.testing.p4runtime import PATIENCE_S, P4RuntimeTest
from p4fabric_lab.testing.packets import H1_IP, H2_IP, H3_IP, ROUTER_MAC

SWITCH = "leaf1"
# The ports of the switch under test, by what is behind them.
H1, H2, SPINE1, SPINE2 = PORTS = (1, 2, 3, 4)
TOPOLOGY = Topology(
    hosts=(
        Host("h1", IPv4Address(H1_IP), 0x02_00_00_00_00_01),
        Host("h2", IPv4Address(H2_IP), 0x02_00_00_00_00_02),
        Host("h3", IPv4Address(H3_IP), 0x02_00_00_00_00_03),
    ),
    switches=(SWITCH, "leaf2", "spine1", "spine2"),
    links=(
        Port("h1", 0, SWITCH, H1, 10**7, 1000),
        Port("h2", 0, SWITCH, H2, 10**7, 1000),
        Port(SWITCH, SPINE1, "spine1", 1, 10**8, 1000),
        Port(SWITCH, SPINE2, "spine2", 1, 10**8, 1000),
        Port("h3", 0, "leaf2", 1, 10**7, 1000),
        Port("leaf2", 2, "spine1", 2, 10**8, 1000),
        Port("leaf2", 3, "spine2", 2, 10**8, 1000),
    ),
)

# BMv2's, which the stand-in shares.
_CAPABILITIES = Capabilities(
    clock_tick_ns=1000,
    queue_unit="packets",
    buffer_bytes=100_000,
    reads_registers=False,
    control_latency_ns=4_000_000,
    timestamp_error_ns=10_000_000,
)
_MARKER_MAC = "02:00:00:00:ff:ff"
_MARKER = bytes(
    Ether(src=_MARKER_MAC, dst=ROUTER_MAC) / ARP(hwsrc=_MARKER_MAC, psrc="1.0.0.1", pdst="1.0.0.2")
)
_LONGEST_REPLY_BYTES = 256
_tokens = itertools.count(2**31)  # far from the controller's


@dataclass
class _ManualGenerator:
    """A `Driver` whose packets wait for the test, so that none comes unasked."""

    capabilities: Capabilities = _CAPABILITIES
    streams: dict[str, Sequence[bytes]] = field(default_factory=dict)
    has_packets: threading.Event = field(default_factory=threading.Event)

    async def generate(self, packets: Sequence[bytes], period_ns: int, stream: str = "") -> None:
        self.streams[stream] = packets
        self.has_packets.set()


@dataclass
class _NotedQueues:
    """Queues and shapers that change nothing. `leaders` has the port and group of each rotation."""

    abilities = QueueAbilities(priorities=16, obeys_data_plane=False, precedes_egress=True)
    leaders: list[tuple[int, int]] = field(default_factory=list)

    async def arrange(self, layout: QueueLayout) -> None:
        pass

    async def lead_with(self, port: int, group: int) -> None:
        self.leaders.append((port, group))

    async def share(self, port: int, quanta_bytes: Mapping[int, int]) -> None:
        pass

    async def shape(self, port: int, queue: int, rate_bps: int | None, burst_bytes: int) -> None:
        pass


class _IdleSwitch:
    """A `Channel` to a neighbour that takes every write, and has never seen a packet."""

    def __init__(self) -> None:
        self._replies: asyncio.Queue[p4r.StreamMessageResponse] = asyncio.Queue()

    async def set_pipeline(self, config: p4r.ForwardingPipelineConfig) -> None:
        pass

    async def runs(self, config: p4r.ForwardingPipelineConfig) -> bool:
        return True

    async def write(self, updates: Sequence[p4r.Update]) -> None:
        pass

    async def read(self, entities: Sequence[p4r.Entity]) -> list[p4r.Entity]:
        return list(entities)

    async def send(self, message: p4r.StreamMessageRequest) -> None:
        reply = p4r.PacketIn(payload=message.packet.payload.ljust(_LONGEST_REPLY_BYTES, b"\0"))
        self._replies.put_nowait(p4r.StreamMessageResponse(packet=reply))

    async def receive(self) -> p4r.StreamMessageResponse:
        return await self._replies.get()


class FabricTest(P4RuntimeTest):
    """The switch is leaf1 of `topology`, and the test plays its hosts and spines."""

    topology = TOPOLOGY

    def start(self, features: dict[str, Any] | None = None, **settings: Any) -> None:
        """Program the switch and run the controller. `settings` are those of `fabric_apps`."""
        self.program(features, **settings)

        async def start() -> None:
            self.controller.start()

        self.call(start())

    def program(self, features: dict[str, Any] | None = None, **settings: Any) -> None:
        """Like `start`, but the controller then leaves the switch alone, and collects nothing."""
        self._reconnect()
        self._generator, self.queues = _ManualGenerator(), _NotedQueues()
        connections = {
            **{
                name: Connection(_IdleSwitch(), _ManualGenerator(), queues=_NotedQueues())
                for name in self.topology.switches
            },
            SWITCH: Connection(
                self.channel, self._generator, queues=self.queues, shaping=self.queues
            ),
        }
        apps = fabric_apps(self.topology, Features.model_validate(features or {}), **settings)
        self.client = Client(self.channel, fabric_pipeline())
        self.controller = Controller(self.topology, connections, apps)
        self._reader.callback(lambda: self.call(self.controller.finish()))
        self.call(self.controller.program())

    def finish(self) -> None:
        """Have the controller collect its last epoch, and stop."""
        self._reader.close()

    def rows(self, table: str) -> list[dict[str, Any]]:
        """What the controller has recorded, once it has been made to finish."""
        self.finish()
        return list(self.controller.tables()[table].to_pylist())

    def drops(self) -> dict[str, int]:
        """Packets by reason, where there were any."""
        counts = self.call(self.client.read_counter(DROP_COUNTER, DropReason))
        return {reason.name.lower(): counts[reason] for reason in DropReason if counts[reason]}

    def exchange(self, port: int, *frames: SupportsBytes | bytes) -> dict[int, list[bytes]]:
        """Send frames into a port. Returns all that has left the switch since the last call.

        It waits for no time-out: an ARP request follows the frames, then one goes into each other
        port, and whatever a port sends comes before its reply. BMv2's queues hold 64 frames.
        """
        for frame in frames:
            send_packet(self, port, bytes(frame))
        outputs = {each: self._flush(each) for each in (port, *sorted({*PORTS} - {port}))}
        return {each: frames for each, frames in outputs.items() if frames}

    def _flush(self, port: int) -> list[bytes]:
        send_packet(self, port, _MARKER)
        frames: list[bytes] = []
        while frame := self.dataplane.poll(port_number=port, timeout=PATIENCE_S).packet:
            if frame[:6] == _MARKER[6:12]:
                return frames
            frames.append(frame)
        raise AssertionError(f"port {port} did not answer ARP in {PATIENCE_S:g} s")

    def ask(self, command: Command) -> Command:
        """Send a command by packet-out. Returns the reply, whose payload is what was read."""
        command.token = next(_tokens)
        self.send_packet_out(Ether(src=_MARKER_MAC, dst=ROUTER_MAC) / command)
        while True:
            reply = Ether(self.next_packet_in().payload).payload
            if isinstance(reply, Command) and reply.token == command.token:
                return reply

    def tick(self, stream: str = "") -> None:
        """One period of a stream of the generator. Its packets have been dealt with on return."""
        assert self._generator.has_packets.wait(PATIENCE_S), "no app has set up the generator"
        for packet in self._generator.streams[stream]:
            self.send_packet_out(packet)
        self.ask(Command())

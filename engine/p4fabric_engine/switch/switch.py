"""A v1model switch that knows nothing of the program that it will be given."""

import ctypes
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from p4fabric_engine.native.kernels import EntryPoint
from p4fabric_engine.native.layout import U8, Ref
from p4fabric_engine.native.log import Log
from p4fabric_engine.native.random import derive_seed
from p4fabric_engine.native.records import NULL, Array
from p4fabric_engine.network.agenda import new_agenda
from p4fabric_engine.network.link import PS_PER_NS, ps_per_byte
from p4fabric_engine.network.world import World
from p4fabric_engine.program.model import parse_program
from p4fabric_engine.program.records import CLONE_REQUESTED, DROP_PORT
from p4fabric_engine.switch.generator import inject, plan_generator
from p4fabric_engine.switch.loaded_program import LoadedProgram, PhvPools
from p4fabric_engine.switch.queueing import discard_paused
from p4fabric_engine.switch.records import (
    FIRST_PORT_SOURCE,
    GENERATOR_STREAMS,
    PORT_NUMBERS,
    Datapath,
    SwitchPort,
    Template,
)
from p4fabric_engine.switch.replication import ReplicaLists
from p4fabric_engine.switch.traffic_manager import QUEUES_PER_PORT

MAX_PACKET_BYTES = 16_384
_UNLINKED_RATE_BPS = 400 * 10**9


@dataclass(frozen=True)
class SwitchSettings:
    """The defaults report time and depth as BMv2 does."""

    cpu_port: int = 510
    buffer_bytes: int = 32_000_000
    buffer_share: float = 1.0  # of the free buffer, which one queue may hold
    queue_limit_bytes: int | None = None  # and the most that it may, however much is free
    queue_count: int = QUEUES_PER_PORT
    clock_tick_ns: int = 1000
    queue_unit: Literal["packets", "cells"] = "packets"


class PfcLimits(NamedTuple):
    share: float  # of the free buffer, past which a port pauses its peer
    headroom_bytes: int


class Switch:
    """Packets that leave by a port without a link, the CPU's included, go to `on_packet`."""

    def __init__(
        self, name: str, ports: Iterable[int], settings: SwitchSettings, seed: int = 0
    ) -> None:
        self.name, self.settings, self._seed = name, settings, seed
        self.loaded: LoadedProgram | None = None
        self.on_packet: Callable[[int, bytes], None] = lambda port, data: None
        self.on_digest: Callable[[str, tuple[int, ...]], None] = lambda name, values: None
        self.multicast_groups = ReplicaLists(1 << 16)
        self.clone_sessions = ReplicaLists(CLONE_REQUESTED)
        if not 1 <= settings.queue_count <= QUEUES_PER_PORT:
            raise ValueError(f"a port has 1 to {QUEUES_PER_PORT} queues")
        self.datapath = Datapath.allocate(
            clock_tick_ps=settings.clock_tick_ns * PS_PER_NS,
            queue_count=settings.queue_count,
            multicast_groups=self.multicast_groups.by_id,
            clone_sessions=self.clone_sessions.by_id,
        )
        self.datapath.buffer.free_bytes = settings.buffer_bytes
        self.datapath.buffer.queue_limit_bytes = settings.queue_limit_bytes or 2**62
        self.datapath.buffer.share = settings.buffer_share
        self.datapath.buffer.counts_cells = settings.queue_unit == "cells"
        self._add_ports(sorted({*ports, settings.cpu_port}))
        self._phv_pools = PhvPools()
        self._retired: list[LoadedProgram] = []
        self._templates: dict[str, object] = {}  # by stream, in the order of the data path's

    def _add_ports(self, numbers: list[int]) -> None:
        if not 0 <= numbers[0] <= numbers[-1] < DROP_PORT:
            raise ValueError(f"ports are numbered from 0 to {DROP_PORT - 1}")
        datapath, count = self.datapath, len(numbers) + 1
        new_agenda(datapath.agenda, FIRST_PORT_SOURCE + 2 * count)
        self._ports = datapath.ports = Array.allocate(SwitchPort, count)
        datapath.port_count = len(numbers)
        columns = self._ports.values
        columns["number"] = [*numbers, 0]
        columns["link"]["agenda"] = datapath.agenda.address
        columns["link"]["arrival_source"] = range(
            FIRST_PORT_SOURCE, FIRST_PORT_SOURCE + 2 * count, 2
        )
        columns["link"]["ps_per_byte"] = ps_per_byte(_UNLINKED_RATE_BPS)
        self.ports: dict[int, SwitchPort] = {n: self._ports[i] for i, n in enumerate(numbers)}
        # A live view, in the order of `ports`.
        self.backlog_bytes = columns["queues"]["backlog_bytes"][: len(numbers)]
        datapath.cpu_port = self.ports[self.settings.cpu_port]
        datapath.internal_port = self._ports[len(numbers)]
        by_number = datapath.port_by_number = Array.allocate(Ref[SwitchPort], PORT_NUMBERS)
        by_number.values[:] = datapath.internal_port.address
        by_number.values[numbers] = [port.address for port in self.ports.values()]

    def share_phv_pools(self, pools: PhvPools) -> None:
        """With the other switches that its thread runs, before any traffic."""
        self._phv_pools = pools
        if self.loaded:
            self.loaded.take_phvs_from(pools)

    def load(self, config: bytes) -> LoadedProgram:
        """Run this BMv2 JSON from now on, or raise ProgramError and change nothing."""
        loaded = LoadedProgram(parse_program(config), derive_seed(self._seed, self.name))
        loaded.take_phvs_from(self._phv_pools)
        loaded.record.switch = self.datapath.address
        # Packets that are already inside finish under the program that parsed them.
        former = [*self._retired, *([self.loaded] if self.loaded else [])]
        self._retired = [each for each in former if each.record.phvs_in_use]
        self.loaded = loaded
        self.datapath.pipeline = loaded.record
        return loaded

    def unload(self) -> None:
        """Drop all that arrives, and generate nothing, until a program is loaded again."""
        self.datapath.pipeline = NULL
        for stream in self._templates:
            self.generate([], 1, 0, stream)

    def make_lossless(
        self, classes: Sequence[tuple[int, Log]], ports: Mapping[int, PfcLimits]
    ) -> None:
        """Turn PFC on, before any traffic. Each class's headroom comes out of the buffer.

        A class, the low priority first, is a bit for each of its queues, and a log that gets a
        `PauseChange` for each frame.
        """
        reserved_bytes = len(classes) * sum(limits.headroom_bytes for limits in ports.values())
        if reserved_bytes > self.settings.buffer_bytes:
            raise ValueError(f"the buffer of {self.name} is smaller than its ports' headroom")
        self.datapath.buffer.free_bytes = self.settings.buffer_bytes - reserved_bytes
        self._lossless_classes = classes
        for priority, (queues, changes) in enumerate(classes):
            self.datapath.lossless_queues |= queues
            lossless = self.datapath.lossless_classes[priority]
            lossless.queues, lossless.changes = queues, changes
            for number, limits in ports.items():
                intake = self.ports[number].intakes[priority]
                intake.share, intake.headroom_bytes = limits

    def discard_paused(self, world: World, port: int, now_ps: int) -> None:
        _discard_paused(world, self.datapath, self.ports[port], now_ps)

    def receive(self, world: World, port: int, data: bytes, now_ps: int) -> None:
        buffer = ctypes.create_string_buffer(_checked(data))
        _receive(world, self.ports[port], ctypes.addressof(buffer), len(data), now_ps)

    def generate(
        self, packets: Sequence[bytes], period_ps: int, first_ps: int, stream: str = ""
    ) -> None:
        """Have these packets, in place of the stream's last, enter by the CPU port each period."""
        if len({*self._templates, stream}) > GENERATOR_STREAMS:
            raise ValueError(f"the packet generator has only {GENERATOR_STREAMS} streams")
        if period_ps <= 0:
            raise ValueError("the packet generator's period must be positive")
        contents = [Array.allocate(U8, len(_checked(packet))) for packet in packets]
        templates = Array.allocate(Template, len(packets))
        for index, (packet, content) in enumerate(zip(packets, contents, strict=True)):
            content.values[:] = list(packet)
            templates[index].data, templates[index].length = content, len(packet)
        self._templates[stream] = templates, contents
        timer = self.datapath.streams[list(self._templates).index(stream)]
        timer.templates, timer.count = templates, len(packets)
        timer.period_ps, timer.next_ps = period_ps, first_ps
        _plan_generator(self.datapath)


def _checked(data: bytes) -> bytes:
    if len(data) > MAX_PACKET_BYTES:
        raise ValueError(f"a packet has at most {MAX_PACKET_BYTES} bytes, not {len(data)}")
    return data


@EntryPoint
def _receive(world: World, port: SwitchPort, start: int, length: int, now_ps: int) -> None:
    inject(world, port, start, length, now_ps)


@EntryPoint
def _discard_paused(world: World, switch: Datapath, port: SwitchPort, now_ps: int) -> None:
    discard_paused(world, switch, port, now_ps)


@EntryPoint
def _plan_generator(switch: Datapath) -> None:
    plan_generator(switch)

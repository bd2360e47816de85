"""Switches, hosts and links on one virtual clock."""

from bisect import insort_left
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from p4fabric_engine.hosts.host import Host
from p4fabric_engine.native.log import drain, new_log
from p4fabric_engine.native.random import derive_seed
from p4fabric_engine.native.records import Record
from p4fabric_engine.network.agenda import HORIZON_PS, NEVER_PS
from p4fabric_engine.network.capture import CaptureFile, Tap
from p4fabric_engine.network.event_loop import run_until
from p4fabric_engine.network.link import PS_PER_NS, Port, ps_per_byte
from p4fabric_engine.network.roster import Member, Roster, right_side
from p4fabric_engine.network.world import Drop, Output, World
from p4fabric_engine.packet import new_packet_pool
from p4fabric_engine.reordering.buffer import ReorderBuffer
from p4fabric_engine.switch.switch import MAX_PACKET_BYTES, Switch

# The event loop moves in steps of the least delay, so it needs one that is not zero.
MIN_DELAY_PS = 10 * PS_PER_NS
# As in BMv2, a program may add this much to a packet.
HEADROOM_BYTES = 512
# Messages that follow each other closely are delivered together, as a NIC moderates interrupts.
# To stop for each of a flood would cut the event loop's windows short.
_DELIVERIES_PER_LATENCY = 32


@dataclass(frozen=True)
class Message:
    """A packet or a digest on its way from a switch to Python."""

    due_ps: int
    switch: int
    port: int
    digest_list: int
    content: bytes


class Network:
    """What leaves a switch without a link takes `control_latency_ps` to reach its callbacks."""

    def __init__(
        self,
        switches: Sequence[Switch],
        hosts: Sequence[Host] = (),
        seed: int = 0,
        control_latency_ps: int = 1000 * PS_PER_NS,
        buffers: Sequence[ReorderBuffer] = (),
    ) -> None:
        self.switches, self.hosts, self._seed = switches, hosts, seed
        self._now_ps = 0
        self._taps: dict[int, Tap] = {}
        self._captures: list[CaptureFile] = []
        self.ports: list[Port] = []  # those with a link, by id
        self._messages: list[Message] = []
        self._delivery_gap_ps = control_latency_ps // _DELIVERIES_PER_LATENCY
        self._quiet_until_ps = 0
        self.world = new_world(control_latency_ps)
        self.worlds = [self.world]  # one for each shard
        # A buffer reaches its host with no delay, so in each window it must run before it.
        self.nodes: list[Member] = [*switches, *buffers, *hosts]
        self._rosters = [Roster(self.nodes, _checked(control_latency_ps))]  # one for each shard
        self._nodes = self._rosters[0].record
        self._has_sides = False
        for index, switch in enumerate(switches):
            switch.datapath.index = index

    def delegate(self, host: Host, run: int, state: Record) -> None:
        """Have `run(world, state, until_ps)` handle a host's events, in place of `run_host`."""
        for roster in self._rosters:
            roster.delegate(host, run, state)

    def shard_of(self, node: Switch | Host) -> int:
        """Nodes may share state that changes only if they are in one shard."""
        return 0

    def world_of(self, node: Switch | Host) -> World:
        return self.worlds[self.shard_of(node)]

    @property
    def switch_hops(self) -> int:
        return sum(world.switch_hops for world in self.worlds)

    @property
    def now_ps(self) -> int:
        return self._now_ps

    def paused(self, *, stop_clock: bool = False) -> AbstractContextManager[None]:
        """No packet moves within this. In virtual time, none does while Python runs anyway."""
        return nullcontext()

    def connect(self, one: Port, other: Port, rate_bps: int, delay_ps: int) -> None:
        nodes, self._has_sides = self._nodes, False
        nodes.window_ps = nodes.lookahead_ps = min(nodes.lookahead_ps, _checked(delay_ps))
        self._lead(one, other, rate_bps, delay_ps)
        self._lead(other, one, rate_bps, delay_ps)

    def _lead(self, port: Port, peer: Port, rate_bps: float, delay_ps: int) -> None:
        port.peer, port.ps_per_byte, port.delay_ps = peer, ps_per_byte(rate_bps), delay_ps
        port.id = len(self.ports)
        port.generator.state = derive_seed(self._seed, f"port {len(self.ports)}")
        self.ports.append(port)

    def capture(self, port: Port, path: Path, offset_ns: int = 0) -> None:
        """Write to a pcap file all that a port with a link sends, lost or not, from now on."""
        self._captures.append(CaptureFile(self._tap_of(port), path, offset_ns))

    def _tap_of(self, port: Port) -> Tap:
        port.tap = self._taps.setdefault(port.address, Tap.allocate())
        return port.tap

    def flush_captures(self) -> None:
        """Until this is called, what was captured is only in memory."""
        with self.paused():
            for capture in self._captures:
                capture.flush()

    def inject(self, switch: Switch, port: int, data: bytes) -> None:
        """Have a packet arrive now at a port that has no link, such as the CPU's."""
        if switch.ports[port].link.peer:
            raise ValueError(f"port {port} of {switch.name} has a link")
        switch.receive(self.world_of(switch), port, data, self.now_ps)

    @property
    def host_packets_in_flight(self) -> int:
        return sum(world.header_packets.in_use for world in self.worlds)

    def take_drops(self) -> NDArray[np.void]:
        """The hosts' packets lost since the last call, as `Drop` records in order of time."""
        content = b"".join(drain(world.drops) for world in self.worlds)
        drops = np.frombuffer(content, Drop.layout().dtype)
        return drops[np.lexsort([drops[key] for key in ("ip_id", "flow", "port", "time_ps")])]

    def advance(self, until_ps: int) -> None:
        """Move the clock towards `until_ps`.

        It stops short when a message reaches Python, and now and then so that a signal can.
        """
        if until_ps >= HORIZON_PS:
            raise OverflowError(f"virtual time ends after {HORIZON_PS // (60 * 10**12)} minutes")
        stop_ps = min(until_ps, self._next_delivery_ps())
        for world in self.worlds:
            world.stop_ps = stop_ps
        self._now_ps = max(self._now_ps, self._run())
        for world in self.worlds:
            if world.outputs.used:
                self._collect_messages(world)
        if self._next_delivery_ps() <= self.now_ps:
            self._quiet_until_ps = self.now_ps + self._delivery_gap_ps
            while self._messages and self._messages[-1].due_ps <= self.now_ps:
                self._deliver(self._messages.pop())

    def _next_delivery_ps(self) -> int:
        return max(self._messages[-1].due_ps, self._quiet_until_ps) if self._messages else NEVER_PS

    def _run(self) -> int:
        if not self._has_sides:
            self._take_sides()
        return run_until(self.world, self._nodes)

    def _take_sides(self) -> None:
        right, lookahead_ps = right_side(self.ports), self._nodes.lookahead_ps
        window_ps = min(2 * lookahead_ps if right else lookahead_ps, self.world.output_latency_ps)
        for roster in self._rosters:
            roster.take_sides(right, window_ps)
        self._has_sides = True

    def run_for(self, duration_ps: int) -> None:
        until_ps = self.now_ps + duration_ps
        while self.now_ps < until_ps:
            self.advance(until_ps)

    def _collect_messages(self, world: World) -> None:
        content, start = drain(world.outputs), 0
        latency_ps, dtype = world.output_latency_ps, Output.layout().dtype
        while start < len(content):
            time_ps, switch, port, digest_list, length, held = np.frombuffer(
                content, dtype, 1, start
            ).item()
            start += dtype.itemsize
            data = content[start : start + held].ljust(length, b"\0")
            message = Message(time_ps + latency_ps, switch, port, digest_list, data)
            insort_left(self._messages, message, key=lambda each: (-each.due_ps, -each.switch))
            start += -(-held // 8) * 8

    def _deliver(self, message: Message) -> None:
        switch = self.switches[message.switch]
        if not message.digest_list:
            switch.on_packet(message.port, message.content)
        elif switch.loaded and (
            digest := switch.loaded.decode_digest(message.digest_list, message.content)
        ):
            switch.on_digest(*digest)


def new_world(output_latency_ps: int) -> World:
    return World.allocate(
        header_packets=new_packet_pool(HEADROOM_BYTES),
        whole_packets=new_packet_pool(MAX_PACKET_BYTES + HEADROOM_BYTES),
        drops=new_log(),
        outputs=new_log(),
        output_latency_ps=output_latency_ps,
    )


def _checked(delay_ps: int) -> int:
    if delay_ps < MIN_DELAY_PS:
        raise ValueError(f"a delay must be at least {MIN_DELAY_PS // PS_PER_NS} ns")
    return delay_ps

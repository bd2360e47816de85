"""Pushes a trace into a network at its times, and watches packets pass through the queues.

Whether a packet is dropped turns on microseconds, which a trace does not have. So a packet that
never arrived is tagged: a queue that is nearly full drops it, and drops no other (DETER, 6.3.4).
"""

import numpy as np
from numpy.typing import NDArray

from p4fabric_engine.hosts.records import ARRIVAL_SOURCE, TIMER_SOURCE, Nic
from p4fabric_engine.native.kernels import EntryPoint, kernel
from p4fabric_engine.native.layout import I32, U16
from p4fabric_engine.native.log import Log, append, drain, new_log
from p4fabric_engine.native.machine import move_bytes
from p4fabric_engine.native.records import Array, Pointer, Record
from p4fabric_engine.network.agenda import NEVER_PS, first_event, schedule
from p4fabric_engine.network.link import take_arrival, transmit
from p4fabric_engine.network.network import Network
from p4fabric_engine.network.world import World
from p4fabric_engine.packet import NO_FLOW, Packet, first_byte, free_packet, new_packet
from p4fabric_engine.replay.connection import Sent
from p4fabric_engine.replay.replayer import Trace
from p4fabric_engine.switch.records import Datapath, SwitchPort
from p4fabric_engine.switch.traffic_manager import QUEUES_PER_PORT, QueueModel

_NEARLY_FULL_BYTES = 5 * 1500  # below a queue's limit


class Passage(Record):
    arrived_ps: int
    left_ps: int
    port: I32
    flow: I32
    length: I32
    ip_id: U16
    is_ack: bool


class Watch(Record):
    switch: Datapath
    port: SwitchPort
    passages: Log
    packets: Array[Sent]  # of the trace that is played, if any


class Player(Record):
    """It takes a host's place. A packet's `flow` is its place in the trace."""

    nic: Nic
    packets: Array[Sent]
    frames: int
    order: Array[int]
    count: int
    played: int
    arrived: Array[bool]


_PASSAGE_BYTES = Passage.size()


@EntryPoint
def _backlog_by_tag(watch: Watch, packet: Packet) -> int:
    backlog_bytes = watch.port.queues.queues[packet.phv.priority].backlog_bytes
    if packet.flow == NO_FLOW or watch.packets[packet.flow].is_fate_unknown:
        return backlog_bytes
    return 0 if watch.packets[packet.flow].has_arrived else backlog_bytes + _NEARLY_FULL_BYTES


@EntryPoint
def _arrive(watch: Watch, packet: Packet, now_ps: int, depth: int) -> int:
    packet.next_arrival_ps = now_ps  # which only a link needs
    return 0


@EntryPoint
def _leave(watch: Watch, packet: Packet) -> None:
    if packet.flow != NO_FLOW:
        passage = Passage(append(watch.passages, _PASSAGE_BYTES))
        passage.arrived_ps = packet.next_arrival_ps
        passage.left_ps = first_event(watch.switch.agenda)[0]
        passage.port, passage.length = watch.port.link.id, packet.length
        passage.flow, passage.ip_id, passage.is_ack = packet.flow, packet.ip_id, packet.is_ack


@kernel
def _plan_next(player: Player) -> None:
    next_ps = NEVER_PS
    if player.played < player.count:
        due_ps = player.packets[player.order[player.played]].time_ps
        next_ps = max(due_ps, player.nic.port.busy_until_ps)
    schedule(player.nic.agenda, TIMER_SOURCE, next_ps)


@EntryPoint
def _start(player: Player) -> None:
    _plan_next(player)


@EntryPoint
def _run_player(world: World, player: Player, until_ps: int) -> None:
    port = player.nic.port
    while True:
        now_ps, source = first_event(player.nic.agenda)
        if now_ps >= until_ps:
            return
        if source == ARRIVAL_SOURCE:
            packet = take_arrival(port)
            if packet.flow != NO_FLOW:
                player.arrived[packet.flow] = True
            free_packet(packet)
            continue
        place = player.order[player.played]
        sent = player.packets[place]
        packet = new_packet(world.header_packets, sent.length, sent.held)
        move_bytes(first_byte(packet), player.frames + sent.offset, sent.held)
        packet.flow, packet.ip_id, packet.is_ack = place, sent.number, sent.is_ack
        packet.last_port = port.id
        transmit(world, port, packet, now_ps)
        player.played += 1
        _plan_next(player)


class QueueWatcher:
    """Logs each host's packet that leaves a queue. Given a trace's `packets`, it obeys tags."""

    def __init__(self, network: Network, packets: Array[Sent] | None = None) -> None:
        self._logs = [new_log() for _ in network.worlds]
        for switch in network.switches:
            for port in (port for port in switch.ports.values() if port.link.peer):
                log = self._logs[network.shard_of(switch)]
                watch = Watch.allocate(switch=switch.datapath, port=port, passages=log)
                model = QueueModel.allocate(
                    state=watch, arrive=_arrive.address, leave=_leave.address
                )
                if packets is not None:
                    watch.packets, model.backlog_bytes = packets, _backlog_by_tag.address
                port.queues.model, port.queues.modelled = model, (1 << QUEUES_PER_PORT) - 1

    def take(self) -> NDArray[np.void]:
        """`Passage` records, port by port, in the order in which they left."""
        passages = np.frombuffer(b"".join(map(drain, self._logs)), Passage.layout().dtype)
        return passages.take(np.argsort(passages["port"], kind="stable"))


class Playback:
    """`senders` has each packet's host, by its place among the network's."""

    def __init__(
        self, network: Network, trace: Trace, senders: NDArray[np.int64], shift_ps: int
    ) -> None:
        count = len(senders)
        self.packets, self._order = Array.allocate(Sent, count), Array.allocate(int, count)
        self.packets.values[:] = trace.packets
        self.packets.values["time_ps"] += shift_ps
        self._order.values[:] = np.lexsort((trace.packets["time_ps"], senders))
        frames = np.frombuffer(trace.frames, np.uint8)
        self.arrived = Array.allocate(bool, count)
        counts = np.bincount(senders, minlength=len(network.hosts))
        self._players = []
        for host, own, end in zip(network.hosts, counts, np.cumsum(counts), strict=True):
            player = Player.allocate(
                nic=host.nic,
                packets=self.packets,
                frames=Pointer(frames.ctypes.data, frames),
                order=self._order.tail(int(end - own)),
                count=int(own),
                arrived=self.arrived,
            )
            network.delegate(host, _run_player.address, player)
            _start(player)
            self._players.append(player)

    @property
    def played(self) -> int:
        return sum(player.played for player in self._players)

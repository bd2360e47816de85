"""Flows, and the hosts at their ends. A flow's packets are numbered from 0."""

from typing import Annotated

from p4fabric_engine.hosts.clock import NicClock
from p4fabric_engine.hosts.congestion_control import Ack, Sender
from p4fabric_engine.hosts.drop_list import DropList
from p4fabric_engine.hosts.packet_sets import PacketSet, PacketSets
from p4fabric_engine.hosts.probes import Prober
from p4fabric_engine.hosts.round_trips import RoundTrips
from p4fabric_engine.hosts.scoreboard import Scoreboard
from p4fabric_engine.hosts.stamps import LastStamps, StampUnits
from p4fabric_engine.native.kernels import kernel
from p4fabric_engine.native.layout import I32, U8, U16, U32, Inline, Ref
from p4fabric_engine.native.pool import Pool
from p4fabric_engine.native.records import NULL, Array, Record
from p4fabric_engine.network.agenda import Agenda
from p4fabric_engine.network.link import Port
from p4fabric_engine.network.pause_frames import PRIORITIES
from p4fabric_engine.packet import Packet

ARRIVAL_SOURCE, TIMER_SOURCE = 0, 1
UNFINISHED = -1
# In place of a packet's number.
NOTHING, HANDSHAKE = -2, -1


class Connection(Record):
    """A reliable flow at its source, while it lasts. Its algorithm's state follows."""

    sender: Annotated[Sender, Inline()]
    packet_count: int
    next_packet: int
    acked_packets: int
    sent_packets: int  # the highest that `next_packet` has been
    recovered_at: int  # until so many are acknowledged, a loss belongs to the last one
    last_sent_ps: int
    timeout_ps: int
    last_length: I32
    silent_timeouts: U8
    retries: U8  # NAKs obeyed since the last progress
    is_established: bool
    repeats_at_once: bool  # fast retransmit does not wait for the window
    opens_pair: bool  # of the packet sent last
    closes_pair: bool
    round_trips: Annotated[RoundTrips, Inline()]
    scoreboard: Annotated[Scoreboard, Inline()]
    drops: Annotated[DropList, Inline()]
    stamps: Annotated[LastStamps, Inline()]


class Flow(Record):
    number: I32
    src_ip: U32
    dst_ip: U32
    src_port: U16
    dst_port: U16
    protocol: U8
    is_stalled: bool
    priority: U8
    skips_handshake: bool
    hint: U8  # which kind its packets carry
    turn: I32  # its place among its host's turns
    start_ps: int
    stop_ps: int  # of a constant-rate flow
    rate_bps: int  # the same; 0 for a reliable one
    size_bytes: int  # of a reliable one
    deadline_ps: int  # from its start
    finish_ps: int
    # At the source.
    connection: Connection
    sent_packets: int
    # At the destination.
    delivered_packets: int
    delivered_bytes: int
    sent_acks: int
    expected_packet: int
    last_packet: int  # to come, if they come in pairs
    last_arrival_ps: int
    early: Annotated[PacketSet, Inline()]  # those that have come before it
    block_first: int  # the run of them around the last to come
    block_end: int
    follower: "Flow"  # begins there once this one is all in


class Turn(Record):
    time_ps: int
    flow: Flow


class Lane(Record):
    """What a host has to send at one priority."""

    turns: Array[Turn]  # a binary heap of the flows that have begun
    turn_count: int
    first_ack: Packet  # of those that wait for the link
    last_ack: Packet
    is_paused: bool


class Control(Record):
    """The addresses of an algorithm's functions, or 0, and of its parameters."""

    start: int
    on_ack: int
    on_loss: int
    on_timer: int
    parameters: int
    state_bytes: int
    min_rate_bps: float
    min_rate_share: float  # of the line's, if there is no `min_rate_bps`


class SharedByHosts(Record):
    flows: Array[Flow]
    flow_count: int
    unfinished_flows: int  # a follower counts only once it has begun
    stalled_flows: int
    stranded_hosts: int
    stop_ps: int
    has_nan: bool  # the algorithm has given it as a rate or a window
    connections: Pool
    dropped: Pool
    control: Annotated[Control, Inline()]
    payload_bytes: int
    base_rtt_ps: int
    has_stamps: bool
    has_feedback: bool
    data_port: U16
    has_pairs: bool
    data_service: U8  # IPv4's second byte
    ack_service: U8
    loss_threshold: U8  # of selective repeat; 0 for go-back-N
    fast_retransmit: bool  # without it, only a time-out shows a loss
    span_packets: int  # how far a sender may get ahead of its acknowledgements
    timeout_ps: int
    short_timeout_ps: int  # with few packets in flight
    max_backoff: int  # doublings of a time-out
    sets: Annotated[PacketSets, Inline()]
    stamp_units: Annotated[StampUnits, Inline()]
    ack: Annotated[Ack, Inline()]  # the one that is being handled


class Nic(Record):
    agenda: Annotated[Agenda, Inline()]
    port: Annotated[Port, Inline()]
    shared: SharedByHosts
    ip: int
    mac: int
    lanes: Annotated[Array[Lane], Inline(PRIORITIES)]
    waiting: Array[Ref[Flow]]  # the flows that have not begun, with the next one last
    waiting_count: int
    next_start_ps: int
    clock: NicClock  # null unless it is synchronized
    prober: Prober  # null unless it has probes to send or to log
    is_stranded: bool  # paused for good, by a deadlock


@kernel
def flow_numbered(nic: Nic, number: int, port: int, is_ack: bool) -> Flow:
    """The flow to that port, if this host is the end of it that gets such packets."""
    if not 0 <= number < nic.shared.flow_count:
        return Flow(NULL)
    flow = nic.shared.flows[number]
    address = flow.src_ip if is_ack else flow.dst_ip
    return flow if flow.dst_port == port and address == nic.ip else Flow(NULL)


@kernel
def payload_of(shared: SharedByHosts, flow: Flow, packet: int) -> int:
    return min(shared.payload_bytes, flow.size_bytes - packet * shared.payload_bytes)

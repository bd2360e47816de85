"""Flows, and the hosts at their ends."""

from typing import Annotated

from p4fabric_engine.hosts.congestion_control import Feedback, Sender
from p4fabric_engine.native.layout import I32, U8, U16, U32, Inline, Ref
from p4fabric_engine.native.pool import Pool
from p4fabric_engine.native.records import Array, Record
from p4fabric_engine.network.agenda import Agenda
from p4fabric_engine.network.link import Port

ARRIVAL_SOURCE, TIMER_SOURCE = 0, 1
UNFINISHED = -1


class Flow(Record):
    number: I32
    src_ip: U32
    dst_ip: U32
    src_port: U16
    dst_port: U16
    start_ps: int
    stop_ps: int  # of a constant-rate flow
    size_bytes: int  # of a reliable one
    finish_ps: int
    # At the source.
    sender: Annotated[Sender, Inline()]
    control_state: int
    last_sent_ps: int
    timeout_ps: int  # when what is unacknowledged will be sent again
    sent_packets: int
    last_length: U16
    backoff: U8
    silent_timeouts: U8
    turn: I32  # its place among its host's turns
    # At the destination.
    delivered_packets: int
    delivered_bytes: int
    last_unexpected_psn: int  # 0 while there is no gap
    sent_acks: int


class Turn(Record):
    time_ps: int
    flow: Flow


class SharedByHosts(Record):
    flows: Array[Flow]
    flow_count: int
    unfinished_flows: int
    stalled_flows: int
    stop_ps: int
    base_timeout_ps: int
    control_start: int
    control_on_ack: int
    control_parameters: int
    control_states: Pool


class Nic(Record):
    agenda: Annotated[Agenda, Inline()]
    port: Annotated[Port, Inline()]
    shared: SharedByHosts
    ip: int
    mac: int
    turns: Array[Turn]  # a binary heap of the flows that have begun
    turn_count: int
    waiting: Array[Ref[Flow]]  # those that have not, with the next one last
    waiting_count: int
    next_start_ps: int
    feedback: Annotated[Feedback, Inline()]

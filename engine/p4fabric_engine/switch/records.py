"""A switch's fixed functions, as the data path sees them."""

from typing import Annotated

from p4fabric_engine.native.layout import I32, U8, Inline, Ref
from p4fabric_engine.native.log import Log
from p4fabric_engine.native.records import Array, Record
from p4fabric_engine.native.watch import Watch
from p4fabric_engine.network.agenda import Agenda
from p4fabric_engine.network.link import Port
from p4fabric_engine.network.oscillator import Oscillator
from p4fabric_engine.network.pause_frames import PRIORITIES
from p4fabric_engine.program.records import Pipeline
from p4fabric_engine.switch.traffic_manager import Buffer, PortQueues

PORT_NUMBERS = 512
GENERATOR_STREAMS = 8  # as on Tofino
# Of a switch's sources of events, this is the first. Each port then has two: arrivals, and
# the end of a transmission.
GENERATOR_SOURCE = 0
FIRST_PORT_SOURCE = 2


class Intake(Record):
    """What PFC allows the packets of one priority that came in by a port, and what they take."""

    share: float  # alpha
    headroom_bytes: int
    shared_bytes: int
    used_headroom_bytes: int
    is_pausing: bool


class LosslessClass(Record):
    """The queues that pause together."""

    queues: int  # a bit for each
    changes: Log


class SwitchPort(Record):
    link: Annotated[Port, Inline()]
    number: int
    queues: Annotated[PortQueues, Inline()]
    intakes: Annotated[Array[Intake], Inline(PRIORITIES)]
    padding: Annotated[Array[int], Inline(2)]  # to whole cache lines


class Replica(Record):
    port: int
    instance: int


class Replicas(Record):
    """A multicast group or a clone session."""

    count: int
    replicas: Array[Replica]
    truncated_length: int  # 0 for whole packets


class Template(Record):
    data: Array[U8]
    length: int


class Stream(Record):
    """One of the packet generator's timers, and what it sends."""

    next_ps: int
    period_ps: int
    count: int
    templates: Array[Template]


class Datapath(Record):
    agenda: Annotated[Agenda, Inline()]
    pipeline: Pipeline
    clock_tick_ps: int
    oscillator: Oscillator  # null for a perfect one
    watch: Watch  # of a register that only packets from outside the hosts' flows change
    queue_count: int
    lossless_queues: int  # a bit for each; 0 without PFC
    buffer: Annotated[Buffer, Inline()]
    last_events: I32  # how many its last window had
    port_count: I32
    ports: Array[SwitchPort]
    port_by_number: Array[Ref[SwitchPort]]
    # Stands for every port that does not exist, and brings back what is recirculated.
    internal_port: SwitchPort
    cpu_port: SwitchPort
    multicast_groups: Array[Ref[Replicas]]
    clone_sessions: Array[Ref[Replicas]]
    streams: Annotated[Array[Stream], Inline(GENERATOR_STREAMS)]
    index: int
    lossless_classes: Annotated[Array[LosslessClass], Inline(PRIORITIES)]

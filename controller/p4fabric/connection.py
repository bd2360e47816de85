"""All that the controller knows of a target: P4Runtime, and a driver for fixed functions."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, Protocol, runtime_checkable

import numpy as np
from finsy.proto import p4r
from numpy.typing import NDArray

from p4fabric.pipeline import Pipeline


class SwitchUnreachableError(ConnectionError):
    """The switch did not answer, so the request may or may not have taken effect."""


class RequestRefusedError(Exception):
    """The switch answered with an error. For a write, `updates` says which failed, and why."""

    def __init__(self, message: str, updates: Mapping[int, p4r.Error] | None = None) -> None:
        super().__init__(message)
        self.updates = updates or {}


class PipelineRefusedError(RequestRefusedError):
    """The switch will not run that program."""


class Channel(Protocol):
    """A P4Runtime session as the primary client of one switch. It fills in the ids."""

    async def set_pipeline(self, config: p4r.ForwardingPipelineConfig) -> None: ...

    async def runs(self, config: p4r.ForwardingPipelineConfig) -> bool:
        """Whether that is the switch's pipeline already."""

    async def write(self, updates: Sequence[p4r.Update]) -> None: ...

    async def read(self, entities: Sequence[p4r.Entity]) -> list[p4r.Entity]: ...

    async def send(self, message: p4r.StreamMessageRequest) -> None: ...

    async def receive(self) -> p4r.StreamMessageResponse: ...


@dataclass(frozen=True)
class Capabilities:
    """How targets differ."""

    clock_tick_ns: float
    queue_unit: Literal["cells", "packets"]
    buffer_bytes: int
    reads_registers: bool
    control_latency_ns: int  # one way, typical
    timestamp_error_ns: int = 1  # the width of the span in which a packet's timestamp may fall
    cell_bytes: int = 80
    queue_limit_bytes: int | None = None
    orders_batches: bool = False  # P4Runtime lets a switch apply one write's updates in any order

    @property
    def queue_unit_bytes(self) -> int:
        """A packet is taken to be a full one."""
        return self.cell_bytes if self.queue_unit == "cells" else 1500


class Driver(Protocol):
    """The fixed functions of one switch, which P4Runtime does not reach."""

    @property
    def capabilities(self) -> Capabilities: ...

    async def generate(self, packets: Sequence[bytes], period_ns: int, stream: str = "") -> None:
        """Have these packets enter from the CPU port once in every period, from now on.

        They replace those of the same `stream`, of which a switch has up to eight.
        """


# For each port and queue that holds packets: the bytes that have ever left it, and those it holds.
Backlogs = Mapping[tuple[int, int], tuple[int, int]]


@dataclass(frozen=True)
class QueueLayout:
    """A port's queues in strict priority, the first served first.

    The groups are a ring of consecutive queues, which is served from the group that leads.
    """

    above: tuple[int, ...] = ()
    groups: tuple[tuple[int, ...], ...] = ()
    below: tuple[int, ...] = ()


@dataclass(frozen=True)
class QueueAbilities:
    priorities: int  # the most queues that a ring can keep in order
    obeys_data_plane: bool  # P4 can rotate and pause queues, and ingress can read their depths
    precedes_egress: bool  # so that egress sees packets as they are served
    pauses: bool = False  # P4 can at least pause them


class QueueControl(Protocol):
    """The part of a driver that sets the order in which a port serves its queues."""

    @property
    def abilities(self) -> QueueAbilities: ...

    async def arrange(self, layout: QueueLayout) -> None:
        """On every port but the CPU's."""

    async def lead_with(self, port: int, group: int) -> None:
        """The groups that so fall behind must be empty."""


@runtime_checkable
class KernelQueues(QueueControl, Protocol):
    """Queues that come after egress, so that only the driver can tell when they have drained."""

    async def waiting_packets(self, port: int) -> Mapping[int, int]:
        """By queue."""


class QueueShaping(Protocol):
    """The part of a driver that divides a port's rate."""

    async def share(self, port: int, quanta_bytes: Mapping[int, int]) -> None:
        """Serve these queues by deficit round robin, after any of a higher number."""

    async def shape(self, port: int, queue: int, rate_bps: int | None, burst_bytes: int) -> None:
        """Hold a queue to a rate, or with None set it free."""


class RegisterAccess(Protocol):
    """Registers in bulk, by another way than P4Runtime. A row goes by its name on v1model."""

    async def read(self, row: str, start: int, count: int) -> NDArray[np.uint32]:
        """32-bit words by cell and word, the least significant first."""

    async def clear(self, row: str, indexes: Sequence[int]) -> None: ...


@dataclass(frozen=True)
class Connection:
    channel: Channel
    driver: Driver
    read_backlogs: Callable[[], Awaitable[Backlogs]] | None = None  # if the target can tell
    pipeline: Pipeline | None = None  # if it differs from the other switches'
    queues: QueueControl | None = None
    shaping: QueueShaping | None = None
    registers: RegisterAccess | None = None

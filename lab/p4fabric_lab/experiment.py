"""A scenario with every name, file and random draw resolved: all that a target is handed."""

from dataclasses import dataclass

from p4fabric.acl import AclRule
from p4fabric.features import Features
from p4fabric.topology import Host, Port, Topology
from p4fabric.workload import Workload


@dataclass(frozen=True, kw_only=True)
class _Timed:
    """In force from `at_ns` until `until_ns`, or to the end of the run."""

    at_ns: int = 0
    until_ns: int | None = None


@dataclass(frozen=True)
class RandomDrop(_Timed):
    """Each packet that leaves one of `ports` is lost with probability `rate`."""

    ports: tuple[Port, ...]
    rate: float


@dataclass(frozen=True)
class LinkDown(_Timed):
    """Nothing that leaves one of `ports` arrives."""

    ports: tuple[Port, ...]


@dataclass(frozen=True)
class SwitchDown(_Timed):
    switch: str


@dataclass(frozen=True)
class Blackhole(_Timed):
    """The switch silently discards what is addressed to `dst`."""

    switch: str
    dst: Host


Fault = RandomDrop | LinkDown | SwitchDown | Blackhole


@dataclass(frozen=True)
class HpccSettings:
    """The target derives from the topology whatever is None."""

    eta: float = 0.95
    max_stage: int = 0
    additive_increase_bytes: int | None = None
    base_rtt_ns: int | None = None


@dataclass(frozen=True, kw_only=True)
class Experiment:
    """Flows in `workload` are in order of their start, and all start before `duration_ns`.

    Without a duration, the run lasts until the traffic ends or stalls. `queue_sample_ns` is None
    unless queues are to be recorded.
    """

    topology: Topology
    workload: Workload
    faults: tuple[Fault, ...]
    acl: tuple[AclRule, ...]
    features: Features
    transport: HpccSettings
    duration_ns: int | None
    seed: int
    buffer_bytes: int
    control_latency_ns: int
    queue_sample_ns: int | None

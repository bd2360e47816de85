"""A scenario with every name, file and random draw resolved: all that a target is handed."""

from dataclasses import dataclass

from p4fabric.acl import AclRule
from p4fabric.features import Features
from p4fabric.topology import Topology
from p4fabric.workload import Workload
from p4fabric_lab.faults import Fault
from p4fabric_lab.inputs.transport import Pfc, Transport


@dataclass(frozen=True, kw_only=True)
class Experiment:
    """Flows in `workload` are in order of their start, and all start before `duration_ns`.

    Without a duration, the run lasts until the traffic ends or stalls. `queue_sample_ns` is None
    unless queues are to be recorded. A target that runs in real time stretches all of time by
    `slowdown`.
    """

    topology: Topology
    workload: Workload
    faults: tuple[Fault, ...]
    acl: tuple[AclRule, ...]
    features: Features
    transport: Transport
    pfc: Pfc
    duration_ns: int | None
    seed: int
    buffer_bytes: int
    control_latency_ns: int
    queue_sample_ns: int | None
    slowdown: float

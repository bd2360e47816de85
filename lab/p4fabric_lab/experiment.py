"""A scenario with every name, file and random draw resolved: all that a target is handed."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from p4fabric.acl import AclRule
from p4fabric.features import Features
from p4fabric.features.loss_radar import LossRadarSettings
from p4fabric.loss.deployment import Deployment
from p4fabric.topology import Topology
from p4fabric_lab.faults import Fault
from p4fabric_lab.inputs.clocks import OscillatorSettings
from p4fabric_lab.inputs.programs import Program
from p4fabric_lab.inputs.queue_model import QueueModel
from p4fabric_lab.inputs.traffic_items import Flows
from p4fabric_lab.inputs.transport import Pfc, Transport
from p4fabric_lab.paths import longest_round_trip_ns


@dataclass(frozen=True, kw_only=True)
class Experiment:
    """Flows in `workload` are in order of their start, and all start before `duration_ns`.

    Without a duration, the run lasts until the traffic ends or stalls; `ends_early` lets it end so
    before its duration too. `queue_sample_ns`, `throughput_sample_ns` and `pcap_folder` are None
    unless those are to be recorded. A target that runs in real time stretches all of time by
    `slowdown`.
    """

    topology: Topology
    workload: Flows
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
    threads: int = 1
    queue_limit_bytes: int | None = None
    oscillators: OscillatorSettings | None = None  # None for perfect ones
    ends_early: bool = False
    queue_model: QueueModel | None = None
    records_ranks: bool = False
    records_connections: bool = False
    records_passages: bool = False
    throughput_sample_ns: int | None = None
    pcap_folder: Path | None = None
    program: Program | None = None
    apps: tuple[Path, ...] = ()

    @property
    def needs_models(self) -> bool:
        return self.queue_model is not None or self.records_ranks

    @property
    def runs_fabric(self) -> bool:
        """Whether the program is the fabric's, or made from it."""
        return self.program is None or self.program.extends_fabric

    @property
    def deployment(self) -> Deployment:
        """It gives links the names that they have without hosts' virtual switches."""
        return Deployment(self.topology, self.features.loss_radar or LossRadarSettings())

    @cached_property
    def longest_round_trip_ns(self) -> int:
        return longest_round_trip_ns(self.topology, self.workload, self.transport.frame_sizes)

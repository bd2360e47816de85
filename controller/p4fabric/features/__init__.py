"""The apps that make up a fabric. An optional feature is a module here and a line in `Features`."""

import builtins
from collections.abc import Sequence
from typing import TYPE_CHECKING, Self, get_args

from pydantic import model_validator

from p4fabric.acl import AclRule
from p4fabric.ecn import DCTCP_PROFILE, EcnProfile
from p4fabric.features.blink import BlinkSettings
from p4fabric.features.codel import CodelSettings
from p4fabric.features.detection import DetectionSettings
from p4fabric.features.edge import AcdcSettings, RateLimiterSettings
from p4fabric.features.fastlane import FastLaneSettings
from p4fabric.features.feature import Feature
from p4fabric.features.flow_radar import FlowRadarSettings
from p4fabric.features.guarantees import Terms
from p4fabric.features.inband import IntSettings
from p4fabric.features.link_load import LinkLoadSettings
from p4fabric.features.load_balancer import LoadBalancerSettings
from p4fabric.features.loss_radar import LossRadarSettings
from p4fabric.features.priorities import PrioritySettings
from p4fabric.features.probing import NetBouncerSettings, SimonSettings
from p4fabric.features.scheduler import SchedulerSettings
from p4fabric.features.sundial import SundialSettings
from p4fabric.feedback import FeedbackPlan
from p4fabric.settings import Settings
from p4fabric.topology import Topology

if TYPE_CHECKING:
    from p4fabric.app import App
    from p4fabric.workload import Workload


class Features(Settings):
    """A feature that is absent is off."""

    loss_radar: LossRadarSettings | None = None
    flow_radar: FlowRadarSettings | None = None
    sundial: SundialSettings | None = None
    int: IntSettings | None = None
    load_balancer: LoadBalancerSettings | None = None
    priorities: PrioritySettings | None = None
    link_load: LinkLoadSettings | None = None
    scheduler: SchedulerSettings | None = None
    codel: CodelSettings | None = None
    detection: DetectionSettings | None = None
    acdc: AcdcSettings | None = None
    rate_limiter: RateLimiterSettings | None = None
    fastlane: FastLaneSettings | None = None
    blink: BlinkSettings | None = None
    netbouncer: NetBouncerSettings | None = None
    simon: SimonSettings | None = None

    @model_validator(mode="before")
    @classmethod
    def _turn_on_what_is_required(cls, value: object) -> object:
        if not isinstance(value, dict):
            return value
        kinds = {name: get_args(field.annotation)[0] for name, field in cls.model_fields.items()}
        implied: dict[str, object] = {}
        for name in (name for name in kinds if value.get(name) is not None):
            for guarantee in kinds[name].requires:
                provider = next(other for other in kinds if guarantee in kinds[other].provides)
                if value.get(provider, {}) is None:
                    raise ValueError(f"{name} needs {guarantee}, so {provider} cannot be off")
                implied[provider] = {}
        return implied | value

    @model_validator(mode="after")
    def _share_what_is_provided(self) -> Self:
        provided = {guarantee for each in self.on.values() for guarantee in each.provides}
        # A validator cannot return a copy to `__init__`.
        vars(self).update({name: each.given(provided) for name, each in self.on.items()})
        return self

    @property
    def on(self) -> dict[str, Feature]:
        return {name: each for name, each in self if each is not None}

    def for_frames(self, frame_bytes: builtins.int) -> Self:
        return self.model_copy(update={n: f.for_frames(frame_bytes) for n, f in self.on.items()})

    def for_timeout(self, timeout_ns: builtins.int) -> Self:
        return self.model_copy(update={n: f.for_timeout(timeout_ns) for n, f in self.on.items()})

    def longest_queueing_ns(self, topology: Topology) -> builtins.int:
        return max((each.longest_queueing_ns(topology) for each in self.on.values()), default=0)

    def terms(self) -> dict[str, Terms]:
        return {f"features.{name}": each.all_terms() for name, each in self.on.items()}


def fabric_apps(
    topology: Topology,
    features: Features,
    *,
    acl: Sequence[AclRule] = (),
    workload: "Workload | None" = None,
    hpcc_stamps: bool = False,
    feedback: FeedbackPlan | None = None,
    ecn: Sequence[EcnProfile] = (DCTCP_PROFILE,),
    ack_priority: bool = False,
) -> "list[App]":
    """Apps are imported here, so that reading settings loads neither P4Runtime nor Numba."""
    from p4fabric.apps.ack_priority import AckPriority
    from p4fabric.apps.acl import Acl
    from p4fabric.apps.balancing.balancer import Balancer
    from p4fabric.apps.drops import Drops
    from p4fabric.apps.ecn import Ecn
    from p4fabric.apps.feedback import Feedback
    from p4fabric.apps.hpcc import Hpcc
    from p4fabric.apps.liveness import Liveness
    from p4fabric.apps.qdisc import Qdiscs
    from p4fabric.apps.routing import Routing

    on = list(features.on.values())
    optional = [app for each in on for app in each.apps(topology, workload)]
    balancer = next((app for app in optional if isinstance(app, Balancer)), None)
    # Liveness comes first, to say which links an earlier controller had found down.
    apps = [Acl(acl), Liveness(topology), Routing(topology, balancer), Ecn(ecn), Drops()]
    apps.append(Qdiscs())
    if ack_priority:
        apps.append(AckPriority())
    if hpcc_stamps:
        apps.append(Hpcc(topology))
    if feedback:
        apps.append(Feedback(feedback))
    for make in dict.fromkeys(each.shared_apps for each in on):
        optional += make(on)
    return apps + optional

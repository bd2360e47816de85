"""The apps that make up a fabric. An optional feature is a module here and a line in `Features`."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Self

from pydantic import ValidationInfo, field_validator, model_validator

from p4fabric.acl import AclRule
from p4fabric.ecn import DCTCP_PROFILE, EcnProfile
from p4fabric.features.blink import BlinkSettings
from p4fabric.features.codel import CodelSettings
from p4fabric.features.detection import DetectionSettings
from p4fabric.features.edge import AcdcSettings, RateLimiterSettings
from p4fabric.features.fastlane import FastLaneSettings
from p4fabric.features.feature import FrameBytes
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
    def _give_simon_a_clock(cls, value: object) -> object:
        if not isinstance(value, dict) or value.get("simon") is None:
            return value
        if value.get("sundial", {}) is None:
            raise ValueError("simon times its probes on sundial's clock, which cannot be off")
        return {"sundial": {}} | value

    @field_validator("flow_radar")
    @classmethod
    def _report_losses_once(
        cls, settings: FlowRadarSettings | None, others: ValidationInfo
    ) -> FlowRadarSettings | None:
        if settings and settings.loss_findings is None and others.data.get("loss_radar"):
            return settings.model_copy(update={"loss_findings": False})
        return settings

    @field_validator("int")
    @classmethod
    def _time_each_hop(
        cls, settings: IntSettings | None, others: ValidationInfo
    ) -> IntSettings | None:
        """Once clocks agree, timestamps give one-way delays."""
        if not settings or not others.data.get("sundial"):
            return settings
        if {"instructions", "max_hops"} & settings.model_fields_set:
            return settings
        return settings.model_copy(
            update={"instructions": (*settings.instructions, "ingress_time")}
        )

    def for_frames(self, frame_bytes: FrameBytes) -> Self:
        suited = {name: each.for_frames(frame_bytes) for name, each in self if each is not None}
        return self.model_copy(update=suited)

    def terms(self) -> dict[str, Terms]:
        return {f"features.{name}": each.all_terms() for name, each in self if each is not None}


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
    from p4fabric.apps.edge.connections import Connections
    from p4fabric.apps.feedback import Feedback
    from p4fabric.apps.hpcc import Hpcc
    from p4fabric.apps.liveness import Liveness
    from p4fabric.apps.qdisc import Qdiscs
    from p4fabric.apps.routing import Routing

    optional = [app for _, each in features if each for app in each.apps(topology, workload)]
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
    if features.acdc or features.rate_limiter:
        # Last, as it turns on what the others have filled in.
        optional.append(Connections(features.acdc, features.rate_limiter))
    return apps + optional

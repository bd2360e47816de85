"""The scheduler's settings."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated, Literal, Self

from pydantic import Field, StrictBool, model_validator

from p4fabric.features.feature import (
    FRAME_BYTES,
    Feature,
    FrameBytes,
    NamedNode,
    RowCells,
    hosts_in,
)
from p4fabric.features.guarantees import (
    CHOICE_OF_QUEUE,
    DESTINATION_MAC,
    NO_REFUSALS,
    ONE_PASS,
    ONE_QUEUE,
    SENDER_WINDOWS,
    URGENT_QUEUE,
    Terms,
)
from p4fabric.flow_match import FlowMatch, Matches
from p4fabric.settings import Settings
from p4fabric.topology import Topology
from p4fabric.units import RateBps, SizeBytes, TimeNs, format_rate, format_time

if TYPE_CHECKING:
    from p4fabric.app import App
    from p4fabric.workload import Workload

Kind = Literal["afq", "edf", "leaky_bucket", "shortest_first"]
Rotation = Literal["data_plane", "controller", "two_groups", "pauses"]

_DEFAULT_DAY_NS = 10_000
# A day is cut into 65,536 parts, of which a packet of 1 KB should take enough for 1% precision.
_MOST_DAILY_BYTES = 10**6
_MAX_MATCHES = 1000
_Rate = Annotated[RateBps, Field(ge=1000, le=10**13)]
_Bucket = Annotated[SizeBytes, Field(ge=1)]


class TrafficClass(Settings):
    """How some flows are ranked. With a `tenant`, they and any others of that name are one flow."""

    match: Matches = (FlowMatch(),)
    kind: Literal[Kind, "background"] | None = None  # the scheduler's, unless given
    weight: Annotated[float, Field(ge=1, le=1000, strict=True)] = 1
    tenant: Annotated[str, Field(min_length=1)] | None = None
    rate: _Rate | None = None
    bucket: _Bucket | None = None


class SchedulerSettings(Feature):
    kind: Kind = "afq"
    classes: tuple[TrafficClass, ...] = ()  # the first that matches decides
    unmarked: Literal["background", "afq"] = "background"  # packets without the kind's hint
    rate: _Rate | None = None  # of each flow in a leaky bucket
    bucket: _Bucket | None = None
    quantum: Annotated[SizeBytes, Field(ge=1, le=10**7)] | None = None  # a flow's, in a round
    day: Annotated[TimeNs, Field(ge=1000, le=10**9)] | None = None
    largest_frame: FrameBytes = FRAME_BYTES  # from which `quantum` and `day` take their defaults
    mark_rounds: Annotated[int, Field(ge=1, le=64, strict=True)] | None = None
    queues: Literal[4, 8, 16, 32] | None = None
    hierarchical: StrictBool = False
    rotation: Rotation | None = None
    cells: RowCells = 1024  # in each row of each port's sketch, as far as memory allows

    @property
    def all_classes(self) -> list[TrafficClass]:
        """Each with its kind, and then those that take the rest of the traffic."""
        rest = [TrafficClass()]
        if self.kind in ("edf", "shortest_first"):
            rest.append(TrafficClass(kind=self.unmarked))
        elif self.kind == "leaky_bucket" and self.rate is None:
            rest = [TrafficClass(kind="background")]
        inherited = {"kind": self.kind, "rate": self.rate, "bucket": self.bucket}
        return [
            each.model_copy(update={k: v for k, v in inherited.items() if not getattr(each, k)})
            for each in (*self.classes, *rest)
        ]

    @property
    def kinds(self) -> set[str]:
        """Of the policies that share the calendar."""
        return {str(each.kind) for each in self.all_classes} - {"background"}

    @property
    def needs_data_plane(self) -> bool:
        return self.hierarchical or self.kind == "leaky_bucket"

    @property
    def day_ns(self) -> int:
        """By default, long enough for two frames of the slowest leaky bucket."""
        rates_bps = [each.rate for each in self.all_classes if each.rate]
        if self.day or not rates_bps:
            return self.day or _DEFAULT_DAY_NS
        wanted_ns = max(_DEFAULT_DAY_NS, 2 * self.largest_frame * 8e9 / min(rates_bps))
        return int(min(wanted_ns, _MOST_DAILY_BYTES * 8e9 / max(rates_bps)))

    @model_validator(mode="after")
    def _check_rates_can_be_held(self) -> Self:
        for rate_bps in (each.rate for each in self.all_classes if each.rate):
            daily_bytes = rate_bps * self.day_ns / 8e9
            is_short = daily_bytes * ((self.queues or 16) - 2) < FRAME_BYTES
            if self.kind == "leaky_bucket" and (is_short or daily_bytes > _MOST_DAILY_BYTES):
                raise ValueError(
                    f"a day of {format_time(self.day_ns)} is too {'short' if is_short else 'long'} "
                    f"to hold {format_rate(rate_bps)}; change `day`, or bring the rates closer"
                )
        return self

    @model_validator(mode="after")
    def _check_calendar(self) -> Self:
        if "leaky_bucket" in {self.kind, *self.kinds} and self.kinds != {"leaky_bucket"}:
            raise ValueError(
                "a leaky bucket's days go by the clock, so no other policy can share its calendar"
                if self.kinds
                else "a leaky bucket needs a `rate`, or classes that have one"
            )
        if self.needs_data_plane and self.rotation not in (None, "data_plane"):
            raise ValueError(
                "this calendar pauses queues, which a dead controller would leave paused; "
                "it needs `rotation: data_plane`"
            )
        if self.rotation == "pauses" and self.kinds != {"afq"}:
            raise ValueError("`rotation: pauses` is for afq")
        if self.hierarchical and not self.kinds & {"afq", "edf"}:
            raise ValueError("a hierarchical calendar is for afq and edf")
        if self.hierarchical and self.queues not in (None, 16):
            raise ValueError("a hierarchical calendar has 16 queues for days, and 8 for months")
        if self.quantum and self.quantum * ((self.queues or 16) - 2) < FRAME_BYTES:
            raise ValueError("the quantum is so small that one packet would fill the calendar")
        if self.queues == 32 and any(each.kind == "background" for each in self.all_classes):
            raise ValueError("32 queues leave none for background traffic")
        return self

    @model_validator(mode="after")
    def _check_classes(self) -> Self:
        if sum(len(each.match) for each in self.classes) > _MAX_MATCHES:
            raise ValueError(f"the classes have more than {_MAX_MATCHES} matches in all")
        uses = {
            "weight": {"afq"},
            "tenant": {"afq", "leaky_bucket"},
            "rate": {"leaky_bucket"},
            "bucket": {"leaky_bucket"},
        }
        shares: dict[str, object] = {}
        for index, (given, each) in enumerate(zip(self.classes, self.all_classes, strict=False)):
            for key, kinds in uses.items():
                if key in given.model_fields_set and each.kind not in kinds:
                    raise ValueError(f"classes[{index}]: `{key}` has no meaning for {each.kind}")
            if each.kind == "leaky_bucket" and each.rate is None:
                raise ValueError(f"classes[{index}]: a leaky bucket needs a `rate`")
            share = each.weight, each.rate, each.bucket
            if each.tenant and shares.setdefault(each.tenant, share) != share:
                raise ValueError(
                    f"classes[{index}]: an earlier class gives its tenant another share"
                )
        if self.kind != "leaky_bucket" and (self.rate or self.bucket):
            raise ValueError(f"`rate` and `bucket` have no meaning for {self.kind}")
        return self

    def named_nodes(self) -> Iterator[NamedNode]:
        for index, each in enumerate(self.classes):
            yield from hosts_in(each.match, "classes", index, "match")

    def for_frames(self, frame_bytes: int) -> Self:
        return self.model_copy(update={"largest_frame": max(self.largest_frame, frame_bytes)})

    def terms(self) -> Terms:
        breaks = dict.fromkeys(
            (CHOICE_OF_QUEUE, ONE_QUEUE), "the scheduler puts each packet in the queue of its day"
        )
        needs = {}
        if self.kinds & {"edf", "shortest_first"}:
            needs[DESTINATION_MAC] = "hosts' hints of deadline and size travel in it"
        if self.kinds & {"afq", "leaky_bucket"}:
            needs[SENDER_WINDOWS] = "it drops what a flow sends far ahead of its share"
            breaks[NO_REFUSALS] = "the scheduler drops what a flow sends beyond its share"
        if self.hierarchical:
            breaks[NO_REFUSALS] = "packets that go round a hierarchical calendar may be dropped"
            breaks[ONE_PASS] = "a hierarchical calendar sends packets round again"
        if self.queues == 32:
            breaks[URGENT_QUEUE] = "a calendar of 32 queues leaves no other"
        return Terms(needs, breaks)

    def apps(self, topology: Topology, workload: "Workload | None") -> "list[App]":
        from p4fabric.apps.drops import Drops
        from p4fabric.apps.scheduler import Scheduler

        return [Scheduler(self), Drops("refusals.packets", {0: "over_share"})]

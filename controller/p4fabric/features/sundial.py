"""Clock synchronization's settings."""

from typing import TYPE_CHECKING, Annotated, Self

from pydantic import AfterValidator, Field, StrictBool, ValidationInfo, field_validator

from p4fabric.features.feature import Feature, FrameBytes
from p4fabric.features.guarantees import AGREED_CLOCKS, URGENT_QUEUE, Terms
from p4fabric.topology import Topology
from p4fabric.units import Ppm, TimeNs, format_time

if TYPE_CHECKING:
    from p4fabric.app import App
    from p4fabric.workload import Workload

# A switch measures up to 2^30 ticks, and both time-outs must fit in that.
MAX_INTERVAL_NS = 200_000_000
_GROWTH_BYTES = 86  # for tags and telemetry, which bring a full Ethernet frame to 1,600


def _between(least_ns: int, most_ns: int) -> AfterValidator:
    def check(time_ns: int) -> int:
        if not least_ns <= time_ns <= most_ns:
            raise ValueError(f"it must be from {format_time(least_ns)} to {format_time(most_ns)}")
        return time_ns

    return AfterValidator(check)


_Timeout = Annotated[TimeNs, _between(1000, 500_000_000)]


class SundialSettings(Feature):
    provides = (AGREED_CLOCKS,)

    interval: Annotated[TimeNs, _between(2000, MAX_INTERVAL_NS)] | None = None
    timeout: _Timeout | None = None
    second_timeout: _Timeout | None = None  # after which the backup root elects itself
    max_drift: Annotated[Ppm, Field(gt=0, le=10_000)] = 200  # between any two oscillators
    hop_error: Annotated[TimeNs, _between(1, 100_000_000)] | None = None
    largest_frame: FrameBytes = 1600
    root: str | None = None
    replan: StrictBool = True

    @field_validator("timeout", "second_timeout")
    @classmethod
    def _check_a_message_fits(cls, timeout_ns: int | None, others: ValidationInfo) -> int | None:
        if timeout_ns is not None and "interval" in others.data:
            if others.data["interval"] is None:
                raise ValueError("give `interval` too, as its default depends on the target")
            if timeout_ns <= others.data["interval"]:
                raise ValueError("a time-out must be longer than `interval`")
        return timeout_ns

    def for_frames(self, frame_bytes: int) -> Self:
        largest_bytes = max(self.largest_frame, frame_bytes + _GROWTH_BYTES)
        return self.model_copy(update={"largest_frame": largest_bytes})

    def terms(self) -> Terms:
        return Terms(needs={URGENT_QUEUE: "its bound allows a message to wait for one frame"})

    def apps(self, topology: Topology, workload: "Workload | None") -> "list[App]":
        from p4fabric.apps.sundial import Sundial

        return [Sundial(self)]

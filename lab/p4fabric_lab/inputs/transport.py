"""A scenario's `transport` and `pfc`. What is None follows from the kind and the topology."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    BeforeValidator,
    Field,
    TypeAdapter,
    ValidationError,
    ValidationInfo,
    field_validator,
    model_validator,
)

from p4fabric.feedback import LEAST_ERROR, MOST_ERROR
from p4fabric.settings import Settings
from p4fabric.units import SizeBytes, format_size
from p4fabric_lab import limits
from p4fabric_lab.errors import suggest
from p4fabric_lab.inputs.fields import Count, Fraction, Period, Rate, Size, Whole, within
from p4fabric_lab.paths import ROCE_FRAMES, TCP_FRAMES, FrameSizes

_SHARED_KEYS = (
    *("base_rtt", "min_rate", "timeout", "payload", "recovery", "fast_retransmit"),
    *("ack_priority", "ecn", "size_hint", "handshake"),
)
_INCREASES = ("additive_increase", "rate_increase")
_RATE_KEYS = ("framing", "window", "g", "rate_increase", "hyper_increase")
_DCQCN_KEYS = (
    *_RATE_KEYS,
    "alpha_interval",
    "decrease_interval",
    "increase_interval",
    "fast_recovery_steps",
    "clamp_target",
)
_TIMELY_KEYS = (*_RATE_KEYS, "beta", "t_low", "t_high", "min_rtt")
_FEEDBACK_KEYS = ("interval", "error")


@dataclass(frozen=True)
class Traits:
    """What must be known of an algorithm to check a scenario, which does not load the engine."""

    keys: tuple[str, ...]
    is_tcp: bool = False  # unless `framing` says otherwise
    ignores_ecn: bool = False  # though its frames could echo it
    reads_stamps: bool = False
    reads_feedback: bool = False


BUILT_IN = {
    "hpcc": Traits(("eta", "max_stage", "react", *_INCREASES), reads_stamps=True),
    "powertcp": Traits(("gamma", "additive_increase"), reads_stamps=True),
    "dcqcn": Traits(_DCQCN_KEYS),
    "dcqcn+win": Traits(_DCQCN_KEYS),
    "timely": Traits(_TIMELY_KEYS),
    "timely+win": Traits(_TIMELY_KEYS),
    "dctcp": Traits(("framing", "g", "slow_start", "initial_window", *_INCREASES)),
    "reno": Traits(("framing", "initial_window"), is_tcp=True, ignores_ecn=True),
    "cubic": Traits(
        ("framing", "initial_window", "beta", "fast_convergence"), is_tcp=True, ignores_ecn=True
    ),
    "rcp": Traits(_FEEDBACK_KEYS, reads_feedback=True),
    "xcp": Traits(_FEEDBACK_KEYS, reads_feedback=True),
    "packet_pair": Traits(("g", "window_factor", "first_spacing"), is_tcp=True),
}
_OF_A_FILE = Traits((*_FEEDBACK_KEYS, "framing", "parameters"))

_Gain = Annotated[Fraction, Field(gt=0)]
_Depth = Annotated[SizeBytes, within(0, limits.MAX_BUFFER_BYTES, format_size)]
_Payload = Annotated[SizeBytes, within(64, 9000, format_size)]


class EcnSettings(Settings):
    """For ports of `rate`, which is by default the fastest host's."""

    rate: Rate | None = None
    kmin: _Depth
    kmax: _Depth | None = None
    pmax: Fraction = 1

    @model_validator(mode="after")
    def _check_order(self) -> Self:
        if self.kmax is not None and self.kmax < self.kmin:
            raise ValueError("kmax must not be below kmin")
        return self


class Transport(Settings):
    """`kind` is a built-in algorithm, or the path of a Python file."""

    kind: str = "hpcc"
    base_rtt: Period | None = None
    min_rate: Rate | None = None
    timeout: Period | None = None
    payload: _Payload | None = None
    framing: Literal["roce", "tcp"] | None = None
    recovery: Literal["go_back_n", "irn"] | None = None
    fast_retransmit: bool | None = None
    handshake: bool | None = None
    ack_priority: bool = False
    size_hint: Literal["remaining", "age"] | None = None
    ecn: list[EcnSettings] = Field(default_factory=list)
    parameters: dict[str, Any] = Field(default_factory=dict)
    interval: Annotated[Period, Field(ge=1000, le=10**9)] | None = None
    error: Annotated[Fraction, Field(ge=LEAST_ERROR, le=MOST_ERROR)] | None = None
    # Each of the rest sets the algorithm's parameter of that name.
    eta: _Gain | None = None
    max_stage: Annotated[Whole, Field(le=1000)] | None = None
    react: Literal["both", "per_ack", "per_rtt"] | None = None
    additive_increase: Size | None = None
    rate_increase: Rate | None = None
    hyper_increase: Rate | None = None
    gamma: _Gain | None = None
    window: bool | None = None
    g: _Gain | None = None
    alpha_interval: Period | None = None
    decrease_interval: Period | None = None
    increase_interval: Period | None = None
    fast_recovery_steps: Whole | None = None
    clamp_target: bool | None = None
    beta: _Gain | None = None
    t_low: Period | None = None
    t_high: Period | None = None
    min_rtt: Period | None = None
    slow_start: bool | None = None
    initial_window: Count | None = None
    fast_convergence: bool | None = None
    window_factor: Annotated[float, Field(ge=1, le=1000)] | None = None
    first_spacing: Annotated[SizeBytes, within(0, 10**7, format_size)] | None = None

    @model_validator(mode="before")
    @classmethod
    def _accept_bare_kind(cls, value: object) -> object:
        return {"kind": value} if isinstance(value, str) else value

    @field_validator("ecn", mode="before")
    @classmethod
    def _accept_one_profile(cls, value: object) -> object:
        return [value] if isinstance(value, dict) else value

    @field_validator("*")
    @classmethod
    def _check_key(cls, value: Any, info: ValidationInfo) -> Any:
        if info.field_name == "kind":
            if value not in BUILT_IN and not value.endswith(".py"):
                choices = suggest(value, BUILT_IN)
                raise ValueError(f"there is no transport {value!r}; {choices}, or a .py file")
        elif (kind := info.data.get("kind")) and value not in (None, {}):
            keys = (*_SHARED_KEYS, *BUILT_IN.get(kind, _OF_A_FILE).keys)
            if info.field_name not in keys:
                raise ValueError(f"{kind} has no such setting; it takes {', '.join(keys)}")
        return value

    @model_validator(mode="after")
    def _check_together(self) -> Self:
        if self.is_tcp and self.recovery:
            raise ValueError("TCP recovers by SACK; `recovery` is for `framing: roce`")
        if self.fast_retransmit is not None and self.goes_back_n:
            raise ValueError("`fast_retransmit` is for `recovery: irn` or `framing: tcp`")
        if self.handshake is not None and not self.is_tcp:
            raise ValueError("`handshake` is for `framing: tcp`")
        if self.additive_increase and self.rate_increase:
            raise ValueError("give additive_increase or rate_increase, not both")
        if self.t_low and self.t_high and self.t_low > self.t_high:
            raise ValueError("t_low must not be above t_high")
        if self.kind == "cubic" and self.beta == 1:
            raise ValueError("beta must be below 1, or a loss would not cut the window")
        if self.kind == "dctcp" and self.initial_window and not self.has_slow_start:
            raise ValueError("initial_window has no effect without `slow_start: true`")
        return self

    @property
    def file(self) -> Path | None:
        return None if self.kind in BUILT_IN else Path(self.kind)

    @property
    def traits(self) -> Traits:
        """A file's own are known only once it is loaded."""
        return BUILT_IN.get(self.kind, _OF_A_FILE)

    @property
    def name(self) -> str:
        """As tables and reports show it."""
        return self.file.name if self.file else self.algorithm + "+win" * self.has_window

    @property
    def algorithm(self) -> str:
        return self.kind.removesuffix("+win")

    @property
    def has_window(self) -> bool:
        return self.kind.endswith("+win") if self.window is None else self.window

    @property
    def is_tcp(self) -> bool:
        return self.framing == "tcp" if self.framing else self.traits.is_tcp

    @property
    def goes_back_n(self) -> bool:
        return not self.is_tcp and self.recovery != "irn"

    @property
    def has_slow_start(self) -> bool:
        return self.is_tcp if self.slow_start is None else self.slow_start

    @property
    def frame_sizes(self) -> FrameSizes:
        frames = TCP_FRAMES if self.is_tcp else ROCE_FRAMES
        return replace(frames, payload=self.payload or frames.payload)


class PfcSettings(Settings):
    """`threshold` is the share of the free buffer that a port of the hosts' rate may fill."""

    threshold: _Gain = 0.11
    headroom: Size | None = None


def _switch_pfc(value: object) -> object:
    try:
        return {} if TypeAdapter(bool).validate_python(value) else None
    except ValidationError:
        return value


Pfc = Annotated[PfcSettings | None, BeforeValidator(_switch_pfc)]

"""The keys of a scenario file, with their types and defaults."""

from typing import Annotated, Any, Literal

from pydantic import Field, field_validator, model_validator

from p4fabric.features import Features
from p4fabric.settings import Settings
from p4fabric.units import SizeBytes, format_size
from p4fabric_lab import limits
from p4fabric_lab.inputs.clocks import OscillatorSettings
from p4fabric_lab.inputs.fields import Count, Delay, Period, Whole, within
from p4fabric_lab.inputs.presets import PRESETS, with_preset
from p4fabric_lab.inputs.queue_model import QueueModel
from p4fabric_lab.inputs.transport import Pfc, Transport

_Buffer = Annotated[
    SizeBytes, within(limits.MIN_BUFFER_BYTES, limits.MAX_BUFFER_BYTES, format_size)
]
_Recorded = Literal[
    "queues", "throughput", "ranks", "connections", "passages", "fct.txt", "pfc.txt"
]


class ScenarioFile(Settings):
    topology: Any
    preset: Literal["low_latency"] | None = None
    duration: Period | None = None
    end_early: bool = False
    seed: Whole = 1
    buffer: _Buffer = 32 * 10**6
    queue_limit: _Buffer | None = None
    pfc: Pfc = None
    queue_model: QueueModel | None = None
    transport: Transport = Transport()
    control_latency: Delay = 50_000
    threads: Annotated[Count, Field(le=limits.MAX_THREADS)] = 1
    slowdown: Annotated[float, Field(ge=1, le=10**9)] = 1
    features: Features = Features()
    oscillators: OscillatorSettings | None = None
    program: Any = None
    apps: list[str] = Field(default_factory=list)
    acl: list[Any] = Field(default_factory=list)
    record: list[_Recorded] = Field(default_factory=list)
    queue_interval: Period | None = None
    traffic: list[Any] = Field(default_factory=list)
    faults: list[Any] = Field(default_factory=list)

    @model_validator(mode="before")
    @classmethod
    def _apply_preset(cls, given: object) -> object:
        if isinstance(given, dict) and str(given.get("preset")) in PRESETS:
            return with_preset(PRESETS[given["preset"]], given)
        return given

    @field_validator("apps", "acl", "record", "traffic", "faults", mode="before")
    @classmethod
    def _accept_no_items(cls, value: object) -> object:
        """YAML reads a list whose items are all commented out as null."""
        return [] if value is None else value

    @field_validator("features", mode="before")
    @classmethod
    def _switch_features(cls, value: object) -> object:
        """To name a feature turns it on, with or without settings, unless it is given `false`."""
        if not isinstance(value, dict):
            return {} if value is None else value
        return {
            name: {} if given is None or given is True else None if given is False else given
            for name, given in value.items()
        }

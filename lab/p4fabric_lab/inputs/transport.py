"""A scenario's `transport` and `pfc`. The target derives from the topology whatever is None."""

from typing import Annotated

from pydantic import AfterValidator, Field, field_validator, model_validator

from p4fabric.settings import Settings
from p4fabric_lab.errors import suggest
from p4fabric_lab.inputs.fields import Fraction, Period, Size, Whole


class Transport(Settings):
    kind: str = "hpcc"
    eta: Annotated[Fraction, Field(gt=0)] = 0.95
    max_stage: Annotated[Whole, Field(le=1000)] = 0
    additive_increase: Size | None = None
    base_rtt: Period | None = None

    @model_validator(mode="before")
    @classmethod
    def _accept_bare_kind(cls, value: object) -> object:
        return {"kind": value} if isinstance(value, str) else value

    @field_validator("kind")
    @classmethod
    def _check_kind(cls, kind: str) -> str:
        if kind != "hpcc":
            raise ValueError(f"there is no transport {kind!r}; {suggest(kind, ['hpcc'])}")
        return kind


def _refuse_pfc(pfc: bool) -> bool:
    if pfc:
        raise ValueError("PFC is not available; only `pfc: false` is")
    return pfc


Pfc = Annotated[bool, AfterValidator(_refuse_pfc)]

"""A scenario's `queue_model`: queues that only the simulator has."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from p4fabric.settings import Settings
from p4fabric_lab.inputs.fields import Count

TITLES = {
    "ideal_fq": "ideal bit-by-bit fair queueing",
    "sfq": "stochastic fair queueing",
    "exact_rank": "an exact queue of the scheduler's ranks",
}


class QueueModel(Settings):
    kind: Literal["ideal_fq", "sfq", "exact_rank"]
    queues: Annotated[Count, Field(le=32)] = 32

    @model_validator(mode="before")
    @classmethod
    def _accept_bare_kind(cls, value: object) -> object:
        return {"kind": value} if isinstance(value, str) else value

    @model_validator(mode="after")
    def _check_queues(self) -> Self:
        if "queues" in self.model_fields_set and self.kind != "sfq":
            raise ValueError("only sfq has `queues`")
        return self

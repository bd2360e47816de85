"""A scenario's `queue_model`: queues that only the simulator has."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from p4fabric.features import Features
from p4fabric.settings import Settings
from p4fabric_lab.inputs.fields import Count
from p4fabric_lab.inputs.place import Place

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


def check_queue_model(
    model: QueueModel | None, records_ranks: bool, features: Features, place: Place
) -> None:
    has_ranks = features.scheduler is not None
    if model and model.kind != "exact_rank" and has_ranks:
        cause = f"{model.kind} takes the place of `features.scheduler`; remove one of them"
        raise place.at("queue_model").error(cause)
    if not has_ranks and (records_ranks or (model and model.kind == "exact_rank")):
        key = "record" if records_ranks else "queue_model"
        raise place.at(key).error("there are no ranks without `features.scheduler`")

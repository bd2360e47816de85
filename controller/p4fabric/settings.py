"""The base of every model that users fill in."""

from pydantic import BaseModel, ConfigDict


class Settings(BaseModel):
    # A run uses few of the models, and building them all would slow every start.
    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)

"""How the daemon is, as the API, the metrics, the dashboard and `p4fabric status` tell it."""

from dataclasses import dataclass

from pydantic import BaseModel, Field

from p4fabric_lab.monitoring.status import Role, SwitchStatus


@dataclass(frozen=True)
class Firing:
    alert: str
    place: str
    since_ns: int
    value: float | None
    detail: str


class StorageHealth(BaseModel):
    path: str
    error: str | None = Field(description="Why rows cannot be written now.")
    size_bytes: int
    files: int
    committed_ns: int | None = Field(description="The Unix time of the last commit.")
    written_rows: int = Field(description="Since this controller became the primary.")
    dropped_rows: int = Field(description="Those that could be neither written nor held.")


class Health(BaseModel):
    version: str
    role: Role
    ready: bool = Field(description="It is the primary, and has programmed every switch.")
    uptime_ns: int
    problems: list[str] = Field(description="What needs attention besides the alerts.")
    switches: list[SwitchStatus]
    links: int
    down_links: list[tuple[str, str]]
    storage: StorageHealth
    alerts: list[Firing]

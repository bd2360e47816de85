"""The HTTP API. Its OpenAPI document is made from these declarations."""

import asyncio
import logging
import time
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Depends, HTTPException, Query, Response
from fastapi.security import HTTPBearer
from prometheus_client import generate_latest
from pydantic import BaseModel, Field

from p4fabric.units import parse_period_ns
from p4fabric_lab.errors import BadInputError
from p4fabric_lab.monitoring.health import Firing, Health
from p4fabric_lab.monitoring.limits import MAX_WINDOW_NS
from p4fabric_lab.monitoring.settings import Sql
from p4fabric_lab.monitoring.state import State
from p4fabric_lab.monitoring.web.guard import QUERY_PATH
from p4fabric_lab.monitoring.web.metrics import metrics_of
from p4fabric_lab.monitoring.web.queries import Queries
from p4fabric_lab.store.window import recent

# The guard checks the token. This only puts it in the document.
_NEEDS_TOKEN = [Depends(HTTPBearer(auto_error=False))]
_MEDIA_TYPES = {"json": "application/json", "csv": "text/csv"}
_METRICS_TYPE = "text/plain; version=0.0.4"
_LOG = logging.getLogger(__name__)


class Problem(BaseModel):
    detail: str


class Probe(BaseModel):
    ok: bool


class Link(BaseModel):
    ends: tuple[str, str]
    ports: tuple[int, int]
    rate_bps: int
    delay_ns: int
    up: bool


class Cabling(BaseModel):
    hosts: dict[str, str] = Field(description="Each host's address.")
    switches: list[str]
    links: list[Link]


class Finding(BaseModel):
    time_ns: int = Field(description="The Unix time at which it began.")
    kind: str
    place: str | None
    detail: str | None


class SqlQuery(BaseModel, extra="forbid"):
    sql: Sql = Field(description="A DuckDB query, such as SHOW TABLES.")
    format: Literal["json", "csv"] = "json"


class Alert(BaseModel):
    name: str
    firing: list[Firing]
    silenced_until_ns: int | None
    error: str | None = Field(description="Why the rule could not be evaluated.")


class Silence(BaseModel, extra="forbid"):
    duration: str = Field(description="Such as 30min, up to 1d. 0 ends the silence.")


def period_ns(text: str, least_ns: int = 10**9) -> int:
    try:
        value_ns = parse_period_ns(text)
    except ValueError as error:
        raise HTTPException(422, str(error)) from None
    if not least_ns <= value_ns <= MAX_WINDOW_NS:
        raise HTTPException(422, f"the time must be from {least_ns // 10**9} s to 1 d")
    return value_ns


def _problem(status: int, text: str) -> dict[int | str, dict[str, Any]]:
    return {status: {"description": text, "model": Problem}}


def probe_routes(state: State) -> APIRouter:
    router, registry = APIRouter(tags=["Monitoring"]), metrics_of(state)

    @router.get("/healthz")
    async def liveness() -> Probe:
        """Answers whenever the controller's event loop is running."""
        return Probe(ok=True)

    @router.get("/readyz", responses={503: {"description": "Not ready", "model": Probe}})
    async def readiness(response: Response) -> Probe:
        """200 if this is the primary and every switch is programmed."""
        is_ready = state.health().ready
        response.status_code = 200 if is_ready else 503
        return Probe(ok=is_ready)

    @router.get("/metrics", response_class=Response)
    async def metrics() -> Response:
        """Metrics in Prometheus's text format."""
        return Response(generate_latest(registry), media_type=_METRICS_TYPE)

    return router


def fabric_routes(state: State) -> APIRouter:
    router, queries = APIRouter(tags=["Fabric"]), Queries()
    reading = asyncio.Lock()  # as the decoders need the same threads

    @router.get("/api/v1/status")
    async def status() -> Health:
        """The controller, each switch, the store and the alerts that are firing."""
        return state.health()

    @router.get("/api/v1/topology")
    async def topology() -> Cabling:
        """The nodes, and each link with whether it is up."""
        cabled = state.daemon.topology
        down = set(map(frozenset, state.daemon.status().down_links))
        return Cabling(
            hosts={host.name: str(host.ip) for host in cabled.hosts},
            switches=list(cabled.switches),
            links=[
                Link(
                    ends=(link.node, link.peer),
                    ports=(link.number, link.peer_number),
                    rate_bps=link.rate_bps,
                    delay_ns=link.delay_ns,
                    up={link.node, link.peer} not in down,
                )
                for link in cabled.links
            ],
        )

    @router.get("/api/v1/findings")
    async def findings(
        window: Annotated[str, Query(description="How far back to look.")] = "1h",
        limit: Annotated[int, Query(ge=1, le=10_000)] = 100,
    ) -> list[Finding]:
        """Findings that began or changed lately, newest first."""
        since_ns = time.time_ns() - period_ns(window)

        def read() -> list[Finding]:
            with recent(state.plan.folder, since_ns, ["findings"]) as database:
                sql = f"FROM findings ORDER BY time_ns DESC LIMIT {limit}"
                return [Finding(**row) for row in database.rows(sql)] if database.names else []

        async with reading:
            return await asyncio.to_thread(read)

    @router.post(
        QUERY_PATH,
        response_model=list[dict[str, Any]],
        responses=_problem(400, "The query is wrong or too large") | _problem(504, "Too slow"),
    )
    async def query(request: SqlQuery) -> Response:
        """SQL over the stored tables. It can read no other file, and change nothing."""
        answer, damaged = await queries.answer(state.plan.folder, request.sql, request.format)
        headers = {"p4fabric-damaged-files": str(damaged)} if damaged else None
        return Response(answer, headers=headers, media_type=_MEDIA_TYPES[request.format])

    return router


def control_routes(state: State) -> APIRouter:
    router, alerts = APIRouter(prefix="/api/v1", tags=["Control"]), state.alerts

    def describe(name: str) -> Alert:
        return Alert(
            name=name,
            firing=[each for each in alerts.firing if each.alert == name],
            silenced_until_ns=alerts.silenced_until_ns[name] if alerts.is_silenced(name) else None,
            error=alerts.errors.get(name),
        )

    @router.get("/alerts", name="alerts")
    async def list_alerts() -> list[Alert]:
        """Every alert, and the places where it is firing."""
        return [describe(name) for name in alerts.names]

    @router.put(
        "/alerts/{name}/silence",
        dependencies=_NEEDS_TOKEN,
        responses=_problem(404, "There is no such alert"),
    )
    async def silence(name: str, request: Silence) -> Alert:
        """Keep an alert from the webhook for a time. It is still logged and stored."""
        if name not in alerts.names:
            raise HTTPException(404, "there is no such alert")
        alerts.silenced_until_ns[name] = time.time_ns() + period_ns(request.duration, 0)
        _LOG.info("alert silenced", extra={"alert": name, "duration": request.duration})
        return describe(name)

    @router.post(
        "/reload",
        dependencies=_NEEDS_TOKEN,
        responses=_problem(400, "The config is bad, and the old one stays"),
    )
    async def reload() -> Health:
        """Read the config again, as SIGHUP does."""
        try:
            await state.daemon.reload()
        except BadInputError as error:
            raise HTTPException(400, str(error)) from None
        return state.health()

    return router

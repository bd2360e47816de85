"""The pages, and the scripts that they load. All come from this server."""

import asyncio
import time
from importlib.resources import files
from typing import Annotated

from fastapi import APIRouter, HTTPException, Query, Request, Response
from fastapi.responses import FileResponse, HTMLResponse

from p4fabric_lab.monitoring.state import State
from p4fabric_lab.monitoring.web.api import period_ns
from p4fabric_lab.monitoring.web.api_docs import render_docs
from p4fabric_lab.monitoring.web.board import Choice, render_board
from p4fabric_lab.report.layout import PLOTLY, plotly_path, render

_WINDOWS = ("1 min", "5 min", "15 min", "1 h", "6 h", "1 d")
_FRESH_S = 1

HostName = Annotated[str, Query(max_length=64)]


def page_routes(state: State) -> APIRouter:
    router = APIRouter(include_in_schema=False, default_response_class=HTMLResponse)
    scripts = {
        PLOTLY: plotly_path(),
        "charts.js": files("p4fabric_lab.report") / "charts.js",
        "dashboard.js": files(__package__) / "pages/dashboard.js",
    }
    # However many are looking, one board is drawn at a time, and those who ask alike share it.
    drawing = asyncio.Lock()
    latest: tuple[Choice | None, float, str] = None, 0, ""

    @router.get("/")
    async def dashboard() -> str:
        return render(
            "monitoring/web/pages/dashboard.html.jinja",
            title="p4fabric",
            subtitle="dashboard",
            version=state.version,
            windows=_WINDOWS,
            hosts=state.daemon.topology.hosts,
        )

    @router.get("/board")
    async def board(window: str = "5min", src: HostName = "", dst: HostName = "") -> str:
        nonlocal latest
        choice = Choice(period_ns(window), src.strip(), dst.strip())
        async with drawing:
            if latest[0] != choice or time.monotonic() > latest[1] + _FRESH_S:
                given = state.plan.folder, state.daemon.topology, state.health(), choice
                html = await asyncio.to_thread(render_board, *given)
                latest = choice, time.monotonic(), html
            return latest[2]

    @router.get("/docs")
    async def docs(request: Request) -> str:
        return render_docs(request.app.openapi())

    @router.get("/static/{name}")
    async def script(name: str) -> Response:
        if name not in scripts:
            raise HTTPException(404)
        return FileResponse(str(scripts[name]), media_type="text/javascript")

    return router

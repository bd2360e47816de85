"""The HTTP server, as a task of the controller's event loop."""

import asyncio
import os
import socket
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager

import duckdb
import uvicorn
from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from uvicorn.protocols.http.h11_impl import H11Protocol

from p4fabric_lab.console import printable
from p4fabric_lab.errors import BadInputError
from p4fabric_lab.monitoring import limits
from p4fabric_lab.monitoring.state import State
from p4fabric_lab.monitoring.web.api import control_routes, fabric_routes, probe_routes
from p4fabric_lab.monitoring.web.dashboard import page_routes
from p4fabric_lab.monitoring.web.guard import Guard
from p4fabric_lab.results.fragments import UNREADABLE


class _Server(uvicorn.Server):
    def __init__(self, config: uvicorn.Config) -> None:
        super().__init__(config)
        self.stopping = asyncio.Event()

    async def main_loop(self) -> None:
        """uvicorn's own polls for the end."""
        await self.stopping.wait()

    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        """Signals are the daemon's."""
        yield


class _Connection(H11Protocol):
    """uvicorn would wait for ever for a request's headers, while holding a connection's place."""

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._watch()

    def connection_lost(self, exc: Exception | None) -> None:
        self._timer.cancel()
        super().connection_lost(exc)

    def _watch(self) -> None:
        self._timer = self.loop.call_later(limits.ARRIVAL_TIMEOUT_S, self._check, self.cycle)

    def _check(self, former_request: object) -> None:
        if self.cycle is former_request and (not self.cycle or self.cycle.response_complete):
            self.transport.close()
        else:
            self._watch()


def _application(state: State) -> FastAPI:
    # FastAPI's own pages of docs load their scripts from another site.
    app = FastAPI(
        title="p4fabric",
        version=state.version,
        description="Times are Unix nanoseconds, and sizes are bytes.",
        docs_url=None,
        redoc_url=None,
        generate_unique_id_function=lambda route: route.name,
    )
    for routes in (fabric_routes, control_routes, probe_routes, page_routes):
        app.include_router(routes(state))

    @app.exception_handler(RequestValidationError)
    async def refuse(_: Request, error: RequestValidationError) -> JSONResponse:
        """FastAPI's own answer repeats the input, and fails on some."""
        details = [
            {"loc": [printable(str(key)) for key in e["loc"]], "msg": e["msg"], "type": e["type"]}
            for e in error.errors()[:10]
        ]
        return JSONResponse({"detail": details}, 422)

    async def lack_store(_: Request, error: Exception) -> JSONResponse:
        return JSONResponse({"detail": printable(str(error))}, 503)

    for kind in (BadInputError, duckdb.Error, *UNREADABLE):
        app.add_exception_handler(kind, lack_store)
    return app


@asynccontextmanager
async def serving(state: State) -> AsyncIterator[str]:
    """Gives the server's URL."""
    (host, port), tls = state.plan.listen, state.plan.certificate_and_key
    family, name = (socket.AF_INET6, f"[{host}]") if host.version == 6 else (socket.AF_INET, host)
    try:
        listener = socket.create_server((str(host), port), family=family)
    except OSError as error:
        cause = os.strerror(error.errno or 0)
        raise BadInputError(f"http.listen: cannot listen on {name}:{port}: {cause}") from None
    config = uvicorn.Config(
        Guard(_application(state), lambda: state.plan),
        interface="asgi3",
        http=_Connection,
        ws="none",
        lifespan="off",
        log_config=None,
        access_log=False,
        proxy_headers=False,
        limit_concurrency=limits.MAX_CONNECTIONS,
        h11_max_incomplete_event_size=limits.MAX_HEAD_BYTES,
        timeout_graceful_shutdown=1,
        ssl_certfile=tls[0] if tls else None,
        ssl_keyfile=tls[1] if tls else None,
    )
    server = _Server(config)
    with listener:
        task = asyncio.create_task(server.serve([listener]))
        try:
            yield f"{'https' if tls else 'http'}://{name}:{listener.getsockname()[1]}"
        finally:
            server.stopping.set()
            await task

"""Decides who may ask what, before any route sees the request.

Loopback keeps other machines out, but not a page from elsewhere in the operator's browser. Such a
page can post a form here, embed an address, or point its own name at 127.0.0.1 (DNS rebinding). The
browser tells of the first two in Origin and Sec-Fetch-Site, and of the third in Host.
"""

import asyncio
import base64
import re
from collections.abc import Callable
from secrets import compare_digest

from starlette.datastructures import Headers, MutableHeaders
from starlette.exceptions import HTTPException
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from p4fabric_lab.monitoring.limits import ARRIVAL_TIMEOUT_S, MAX_BODY_BYTES, MAX_HEAD_BYTES
from p4fabric_lab.monitoring.plan import MonitorPlan

QUERY_PATH = "/api/v1/query"

_PROBES = ("/healthz", "/readyz")
_PAGES = ("/", "/docs")
_LOOPBACK_HOST = re.compile(r"(localhost|127(\.\d{1,3}){3}|\[::1\])(:\d+)?", re.IGNORECASE)
_SAFETY_HEADERS = {
    # plotly.js writes styles, and draws its downloads through blobs.
    "content-security-policy": (
        "default-src 'none'; script-src 'self'; connect-src 'self'; style-src 'unsafe-inline'; "
        "img-src data: blob:; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "x-content-type-options": "nosniff",
    "cross-origin-resource-policy": "same-origin",
    "referrer-policy": "no-referrer",
    "cache-control": "no-store",
}


class Guard:
    def __init__(self, app: ASGIApp, plan: Callable[[], MonitorPlan]) -> None:
        self._app, self._plan = app, plan

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_safely(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                for name, value in _SAFETY_HEADERS.items():
                    headers.setdefault(name, value)
            await send(message)

        async def replay() -> Message:
            return unread.pop() if unread else await receive()

        try:
            headers = Headers(scope=scope)
            _check_size(scope, headers)
            _check_site(scope, headers)
            self._check_token(scope, headers)
            unread = [{"type": "http.request", "body": await _read_body(receive)}]
        except HTTPException as refusal:
            extra = {"connection": "close", **(refusal.headers or {})}
            response = JSONResponse({"detail": refusal.detail}, refusal.status_code, extra)
            await response(scope, receive, send_safely)
        else:
            await self._app(scope, replay, send_safely)

    def _check_token(self, scope: Scope, headers: Headers) -> None:
        plan, path = self._plan(), scope["path"]
        scheme, secret = _credentials(headers.get("authorization", ""))
        is_right = plan.token is not None and compare_digest(secret, plan.token.encode())
        if scope["method"] not in ("GET", "HEAD") and path != QUERY_PATH:
            if plan.token is None:
                raise HTTPException(403, "changes need a token, and http.token_file is not set")
            # A browser repeats a password by itself, whichever page is asking.
            if not is_right or scheme != "bearer":
                text = "changes need the header Authorization: Bearer TOKEN"
                raise HTTPException(401, text, {"www-authenticate": "Bearer"})
        elif is_right or path in _PROBES:
            return
        elif not plan.listen.host.is_loopback:
            text = "give the token, as a bearer token or as the password"
            raise HTTPException(401, text, {"www-authenticate": 'Basic realm="p4fabric"'})
        elif not _LOOPBACK_HOST.fullmatch(headers.get("host", "")):
            raise HTTPException(403, "without the token, ask for localhost or a loopback address")


def _credentials(header: str) -> tuple[str, bytes]:
    scheme, _, secret = header.partition(" ")
    if (scheme := scheme.lower()) != "basic":
        return scheme, secret.strip().encode("latin-1")
    try:
        return scheme, base64.b64decode(secret).partition(b":")[2]
    except ValueError:
        return scheme, b""


def _check_size(scope: Scope, headers: Headers) -> None:
    head = [scope["raw_path"], scope["query_string"], *(n + v for n, v in headers.raw)]
    if sum(map(len, head)) > MAX_HEAD_BYTES:
        raise HTTPException(431, f"the address and headers are limited to {MAX_HEAD_BYTES:,} bytes")
    _check_body_size(int(headers.get("content-length", 0)))


def _check_body_size(size_bytes: int) -> None:
    if size_bytes > MAX_BODY_BYTES:
        raise HTTPException(413, f"a request's body is limited to {MAX_BODY_BYTES:,} bytes")


def _check_site(scope: Scope, headers: Headers) -> None:
    origin = headers.get("origin")
    is_foreign = headers.get("sec-fetch-site", "none") not in ("none", "same-origin") or (
        origin is not None and origin.partition("://")[2] != headers.get("host")
    )
    follows_link = (
        scope["method"] == "GET"
        and scope["path"] in _PAGES
        and headers.get("sec-fetch-dest") == "document"
    )
    if is_foreign and not follows_link:
        raise HTTPException(403, "pages of other sites may not use this server")


async def _read_body(receive: Receive) -> bytes:
    body, has_more = b"", True
    try:
        async with asyncio.timeout(ARRIVAL_TIMEOUT_S):
            while has_more:
                message = await receive()
                body += message.get("body", b"")
                _check_body_size(len(body))
                has_more = message.get("more_body", False)
    except TimeoutError:
        raise HTTPException(408, f"the body took over {ARRIVAL_TIMEOUT_S} s to arrive") from None
    return body

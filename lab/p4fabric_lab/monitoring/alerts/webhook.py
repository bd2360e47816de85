"""Posts notices in order, and tries again while the receiver is away."""

import asyncio
import logging
from collections import deque
from collections.abc import Callable, Mapping
from http import HTTPStatus
from typing import TYPE_CHECKING

from p4fabric_lab.monitoring.limits import MAX_WAITING_NOTICES

if TYPE_CHECKING:
    import httpx

_TIMEOUT_S = 5
_FIRST_WAIT_S, _LONGEST_WAIT_S = 0.25, 30
_WORTH_REPEATING = (HTTPStatus.REQUEST_TIMEOUT, HTTPStatus.TOO_MANY_REQUESTS)
_LOG = logging.getLogger(__name__)


def _new_client() -> "httpx.AsyncClient":
    """The library and its certificate authorities are slow to load, and may never be needed."""
    import httpx

    return httpx.AsyncClient(trust_env=False)


class Webhook:
    """Its address often holds a secret, so no message repeats it."""

    def __init__(self, url: Callable[[], str | None]) -> None:
        self.delivered = self.dropped = 0
        self.error: str | None = None
        self._url = url
        self._waiting: deque[Mapping[str, object]] = deque(maxlen=MAX_WAITING_NOTICES)
        self._has_more = asyncio.Event()

    def send(self, notice: Mapping[str, object]) -> None:
        if self._url():
            self.dropped += len(self._waiting) == MAX_WAITING_NOTICES
            self._waiting.append(notice)
            self._has_more.set()

    async def run(self) -> None:
        await self._has_more.wait()
        async with await asyncio.to_thread(_new_client) as client:
            while await self._has_more.wait():
                while self._waiting:
                    await self._deliver(client, self._waiting.popleft())
                self._has_more.clear()

    async def _deliver(self, client: "httpx.AsyncClient", notice: Mapping[str, object]) -> None:
        import httpx

        wait_s = _FIRST_WAIT_S
        while url := self._url():
            try:
                # Streamed, so that the receiver's answer is never read into memory.
                async with (
                    asyncio.timeout(_TIMEOUT_S),
                    client.stream("POST", url, json=notice) as r,
                ):
                    status = r.status_code
            except (httpx.HTTPError, TimeoutError) as error:
                self._fail(f"the webhook did not answer ({type(error).__name__})")
            else:
                if httpx.codes.is_success(status):
                    self.delivered += 1
                    break
                self._fail(f"the webhook answered {status}")
                if not httpx.codes.is_server_error(status) and status not in _WORTH_REPEATING:
                    self.dropped += 1
                    return
            await asyncio.sleep(wait_s)
            wait_s = min(2 * wait_s, _LONGEST_WAIT_S)
        self.error = None

    def _fail(self, error: str) -> None:
        if error != self.error:
            _LOG.warning("an alert was not delivered", extra={"error": error})
        self.error = error

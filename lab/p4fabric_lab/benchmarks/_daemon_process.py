"""`p4fabric serve` as a child process, seen as an operator sees it."""

import asyncio
import json
import sysconfig
import time
from collections import Counter
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any

import httpx
from prometheus_client.parser import text_string_to_metric_families

from p4fabric_lab.errors import RunError

_COMMAND = Path(sysconfig.get_path("scripts")) / "p4fabric"
_POLL_S = 0.02
_PATIENCE_S = 300


def write_config(path: Path, keys: Mapping[str, object]) -> None:
    path.write_text(json.dumps({"http": {"listen": "127.0.0.1:0"}, **keys}))


class DaemonProcess:
    def __init__(self, process: asyncio.subprocess.Process, log: Path) -> None:
        self.process, self._log = process, log

    def logged(self, message: str) -> list[dict[str, Any]]:
        lines = self._log.read_text().split("\n")[:-1]
        records = (json.loads(line) for line in lines if line.startswith("{"))
        return [record for record in records if record["message"].startswith(message)]

    async def until(self, condition: Callable[[], object], poll_s: float = _POLL_S) -> None:
        """`condition` may be a coroutine function."""
        for _ in range(round(_PATIENCE_S / poll_s)):
            outcome = condition()
            if await outcome if isinstance(outcome, Awaitable) else outcome:
                return
            if self.process.returncode is not None:
                break
            await asyncio.sleep(poll_s)
        raise RunError(f"the daemon did not get there; it logged:\n{self._log.read_text()[-2000:]}")

    async def get(self, path: str) -> httpx.Response:
        await self.until(lambda: self.logged("serving HTTP"))
        url = self.logged("serving HTTP")[0]["url"]
        async with httpx.AsyncClient(trust_env=False, verify=False, timeout=_PATIENCE_S) as client:
            return await client.get(url + path)

    async def is_ready(self) -> bool:
        """Whether it is the primary, and every switch holds all that it should."""
        status = (await self.get("/api/v1/status")).json()
        return all(switch["state"] == "ready" for switch in status["switches"])

    async def totals(self) -> Counter[str]:
        """Each counter, over all switches."""
        families = text_string_to_metric_families((await self.get("/metrics")).text)
        return Counter(
            {
                family.name.removeprefix("p4fabric_"): int(sum(s.value for s in family.samples))
                for family in families
                if family.type == "counter"
            }
        )

    def cpu_s(self) -> float:
        """Of all its threads. Linux numbers a process's CPU clock so."""
        return time.clock_gettime(~self.process.pid << 3 | 2)

    def resident_bytes(self, kind: str = "VmRSS") -> int:
        """`RssAnon` leaves out the pages of libraries, which come in as their code is first run."""
        lines = Path(f"/proc/{self.process.pid}/status").read_text().splitlines()
        return next(1024 * int(line.split()[1]) for line in lines if line.startswith(kind))


@asynccontextmanager
async def daemon_process(config: Path, log: Path) -> AsyncIterator[DaemonProcess]:
    # It must not outlive a benchmark that is killed.
    command = "setpriv", "--pdeathsig", "KILL", _COMMAND, "serve", config
    with log.open("w") as file:
        process = await asyncio.create_subprocess_exec(*command, stderr=file)
    try:
        yield DaemonProcess(process, log)
    finally:
        if process.returncode is None:
            process.kill()
        await process.wait()

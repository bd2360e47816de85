"""Runs a user's SQL in a process of its own, so that no query can stall or exhaust the daemon."""

import asyncio
import sys
from asyncio.subprocess import PIPE
from contextlib import suppress
from pathlib import Path

from fastapi import HTTPException

from p4fabric.units import format_size
from p4fabric_lab.monitoring import limits

# Arrow's own allocator reserves address space that the worker's limit would count.
_ENVIRONMENT = {"ARROW_DEFAULT_MEMORY_POOL": "system", "MALLOC_ARENA_MAX": "2"}


class Queries:
    def __init__(self) -> None:
        self._turns = asyncio.Semaphore(limits.MAX_QUERIES)

    async def answer(self, folder: Path, sql: str, output_format: str) -> tuple[bytes, int]:
        """With the number of damaged files, whose rows it lacks."""
        try:
            async with asyncio.timeout(limits.QUERY_TIMEOUT_S), self._turns:
                return await _run(folder, sql, output_format)
        except TimeoutError:
            text = f"there was no answer in {limits.QUERY_TIMEOUT_S} s; p4fabric query has no limit"
            raise HTTPException(504, text) from None


async def _run(folder: Path, sql: str, output_format: str) -> tuple[bytes, int]:
    worker = await asyncio.create_subprocess_exec(
        *(sys.executable, "-I", "-Xutf8", "-m", f"{__package__}.query_worker"),
        *(folder, output_format),
        stdin=PIPE,
        stdout=PIPE,
        stderr=PIPE,
        env=_ENVIRONMENT,
    )
    assert worker.stdin
    assert worker.stdout
    assert worker.stderr
    try:
        worker.stdin.write(sql.encode(errors="replace"))
        worker.stdin.close()
        try:
            await worker.stdout.readexactly(limits.MAX_ANSWER_BYTES + 1)
        except asyncio.IncompleteReadError as whole:
            answer = whole.partial
        else:
            most = format_size(limits.MAX_ANSWER_BYTES)
            raise HTTPException(400, f"the answer is over {most}; add a LIMIT")
        message = (await worker.stderr.read()).decode(errors="replace").strip()
        if status := await worker.wait():
            known = message.rpartition("\n")[2] if status == 2 else "the query ran out of memory"
            raise HTTPException(400, known)
        return answer, sum(line.startswith("note: ") for line in message.splitlines())
    finally:
        with suppress(ProcessLookupError):
            worker.kill()
        await worker.communicate()

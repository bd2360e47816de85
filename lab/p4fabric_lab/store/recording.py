"""Moves a recorder's rows to the store, for one term as the primary.

The disk is touched only from threads, so a slow or full one never holds the controller up. Rows
that cannot be written wait in memory up to a limit, past which they become a row of `gaps`.
"""

import asyncio
import logging
import time
from collections import Counter
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

import pyarrow as pa
import pyarrow.compute as pc

from p4fabric.failure import Failure
from p4fabric.tables import SCHEMAS, NewRows, Recorder
from p4fabric.topology import Topology
from p4fabric_lab.errors import BadInputError
from p4fabric_lab.results.fragments import UNREADABLE
from p4fabric_lab.results.tables import links_table
from p4fabric_lab.store.compaction import Retention
from p4fabric_lab.store.manifest import KEY, REVISED_NS, instants
from p4fabric_lab.store.tables import DAEMON_SCHEMAS, hosts_of
from p4fabric_lab.store.writer import Rows, Store

T = TypeVar("T")

MAX_UNWRITTEN_BYTES = 32 * 10**6
# A crash loses at most this, and the time that one commit takes.
_COMMIT_PERIOD_S = 0.4
_COMPACTION_PERIOD_S = 2
_SLOW_COMMIT_S = 5
_CLOCK_STEP_NS = 10**9
_LOSS_LABELS = ["upstream", "downstream", "cause"]
_LOG = logging.getLogger(__name__)


class Recording:
    def __init__(
        self, folder: Path, retention: Retention, recorder: Recorder, origin_unix_ns: int
    ) -> None:
        self.retention = retention
        self.store: Store | None = None
        self.failure = Failure()
        self.written_rows = self.dropped_rows = 0
        self.losses = Counter[tuple[str, ...]]()  # by upstream, downstream and cause
        self._folder, self._recorder, self._origin_ns = folder, recorder, origin_unix_ns
        self._began_ns = self._written_until_ns = time.time_ns()
        self._boot_ns = _boot_unix_ns()
        self._schemas = dict(DAEMON_SCHEMAS)
        self._waiting: dict[tuple[str, bool], pa.Table] = {}  # by table, and whether revised
        self._lost: dict[str, tuple[int, int]] = {}  # from and until
        self._has_written: set[str] = set()
        self._topology: Topology | None = None
        self._stopping = asyncio.Event()
        # Of its own, so that a commit never waits behind the API's queries.
        self._threads = ThreadPoolExecutor(2, "store")

    def add(self, table: str, **row: object) -> None:
        """A row whose times are Unix times already."""
        schema = (SCHEMAS | DAEMON_SCHEMAS)[table]
        self._keep(table, pa.Table.from_pylist([row], schema))

    def stop(self) -> None:
        """`run` returns after one more commit."""
        self._stopping.set()

    async def run(self, topology: Callable[[], Topology]) -> None:
        compactor = asyncio.create_task(self._compact())
        try:
            while True:
                is_last, began_s = self._stopping.is_set(), time.monotonic()
                self._describe(topology())
                self._gather()
                await self._commit()
                if is_last:
                    break
                await self._pause(began_s + _COMMIT_PERIOD_S - time.monotonic())
        finally:
            compactor.cancel()
            await asyncio.to_thread(self._threads.shutdown)
            if self.store:
                self.store.close()

    async def _pause(self, duration_s: float) -> None:
        with suppress(TimeoutError):
            await asyncio.wait_for(self._stopping.wait(), max(duration_s, 0.01))

    def _in_thread(self, job: Callable[..., T], *arguments: object) -> asyncio.Future[T]:
        return asyncio.get_running_loop().run_in_executor(self._threads, job, *arguments)

    def _describe(self, topology: Topology) -> None:
        if topology is not self._topology:
            self._topology = topology
            self._waiting["hosts", False] = hosts_of(topology)
            self._waiting["links", False] = links_table(topology)
            self._has_written -= {"hosts", "links"}

    def _follow_clock(self) -> None:
        """The recorder's clock is never set. Rules look for rows by one that is, as by NTP."""
        if abs(step_ns := _boot_unix_ns() - self._boot_ns) > _CLOCK_STEP_NS:
            _LOG.warning("the clock was set", extra={"step_ns": step_ns})
            self._boot_ns += step_ns
            self._origin_ns += step_ns

    def _gather(self) -> None:
        self._follow_clock()
        for name, new in self._recorder.drain().items():
            self._schemas[name] = new.schema
            for rows in self._tables_of(name, new):
                for column in instants(new.schema):
                    shifted = pc.add(rows[column], self._origin_ns)
                    rows = rows.set_column(rows.column_names.index(column), column, shifted)
                self._keep(name, rows)
                if name == "losses":
                    self._count_losses(rows)

    def _tables_of(self, name: str, new: NewRows) -> list[pa.Table]:
        added = pa.Table.from_batches(new.batches, new.schema).combine_chunks()
        tables = [added] if len(added) else []
        try:
            return [*tables, _revisions(new, self._began_ns)] if new.revised else tables
        except (pa.ArrowException, OverflowError, UnicodeError) as error:
            if not self.dropped_rows:
                fields = {"table": name, "error": str(error)}
                _LOG.error("an app's rows do not fit their columns", extra=fields)
            self._drop(name, len(new.revised))
            return tables

    def _count_losses(self, rows: pa.Table) -> None:
        groups = rows.group_by(_LOSS_LABELS, use_threads=False).aggregate([([], "count_all")])
        for group in groups.to_pylist():
            self.losses[tuple(group[label] or "" for label in _LOSS_LABELS)] += group["count_all"]

    def _keep(self, name: str, rows: pa.Table) -> None:
        key = name, KEY in rows.column_names
        if key in self._waiting:
            rows = pa.concat_tables([self._waiting[key], rows]).combine_chunks()
        self._waiting[key] = rows

    def _shed(self) -> None:
        """The largest table goes first, so that findings outlast per-packet rows."""
        while sum(rows.nbytes for rows in self._waiting.values()) > MAX_UNWRITTEN_BYTES:
            key = max(self._waiting, key=lambda key: self._waiting[key].nbytes)
            self._drop(key[0], len(self._waiting.pop(key)))

    def _drop(self, table: str, rows: int) -> None:
        self.dropped_rows += rows
        since_ns, _ = self._lost.get(table, (self._written_until_ns, 0))
        self._lost[table] = since_ns, time.time_ns()

    async def _on_disk(self, job: Callable[..., T], *arguments: object) -> T:
        working = self._in_thread(job, *arguments)
        while not (await asyncio.wait([working], timeout=_SLOW_COMMIT_S))[0]:
            self._fail("the disk does not answer")
            self._gather()
            self._shed()
        return working.result()

    async def _commit(self) -> None:
        batch: Mapping[tuple[str, bool], pa.Table] = {}
        try:
            store = self.store or await self._open()
            store.retention = self.retention
            while self._lost:
                self._mark_gap(*self._lost.popitem(), "unwritten")
            batch, self._waiting, now_ns = self._waiting, {}, time.time_ns()
            new = [
                Rows(name, rows, not (name in self._has_written or instants(rows.schema)))
                for (name, _), rows in batch.items()
            ]
            await self._on_disk(store.commit, dict(self._schemas), new, now_ns)
        except (*UNREADABLE, BadInputError) as error:
            later, self._waiting = self._waiting, dict(batch)
            for (name, _), rows in later.items():
                self._keep(name, rows)
            self._shed()
            is_locked = isinstance(error, BlockingIOError)
            reason = getattr(error, "strerror", None) or str(error)
            self._fail("another controller is writing there" if is_locked else reason)
        else:
            self._written_until_ns = now_ns
            self.written_rows += sum(map(len, batch.values()))
            self._has_written |= {name for name, _ in batch}
            if self.failure:
                _LOG.info("storage works again", extra={"dropped_rows": self.dropped_rows})
            self.failure.clear()

    async def _open(self) -> Store:
        self.store = store = await self._on_disk(Store, self._folder, self.retention)
        if (until_ns := store.manifest.until_ns) is not None:
            # The epochs that were still open at the last commit are missing too.
            since_ns = min(until_ns, self._began_ns) - self._recorder.lag_ns
            self._mark_gap("all", (since_ns, self._began_ns), "no_controller")
        return store

    def _mark_gap(self, table: str, span_ns: tuple[int, int], reason: str) -> None:
        span = dict(zip(("time_ns", "until_ns"), span_ns, strict=True))
        self.add("gaps", **span, table_name=table, place="fabric", reason=reason)

    def _fail(self, reason: str) -> None:
        message = f"cannot write to {self._folder}: {reason}"
        if message != self.failure.reason:
            _LOG.error("storage is failing; forwarding goes on", extra={"error": message})
        self.failure.note(message)

    async def _compact(self) -> None:
        while True:
            await asyncio.sleep(_COMPACTION_PERIOD_S)
            try:
                while self.store and not self.failure:
                    if not await self._in_thread(self.store.compact, time.time_ns()):
                        break
            except UNREADABLE as error:
                _LOG.warning("files could not be merged", extra={"error": str(error)})
                await asyncio.sleep(60)


def _boot_unix_ns() -> int:
    return time.time_ns() - time.monotonic_ns()


def _revisions(new: NewRows, term: int) -> pa.Table:
    revised = pa.Table.from_pylist(list(new.revised.values()), new.schema)
    # A key may come again in another term, for another row.
    keys = pa.array([f"{term} {key!r}" for key in new.revised])
    times = pa.repeat(time.time_ns(), len(revised))
    return revised.append_column(KEY, keys).append_column(REVISED_NS, times)

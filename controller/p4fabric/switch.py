"""One switch, as apps see it: its entries, its answers to commands, and whether it is there."""

import asyncio
import itertools
import logging
from collections import Counter
from collections.abc import Awaitable, Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import partial

from finsy.proto import p4r

from p4fabric.commands import Op, Reply, Target, encode_command
from p4fabric.connection import Backlogs, Connection, RequestRefusedError, SwitchUnreachableError
from p4fabric.entries import Entry, EntrySet, Match
from p4fabric.failure import Failure
from p4fabric.inbox import Inbox, PacketQueue
from p4fabric.intent import Intent
from p4fabric.p4runtime import Client, PacketIn
from p4fabric.pipeline import Pipeline
from p4fabric.reconcile import match_by_name, queries

# BMv2's packet-in queue holds 64.
_COMMAND_WINDOW = 32
_COMMAND_ATTEMPTS = 4
_REPLY_TIMEOUT_LATENCIES = 250
_PROBE_PAUSES_LATENCIES = (2, 4, 8, 16, 20)
_LONGEST_PAUSE_S, _REFUSED_PAUSE_S = 0.1, 5

_log = logging.getLogger(__name__)
# Kept calls reach their switch before any app may.
_recovering = ContextVar[object]("recovering", default=None)


class Switch:
    """Once a call has timed out, the next ones fail at once, until the switch is heard from.

    What apps declare is remembered, and a switch that restarts is given it again. `lapses` rises
    whenever its registers and counters may have changed unseen, as they then do.
    """

    def __init__(self, name: str, connection: Connection, pipeline: Pipeline) -> None:
        self.name = name
        self.driver = connection.driver
        self.queues, self.shaping = connection.queues, connection.shaping
        self.registers = connection.registers
        self.pipeline = pipeline
        self._read_backlogs = connection.read_backlogs
        self.reads_backlogs = connection.read_backlogs is not None
        self.capabilities = connection.driver.capabilities
        self.counts = Counter[str]()
        self.lapses = 0
        self.failure = Failure()  # why it is not reachable
        self._client = Client(connection.channel, pipeline)
        self._intent = Intent(self._client, self.counts)
        self._inbox = Inbox(pipeline, self.counts)
        self._latency_s = max(self.capabilities.control_latency_ns, 1) / 1e9
        self.reachable = asyncio.Event()
        self.reachable.set()
        self.lost = asyncio.Event()
        self._kept: dict[Hashable, Callable[[], Awaitable[object]]] = {}
        # The lapse after which the tables were last put right, and each kept call last made.
        self._audited_lapse = 0
        self._kept_lapse: dict[Hashable, int] = {}
        self._is_audited = asyncio.Event()
        self._is_adopted = self._only_notes = False
        self._tokens = itertools.count()

    @property
    def refusal(self) -> str | None:
        """Why an adopted switch lacks something that was declared."""
        return self._intent.refusal

    @property
    def has_been_audited(self) -> bool:
        return self._audited_lapse > 0

    @contextmanager
    def adoption(self) -> Iterator[None]:
        """Declarations are only noted meanwhile. `probe` then writes what the switch lacks."""
        self._is_adopted = self._only_notes = True
        self.lapses += 1
        self._set_reachable(False)
        yield
        self._only_notes = False

    @contextmanager
    def session(self) -> Iterator[Client]:
        """Every call that an app makes goes through here."""
        if not (self.reachable.is_set() or _recovering.get() is self):
            raise SwitchUnreachableError(f"{self.name} does not answer")
        try:
            yield self._client
        except SwitchUnreachableError as failure:
            self._fail(failure)
            raise

    async def install(self, owner: Hashable, entries: Iterable[Entry]) -> None:
        """Make these the entries of `owner`, by writing only what differs from its last."""
        wanted = entries if isinstance(entries, EntrySet) else EntrySet(entries)
        if self._only_notes:
            self._intent.declare(owner, wanted)
        else:
            await self._write(partial(self._intent.replace, owner, wanted))

    async def amend(
        self,
        owner: Hashable,
        entries: Iterable[Entry],
        gone: Iterable[Entry],
        first: Mapping[Hashable, EntrySet],
    ) -> None:
        """After time 0, change a few of an owner's many entries. Of `gone`, only keys matter.

        `first` has other owners' entries, to be installed before those, in one write if possible.
        """
        if not self.capabilities.orders_batches:
            for other, its_entries in first.items():
                await self.install(other, its_entries)
            first = {}
        await self._write(partial(self._intent.amend, owner, EntrySet(entries), gone, first))

    async def _write(self, write: Callable[[], Awaitable[None]]) -> None:
        with self.session():
            try:
                await write()
            except RequestRefusedError:
                if not self._is_adopted:
                    raise
                # Somebody may have changed its tables, or one is full. Neither stops a daemon.
                await self._intent.audit()

    async def set_default(self, entry: Entry) -> None:
        await self.install(self._client.pipeline.id_of("tables", entry.table), [entry])

    async def keep(self, name: Hashable, call: Callable[[], Awaitable[object]]) -> None:
        """Make a call now, and again after each lapse, in place of any with the same name."""
        self._kept[name] = call
        if not self._only_notes:
            with self.session():
                await call()
            self._kept_lapse[name] = self.lapses

    async def inherited(self, table: str) -> list[dict[str, Match]]:
        """During adoption, the matches of the entries that an earlier controller left there."""
        held = await self._read_inherited(table)
        return [match_by_name(self._client.pipeline, e) for e in held if not e.is_default_action]

    async def inherited_default(self, table: str) -> dict[str, int]:
        """Likewise, the arguments of its default action."""
        held = [each for each in await self._read_inherited(table) if each.is_default_action]
        return self._client.pipeline.arguments_of(held[0].action.action) if held else {}

    async def _read_inherited(self, table: str) -> Sequence[p4r.TableEntry]:
        client, pipeline = self._client, self._client.pipeline
        with suppress(SwitchUnreachableError, RequestRefusedError):
            if self._only_notes and await client.runs_pipeline():
                return await client.read_entries(
                    queries(pipeline, [pipeline.id_of("tables", table)])
                )
        return []

    async def subscribe(self, digest: str) -> asyncio.Queue[tuple[int, ...]]:
        """A queue of that digest's samples, each a tuple of its members."""
        queue = self._inbox.subscribe_digest(digest)
        await self.keep(("digest", digest), partial(self._client.enable_digest, digest))
        return queue

    def subscribe_packets(self, accept: Callable[[PacketIn], bool] = bool) -> PacketQueue:
        """By default, every packet-in but the replies to commands."""
        return self._inbox.subscribe_packets(accept)

    async def send_packet(self, frame: bytes, **metadata: int) -> None:
        """`metadata` fills in the program's `packet_out` header, if it has one."""
        with self.session() as client:
            await client.send_packet(frame, **metadata)

    async def set_multicast_group(self, group_id: int, ports: Iterable[int]) -> None:
        put = partial(self._client.set_multicast_group, group_id, tuple(ports))
        await self.keep(("multicast group", group_id), put)

    async def set_clone_session(self, session_id: int, ports: Iterable[int]) -> None:
        put = partial(self._client.set_clone_session, session_id, tuple(ports))
        await self.keep(("clone session", session_id), put)

    async def read_counter(self, name: str, indexes: Iterable[int]) -> Mapping[int, int]:
        """Packets, by index."""
        with self.session() as client:
            return await client.read_counter(name, indexes)

    async def read_backlogs(self) -> Backlogs:
        """Empty unless `reads_backlogs`."""
        with self.session():
            return await self._read_backlogs() if self._read_backlogs else {}

    async def command(
        self, op: Op, target: Target, indexes: Sequence[int], reply_bytes: int = 0
    ) -> list[Reply]:
        """One reply for each index. Commands can be repeated safely, so lost ones are.

        A reply with less data than `reply_bytes` is malformed, and counts as lost.
        """
        replies: list[Reply] = []
        for start in range(0, len(indexes), _COMMAND_WINDOW):
            window = indexes[start : start + _COMMAND_WINDOW]
            replies += await self._exchange(op, target, window, reply_bytes)
        return replies

    async def _exchange(
        self, op: Op, target: Target, indexes: Sequence[int], reply_bytes: int
    ) -> list[Reply]:
        tokens = [next(self._tokens) % 2**32 for _ in indexes]
        with self._inbox.awaiting(tokens, reply_bytes) as futures, self.session() as client:
            for _ in range(_COMMAND_ATTEMPTS):
                for index, token, future in zip(indexes, tokens, futures, strict=True):
                    if not future.done():
                        await client.send_packet(encode_command(op, target, index, token))
                timeout_s = _REPLY_TIMEOUT_LATENCIES * self._latency_s
                _, missing = await asyncio.wait(futures, timeout=timeout_s)
                if not missing:
                    return [future.result() for future in futures]
            raise SwitchUnreachableError(f"{self.name} does not answer packets")

    async def answers(self) -> bool:
        try:
            with self.session() as client:
                await client.ping()
        except SwitchUnreachableError:
            return False
        return True

    async def audit(self) -> None:
        """Undo whatever was changed behind the controller's back, be it the program."""
        with self.session() as client:
            if not await client.runs_pipeline():
                raise SwitchUnreachableError(f"{self.name} has lost its program")
            await self._intent.audit()

    async def listen(self) -> None:
        """Hand out what the switch sends, for ever. What nobody awaits is counted and dropped."""
        while True:
            try:
                message = await self._client.receive()
            except SwitchUnreachableError as failure:
                self.lapses += 1  # a stream ends when its switch restarts
                self._fail(failure)
                self._is_audited.clear()
                await self._is_audited.wait()
                continue
            if self.lost.is_set() and self._audited_lapse == self.lapses and not self._calls_due():
                self._set_reachable(True)
            self._inbox.deliver(message)

    async def probe(self) -> None:
        """Notice when a lost switch is back, and give it what it lacks, for ever."""
        _recovering.set(self)
        failures = 0
        while True:
            if self.reachable.is_set():
                failures = 0
                await self.lost.wait()
            if failures or self._audited_lapse == self.lapses:
                pauses = _PROBE_PAUSES_LATENCIES
                pause_s = pauses[min(failures, len(pauses) - 1)] * self._latency_s
                await asyncio.sleep(min(pause_s, _LONGEST_PAUSE_S))
            failures += 1
            try:
                await self._recover()
            except SwitchUnreachableError as failure:
                self._fail(failure)
            except RequestRefusedError as refusal:
                self._fail(refusal)
                await asyncio.sleep(_REFUSED_PAUSE_S)

    async def _recover(self) -> None:
        is_empty = not await self._client.runs_pipeline()
        if is_empty:
            self.lapses += 1
            self._set_reachable(False)
            await self._client.push_pipeline()
            self.counts["pipelines_pushed"] += 1
            _log.info("pushed the pipeline", extra={"switch": self.name})
        while (lapse := self.lapses) != self._audited_lapse:
            await self._intent.audit(is_empty=is_empty)
            self._audited_lapse, is_empty = lapse, False
        self._is_audited.set()
        for name in self._calls_due():
            await self._kept[name]()
            self._kept_lapse[name] = lapse
        self._set_reachable(lapse == self.lapses)

    def _calls_due(self) -> list[Hashable]:
        return [name for name in self._kept if self._kept_lapse.get(name, 0) != self.lapses]

    def _fail(self, failure: Exception) -> None:
        self.counts["failed_calls"] += 1
        self.failure.note(failure)
        self._set_reachable(False)

    def _set_reachable(self, reachable: bool) -> None:
        (self.reachable if reachable else self.lost).set()
        (self.lost if reachable else self.reachable).clear()
        if reachable:
            self.failure.clear()

"""One switch, as apps see it: its entries, its answers to commands, and whether it is there."""

import asyncio
import itertools
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress

from p4fabric.commands import Op, Reply, Target, decode_reply, encode_command
from p4fabric.connection import Backlogs, Connection, SwitchUnreachableError
from p4fabric.entries import Entry
from p4fabric.p4runtime import Client, Digest, PacketIn
from p4fabric.pipeline import Change, Pipeline

# BMv2's packet-in queue holds 64.
_COMMAND_WINDOW = 32
_COMMAND_ATTEMPTS = 4
_REPLY_TIMEOUT_LATENCIES = 250
_PROBE_PAUSE_LATENCIES = 20
_WAITING_PACKETS = 65_536


class PacketQueue(asyncio.Queue[PacketIn]):
    """The packet-ins that an app asked for. Those that find it full are counted in `dropped`."""

    def __init__(self, accept: Callable[[PacketIn], bool]) -> None:
        super().__init__(_WAITING_PACKETS)
        self._accept = accept
        self.dropped = 0

    def offer(self, packet: PacketIn) -> None:
        if self._accept(packet):
            try:
                self.put_nowait(packet)
            except asyncio.QueueFull:
                self.dropped += 1


class Switch:
    """Once a call has timed out, the next ones fail at once, until the switch is heard from."""

    def __init__(self, name: str, connection: Connection, pipeline: Pipeline) -> None:
        self.name = name
        self.driver = connection.driver
        self._read_backlogs = connection.read_backlogs
        self.reads_backlogs = connection.read_backlogs is not None
        self.capabilities = connection.driver.capabilities
        self._client = Client(connection.channel, pipeline)
        self._latency_s = max(self.capabilities.control_latency_ns, 1) / 1e9
        self.reachable = asyncio.Event()
        self.reachable.set()
        self._lost = asyncio.Event()
        # By owner, then by key. A doubtful entry was in a write that may or may not have worked.
        self._installed: dict[str, dict[object, Entry]] = {}
        self._doubtful: dict[str, list[Entry]] = {}
        self._digests: dict[int, asyncio.Queue[tuple[int, ...]]] = {}
        self._packet_queues: list[PacketQueue] = []
        self._tokens = itertools.count()
        self._replies: dict[int, asyncio.Future[Reply]] = {}

    @contextmanager
    def session(self) -> Iterator[Client]:
        """Every call that an app makes goes through here."""
        if not self.reachable.is_set():
            raise SwitchUnreachableError(f"{self.name} does not answer")
        try:
            yield self._client
        except SwitchUnreachableError:
            self._set_reachable(False)
            raise

    async def install(self, owner: str, entries: Iterable[Entry]) -> None:
        """Make these the entries of `owner`, by writing only what differs from its last."""
        wanted = {entry.key: entry for entry in entries}
        installed = self._installed.setdefault(owner, {})
        with self.session() as client:
            await client.remove_if_present(self._doubtful.get(owner, []))
            for entry in self._doubtful.pop(owner, []):
                installed.pop(entry.key, None)
            changes: list[tuple[Change, Entry]] = [
                ("MODIFY" if key in installed else "INSERT", entry)
                for key, entry in wanted.items()
                if installed.get(key) != entry
            ]
            changes += [("DELETE", entry) for key, entry in installed.items() if key not in wanted]
            self._doubtful[owner] = [entry for _, entry in changes]
            await client.write(changes)
            del self._doubtful[owner]
        self._installed[owner] = wanted

    async def set_default(self, entry: Entry) -> None:
        with self.session() as client:
            await client.write([("MODIFY", entry)])

    async def subscribe(self, digest: str) -> asyncio.Queue[tuple[int, ...]]:
        """A queue of that digest's samples, each a tuple of its members."""
        with self.session() as client:
            queue = self._digests[client.pipeline.id_of("digests", digest)] = asyncio.Queue()
            await client.enable_digest(digest)
        return queue

    def subscribe_packets(self, accept: Callable[[PacketIn], bool] = bool) -> PacketQueue:
        """By default, every packet-in but the replies to commands."""
        self._packet_queues.append(PacketQueue(accept))
        return self._packet_queues[-1]

    async def send_packet(self, frame: bytes, **metadata: int) -> None:
        """`metadata` fills in the program's `packet_out` header, if it has one."""
        with self.session() as client:
            await client.send_packet(frame, **metadata)

    async def set_multicast_group(self, group_id: int, ports: Iterable[int]) -> None:
        with self.session() as client:
            await client.set_multicast_group(group_id, ports)

    async def set_clone_session(self, session_id: int, ports: Iterable[int]) -> None:
        with self.session() as client:
            await client.set_clone_session(session_id, ports)

    async def read_counter(self, name: str, indexes: Iterable[int]) -> Mapping[int, int]:
        """Packets, by index."""
        with self.session() as client:
            return await client.read_counter(name, indexes)

    async def read_backlogs(self) -> Backlogs:
        """Empty unless `reads_backlogs`."""
        with self.session():
            return await self._read_backlogs() if self._read_backlogs else {}

    async def command(self, op: Op, target: Target, indexes: Sequence[int]) -> list[Reply]:
        """One reply for each index. Commands can be repeated safely, so lost ones are."""
        replies: list[Reply] = []
        for start in range(0, len(indexes), _COMMAND_WINDOW):
            replies += await self._exchange(op, target, indexes[start : start + _COMMAND_WINDOW])
        return replies

    async def _exchange(self, op: Op, target: Target, indexes: Sequence[int]) -> list[Reply]:
        tokens = [next(self._tokens) % 2**32 for _ in indexes]
        futures = [asyncio.Future[Reply]() for _ in indexes]
        self._replies.update(zip(tokens, futures, strict=True))
        try:
            with self.session() as client:
                for _ in range(_COMMAND_ATTEMPTS):
                    for index, token, future in zip(indexes, tokens, futures, strict=True):
                        if not future.done():
                            await client.send_packet(encode_command(op, target, index, token))
                    timeout_s = _REPLY_TIMEOUT_LATENCIES * self._latency_s
                    _, missing = await asyncio.wait(futures, timeout=timeout_s)
                    if not missing:
                        return [future.result() for future in futures]
                raise SwitchUnreachableError(f"{self.name} does not answer packets")
        finally:
            for token in tokens:
                self._replies.pop(token, None)

    async def answers(self) -> bool:
        try:
            with self.session() as client:
                await client.ping()
        except SwitchUnreachableError:
            return False
        return True

    async def listen(self) -> None:
        """Hand out what the switch sends, for ever. What nobody awaits is dropped."""
        while True:
            try:
                message = await self._client.receive()
            except SwitchUnreachableError:
                self._set_reachable(False)
                await self.reachable.wait()
                continue
            self._set_reachable(True)
            if isinstance(message, Digest):
                if queue := self._digests.get(message.digest_id):
                    for sample in message.samples:
                        queue.put_nowait(sample)
            elif (reply := decode_reply(message.frame)) and reply.token in self._replies:
                self._replies.pop(reply.token).set_result(reply)
            else:
                for packets in self._packet_queues:
                    packets.offer(message)

    async def probe(self) -> None:
        """Notice when a lost switch is back, for ever."""
        while True:
            await self._lost.wait()
            await asyncio.sleep(_PROBE_PAUSE_LATENCIES * self._latency_s)
            with suppress(SwitchUnreachableError):
                await self._client.ping()
                self._set_reachable(True)

    def _set_reachable(self, reachable: bool) -> None:
        (self.reachable if reachable else self._lost).set()
        (self._lost if reachable else self.reachable).clear()

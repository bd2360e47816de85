"""Sorts what one switch sends, for those who wait for it. The rest is counted."""

import asyncio
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from p4fabric.commands import Reply, decode_reply
from p4fabric.p4runtime import Digest, PacketIn
from p4fabric.pipeline import Pipeline

_WAITING_MESSAGES = 65_536


class PacketQueue(asyncio.Queue[PacketIn]):
    """The packet-ins that an app asked for. Those that find it full are counted in `dropped`."""

    def __init__(self, accept: Callable[[PacketIn], bool]) -> None:
        super().__init__(_WAITING_MESSAGES)
        self.accept = accept
        self.dropped = 0


class Inbox:
    def __init__(self, pipeline: Pipeline, counts: Counter[str]) -> None:
        self._pipeline, self._counts = pipeline, counts
        self._digests: dict[int, asyncio.Queue[tuple[int, ...]]] = {}
        self._packet_queues: list[PacketQueue] = []
        self._replies: dict[int, tuple[asyncio.Future[Reply], int]] = {}

    def subscribe_digest(self, name: str) -> asyncio.Queue[tuple[int, ...]]:
        queue = asyncio.Queue[tuple[int, ...]](_WAITING_MESSAGES)
        self._digests[self._pipeline.id_of("digests", name)] = queue
        return queue

    def subscribe_packets(self, accept: Callable[[PacketIn], bool]) -> PacketQueue:
        self._packet_queues.append(PacketQueue(accept))
        return self._packet_queues[-1]

    @contextmanager
    def awaiting(
        self, tokens: Sequence[int], least_bytes: int
    ) -> Iterator[list[asyncio.Future[Reply]]]:
        """The reply to each token, once one has come with that much data."""
        self._replies.update((token, (asyncio.Future(), least_bytes)) for token in tokens)
        try:
            yield [self._replies[token][0] for token in tokens]
        finally:
            for token in tokens:
                self._replies.pop(token, None)

    def deliver(self, message: PacketIn | Digest) -> None:
        if isinstance(message, Digest):
            self._deliver_digest(message)
        elif (reply := decode_reply(message.frame)) and reply.token in self._replies:
            if len(reply.data) < self._replies[reply.token][1]:
                self._counts["malformed_packets"] += 1
            else:
                self._replies.pop(reply.token)[0].set_result(reply)
        elif queues := [queue for queue in self._packet_queues if queue.accept(message)]:
            for queue in queues:
                if queue.full():
                    queue.dropped += 1
                    self._counts["dropped_messages"] += 1
                else:
                    queue.put_nowait(message)
        elif not reply:  # which would be the second answer to a command that was repeated
            self._counts["malformed_packets"] += 1

    def _deliver_digest(self, digest: Digest) -> None:
        widths = self._pipeline.digest_widths.get(digest.digest_id)
        queue = self._digests.get(digest.digest_id)
        for sample in digest.samples:
            if widths is None or len(sample) != len(widths) or any(map(_overflows, sample, widths)):
                self._counts["malformed_digests"] += 1
            elif queue is None or queue.full():
                self._counts["dropped_messages"] += 1
            else:
                queue.put_nowait(sample)


def _overflows(value: int, width_bits: int) -> bool:
    """A width is 0 where the P4Info gives it only by a type's name."""
    return 0 < width_bits < value.bit_length()

"""Digests: gathered into lists, and not repeated until the client has answered or is late."""

import asyncio
import itertools
from collections import OrderedDict
from collections.abc import Iterator
from typing import TypeAlias

from finsy.proto import p4r

from p4fabric_engine.network.link import PS_PER_NS
from p4fabric_engine.network.network import Network
from p4fabric_engine.p4runtime.data_types import DataType
from p4fabric_engine.p4runtime.errors import invalid, unimplemented
from p4fabric_engine.p4runtime.schema import Schema
from p4fabric_engine.p4runtime.store import (
    DELETE,
    INSERT,
    Change,
    Notify,
    Objects,
    as_updates,
    check_presence,
    select_ids,
)

Sample: TypeAlias = tuple[int, ...]

_KIND = "configuration for digest"


class _Digest:
    """One digest, while it is enabled."""

    def __init__(self, digest_id: int, sample: DataType, network: Network, notify: Notify) -> None:
        self.config = p4r.DigestEntry.Config()
        self._id, self._type, self._network, self._notify = digest_id, sample, network, notify
        self._list_ids = itertools.count(1)
        self._waiting: list[Sample] = []
        self._timer: asyncio.TimerHandle | None = None
        # By list id, when each was sent and what it held.
        self._unanswered: OrderedDict[int, tuple[int, list[Sample]]] = OrderedDict()
        self._suppressed: set[Sample] = set()

    def add(self, sample: Sample) -> None:
        self._expire()
        if sample in self._suppressed:
            return
        self._suppressed.add(sample)
        self._waiting.append(sample)
        timeout_ns = self.config.max_timeout_ns
        if not timeout_ns or 0 < self.config.max_list_size <= len(self._waiting):
            self.flush()
        elif not self._timer:
            self._timer = asyncio.get_running_loop().call_later(timeout_ns / 1e9, self.flush)

    def flush(self) -> None:
        self.stop_timer()
        samples, self._waiting = self._waiting, []
        if not samples:
            return
        response = p4r.StreamMessageResponse()
        message, list_id, now_ps = response.digest, next(self._list_ids), self._network.now_ps
        message.digest_id, message.list_id = self._id, list_id
        message.timestamp = now_ps // PS_PER_NS
        for sample in samples:
            self._type.encode(iter(sample), message.data.add())
        self._unanswered[list_id] = now_ps, samples
        if not self._notify(response):
            self.release(list_id)

    def release(self, list_id: int) -> None:
        if list_id in self._unanswered:
            self._suppressed.difference_update(self._unanswered.pop(list_id)[1])

    def release_all(self) -> None:
        for list_id in list(self._unanswered):
            self.release(list_id)

    def stop_timer(self) -> None:
        if self._timer:
            self._timer.cancel()
            self._timer = None

    def _expire(self) -> None:
        """Only a new sample can tell that a list has expired, so this needs no timer."""
        latest_ps = self._network.now_ps - self.config.ack_timeout_ns * PS_PER_NS
        while self._unanswered:
            list_id, (sent_ps, _) = next(iter(self._unanswered.items()))
            if sent_ps > latest_ps:
                return
            self.release(list_id)


class Digests:
    def __init__(self, schema: Schema, network: Network, notify: Notify) -> None:
        self._digests = Objects("digest", schema.digests.items())
        self._ids = {digest.name: key for key, digest in schema.digests.items()}
        self._network, self._notify = network, notify
        self._enabled: dict[int, _Digest] = {}

    def write(self, change: Change, message: p4r.DigestEntry) -> None:
        key, config = message.digest_id, message.config
        digest = self._digests[key]
        check_presence(change, key, self._enabled, _KIND)
        if change == DELETE:
            self._enabled.pop(key).stop_timer()
            return
        if digest.type is None:
            raise unimplemented(f"{digest.name} is not a named struct of fields with fixed widths")
        if min(config.max_timeout_ns, config.max_list_size, config.ack_timeout_ns) < 0:
            raise invalid("a digest's time-outs and list size cannot be negative")
        if change == INSERT:
            self._enabled[key] = _Digest(key, digest.type, self._network, self._notify)
        self._enabled[key].flush()
        self._enabled[key].config.CopyFrom(config)

    def read(self, query: p4r.DigestEntry) -> Iterator[p4r.Entity]:
        self._digests.select(query.digest_id)
        for key in select_ids(query.digest_id, self._enabled, _KIND):
            entry = p4r.DigestEntry(digest_id=key, config=self._enabled[key].config)
            yield p4r.Entity(digest_entry=entry)

    def changes(self) -> Iterator[p4r.Update]:
        return as_updates(INSERT, self.read(p4r.DigestEntry()))

    def add(self, name: str, sample: Sample) -> None:
        if digest := self._enabled.get(self._ids.get(name, 0)):
            digest.add(sample)

    def acknowledge(self, ack: p4r.DigestListAck) -> None:
        if digest := self._enabled.get(ack.digest_id):
            digest.release(ack.list_id)
        elif ack.digest_id not in self._digests:
            raise invalid(f"the pipeline has no digest with the id {ack.digest_id}")

    def release_all(self) -> None:
        """A new primary has not heard what the last one was told."""
        for digest in self._enabled.values():
            digest.release_all()

    def close(self) -> None:
        for digest in self._enabled.values():
            digest.stop_timer()

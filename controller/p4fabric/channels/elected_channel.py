"""A channel that stays connected to its switch as a backup too, and follows who leads there."""

import asyncio
import itertools
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field

import grpc
from finsy.proto import U128, p4r, rpc_code

from p4fabric.channels.turns import Turns
from p4fabric.connection import RequestRefusedError, SwitchUnreachableError
from p4fabric.failure import Failure
from p4fabric.grpc_channel import NO_ANSWER, GrpcChannel, Stream

_WAITING_MESSAGES = 65_536
_FIRST_PAUSE_S, _LONGEST_PAUSE_S = 0.02, 0.1
_BEAT_BITS = 40
_Code = grpc.StatusCode


@dataclass(frozen=True)
class Tls:
    """PEM. Without a certificate and its key, only the switch proves who it is."""

    authority: bytes
    certificate: bytes | None = None
    key: bytes | None = field(default=None, repr=False)

    def credentials(self) -> grpc.ChannelCredentials:
        return grpc.ssl_channel_credentials(self.authority, self.key, self.certificate)


@dataclass(frozen=True)
class Endpoint:
    address: str
    device_id: int
    tls: Tls | None = None
    server_name: str | None = None  # in the switch's certificate, if that is not its address


@dataclass
class Ballot:
    """An election id is a term, a controller's own number, and a beat that rises with each bid.

    Term 0 only watches. The beat lets a new stream replace one that the switch still thinks open.
    """

    number: int
    term: int = 0
    changed: asyncio.Event = field(default_factory=asyncio.Event)
    _beats: "itertools.count[int]" = field(default_factory=itertools.count)

    @property
    def rank(self) -> int:
        return (self.term << 64 >> _BEAT_BITS) | self.number

    def next_id(self) -> int:
        return self.rank << _BEAT_BITS | next(self._beats)


NUMBER_BITS = 64 - _BEAT_BITS


def rank_of(election_id: int) -> int:
    return election_id >> _BEAT_BITS


def term_of(election_id: int) -> int:
    return election_id >> 64


class ElectedChannel(GrpcChannel):
    """It works while `run` does. Unless it is the primary, calls fail at once."""

    # A daemon tries again after anything but a refusal of the request itself.
    _passing_failures = NO_ANSWER | {
        *(_Code.ABORTED, _Code.INTERNAL, _Code.UNKNOWN, _Code.RESOURCE_EXHAUSTED),
        _Code.PERMISSION_DENIED,
    }

    def __init__(self, endpoint: Endpoint, ballot: Ballot, pushes: Turns, timeout_s: float) -> None:
        tls = endpoint.tls
        super().__init__(
            endpoint.address,
            endpoint.device_id,
            timeout_s=timeout_s,
            credentials=tls.credentials() if tls else None,
            server_name=endpoint.server_name,
        )
        self._ballot, self._pushes = ballot, pushes
        self._bid_id = 0
        self.advised_id = 0  # the primary's, or the last primary's
        self.has_primary = False
        self.is_connected = False
        self.failure = Failure()
        self.counts = Counter[str]()
        # Set unless a bid, or the first attempt to connect, awaits its answer.
        self.is_settled = asyncio.Event()
        # A write carries the election id, which must not change under it.
        self._id_lock = asyncio.Lock()
        self._received = asyncio.Queue[p4r.StreamMessageResponse | None]()

    @property
    def is_primary(self) -> bool:
        is_ours = rank_of(self.advised_id) == self._ballot.rank
        return self.is_connected and self.has_primary and is_ours and self._ballot.term > 0

    @property
    def has_bid_in_term(self) -> bool:
        return rank_of(self._bid_id) == self._ballot.rank

    async def run(self) -> None:
        pause_s = _FIRST_PAUSE_S
        while True:
            stream = self._stream = self._stub.StreamChannel()
            try:
                with self._errors():
                    await self._listen(stream)
            except (SwitchUnreachableError, RequestRefusedError) as failure:
                self.failure.note(failure)
            finally:
                stream.cancel()
            pause_s = _FIRST_PAUSE_S if self.is_connected else min(2 * pause_s, _LONGEST_PAUSE_S)
            if self.is_primary:
                self._received.put_nowait(None)
            self.counts["disconnections"] += self.is_connected
            self.is_connected = self.has_primary = False
            self.is_settled.set()
            self._ballot.changed.set()
            await asyncio.sleep(pause_s)

    async def _listen(self, stream: Stream) -> None:
        async with asyncio.timeout(self.timeout_s):
            await self._send_bid(stream)
            message = await self._next_message(stream)
        while True:
            if message.HasField("arbitration"):
                await self._take_advice(stream, message.arbitration)
            elif self.is_primary and self._received.qsize() < _WAITING_MESSAGES:
                self._received.put_nowait(message)
            else:
                self.counts["dropped_messages"] += self.is_primary
            message = await self._next_message(stream)

    async def _take_advice(self, stream: Stream, advice: p4r.MasterArbitrationUpdate) -> None:
        self.is_connected = True
        self.failure.clear()
        self.advised_id = U128.decode(advice.election_id)
        self.has_primary = advice.status.code != rpc_code.NOT_FOUND
        if not self.has_bid_in_term:  # the term changed as it connected
            await self._send_bid(stream)
        elif self.advised_id >= self._bid_id:  # or else this was sent before the bid came
            self.is_settled.set()
        self._ballot.changed.set()

    async def _send_bid(self, stream: Stream) -> None:
        async with self._stream_lock:
            self._bid_id = self._ballot.next_id()
            self._election_id = U128.encode(self._bid_id)
            bid = p4r.MasterArbitrationUpdate(
                device_id=self._device_id, election_id=self._election_id
            )
            await stream.write(p4r.StreamMessageRequest(arbitration=bid))

    async def bid(self) -> None:
        """With the ballot's next id. A switch that does not answer is connected to afresh."""
        async with self._id_lock:
            if not (self.is_connected and (stream := self._stream)):
                return
            self.is_settled.clear()
            try:
                with suppress(SwitchUnreachableError, RequestRefusedError), self._errors():
                    async with asyncio.timeout(self.timeout_s):
                        await self._send_bid(stream)
                        await self.is_settled.wait()
            finally:
                if not self.is_settled.is_set():
                    stream.cancel()

    def forget_messages(self) -> None:
        self._received = asyncio.Queue()

    async def set_pipeline(self, config: p4r.ForwardingPipelineConfig) -> None:
        async with self._pushes.turn(), self._id_lock:
            await super().set_pipeline(config)

    async def write(self, updates: Sequence[p4r.Update]) -> None:
        async with self._id_lock:
            await super().write(updates)

    async def read(self, entities: Sequence[p4r.Entity]) -> list[p4r.Entity]:
        """A switch answers a backup too, which would then record what its successor does."""
        answer = await super().read(entities)
        await self._primary_stream()
        return answer

    async def send(self, message: p4r.StreamMessageRequest) -> None:
        """gRPC ends the stream if a write is cancelled, as any may be at the end of a term."""
        await asyncio.shield(self._send_in_time(message))

    async def _send_in_time(self, message: p4r.StreamMessageRequest) -> None:
        """A switch that has stopped reading would otherwise hold its sender for ever."""
        with self._errors():
            async with asyncio.timeout(self.timeout_s):
                await super().send(message)

    async def receive(self) -> p4r.StreamMessageResponse:
        if (message := await self._received.get()) is None:
            raise SwitchUnreachableError(
                self.failure.reason or f"{self._address} closed the stream"
            )
        return message

    async def _primary_stream(self) -> Stream:
        if not (self.is_primary and self._stream):
            raise SwitchUnreachableError(
                self.failure.reason or f"{self._address}: not yet the primary"
            )
        return self._stream

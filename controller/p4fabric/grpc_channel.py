"""P4Runtime over gRPC, as a switch's primary client."""

import asyncio
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import lru_cache

import grpc
from finsy.proto import p4r, p4r_grpc, rpc_code, rpc_status

from p4fabric.connection import RequestRefusedError, SwitchUnreachableError
from p4fabric.updates import write_request

OPTIONS = [
    ("grpc.max_receive_message_length", 2**28),
    ("grpc.max_metadata_size", 2**20),
    ("grpc.initial_reconnect_backoff_ms", 100),
    ("grpc.max_reconnect_backoff_ms", 250),
    ("grpc.min_reconnect_backoff_ms", 2000),  # which is how long one attempt may take
    # A server refuses more frequent pings. The time-out also ends a connection whose data goes
    # unacknowledged, which TCP would keep retrying for minutes after its switch had rebooted.
    ("grpc.keepalive_time_ms", 360_000),
    ("grpc.keepalive_timeout_ms", 5000),
    # Each of these costs time in every call.
    ("grpc.enable_retries", 0),
    ("grpc.enable_channelz", 0),
    ("grpc.http2.bdp_probe", 0),
    ("grpc.enable_http_proxy", 0),
]
NO_ANSWER = frozenset(
    {
        grpc.StatusCode.UNAVAILABLE,
        grpc.StatusCode.DEADLINE_EXCEEDED,
        grpc.StatusCode.CANCELLED,
        grpc.StatusCode.FAILED_PRECONDITION,  # it has restarted, and has no pipeline
    }
)
# Loading a program takes a switch far longer than anything else.
_PIPELINE_TIMEOUTS = 12

_SET_PIPELINE = "/p4.v1.P4Runtime/SetForwardingPipelineConfig"
_Set = p4r.SetForwardingPipelineConfigRequest
_Get = p4r.GetForwardingPipelineConfigRequest
Stream = grpc.aio.StreamStreamCall[p4r.StreamMessageRequest, p4r.StreamMessageResponse]


@dataclass(frozen=True)
class _Same:
    """A config as a key. It is held, so that no other can have its identity."""

    identity: int
    message: p4r.ForwardingPipelineConfig = field(compare=False)


@lru_cache(4)
def _config_field(config: _Same) -> bytes:
    """A program is megabytes, and every switch is sent the same."""
    return _Set(config=config.message).SerializeToString()


def update_errors(failure: grpc.aio.AioRpcError) -> dict[int, p4r.Error]:
    """Of the updates that failed, by their places in the batch."""
    details = (failure.trailing_metadata() or grpc.aio.Metadata()).get("grpc-status-details-bin")
    if not isinstance(details, bytes):
        return {}
    errors = (p4r.Error.FromString(d.value) for d in rpc_status.Status.FromString(details).details)
    return {index: error for index, error in enumerate(errors) if error.canonical_code}


class GrpcChannel:
    """A `Channel` that connects when first used, and again if its stream breaks."""

    _passing_failures = NO_ANSWER

    def __init__(
        self,
        address: str,
        device_id: int,
        *,
        election_id: int = 1,
        timeout_s: float = 5.0,
        credentials: grpc.ChannelCredentials | None = None,
        server_name: str | None = None,
    ) -> None:
        self._address = address
        self._device_id = device_id
        self._election_id = p4r.Uint128(high=election_id >> 64, low=election_id % 2**64)
        self.timeout_s = timeout_s
        if credentials:
            names = [("grpc.ssl_target_name_override", server_name)] if server_name else []
            self._channel = grpc.aio.secure_channel(address, credentials, [*OPTIONS, *names])
        else:
            self._channel = grpc.aio.insecure_channel(address, OPTIONS)
        self._stub: p4r_grpc.P4RuntimeAsyncStub = p4r_grpc.P4RuntimeStub(self._channel)
        self._stream: Stream | None = None
        self._stream_lock = asyncio.Lock()

    async def close(self) -> None:
        await self._channel.close()

    async def set_pipeline(self, config: p4r.ForwardingPipelineConfig) -> None:
        """A `config` that has been sent must not be changed."""
        request = _Set(
            device_id=self._device_id, election_id=self._election_id, action=_Set.VERIFY_AND_COMMIT
        )
        with self._errors():
            await self._primary_stream()
            call: grpc.aio.UnaryUnaryMultiCallable[bytes, bytes]
            call = self._channel.unary_unary(_SET_PIPELINE)
            encoded = request.SerializeToString() + _config_field(_Same(id(config), config))
            await call(encoded, timeout=_PIPELINE_TIMEOUTS * self.timeout_s)

    async def runs(self, config: p4r.ForwardingPipelineConfig) -> bool:
        with self._errors():
            await self._primary_stream()
        return await self.holds(config)

    async def holds(self, config: p4r.ForwardingPipelineConfig) -> bool:
        """It makes no bid to be primary. Another client may have pushed it, without our cookie."""
        with self._errors():
            marked = await self._get_pipeline(_Get.COOKIE_ONLY)
            if not marked.HasField("config") or marked.config.cookie == config.cookie:
                return marked.HasField("config")
            held = (await self._get_pipeline(_Get.ALL)).config
        return (held.p4_device_config, held.p4info) == (config.p4_device_config, config.p4info)

    async def _get_pipeline(
        self, part: _Get.ResponseType.ValueType
    ) -> p4r.GetForwardingPipelineConfigResponse:
        request = _Get(device_id=self._device_id, response_type=part)
        try:
            return await self._stub.GetForwardingPipelineConfig(request, timeout=self.timeout_s)
        except grpc.aio.AioRpcError as failure:
            if failure.code() != grpc.StatusCode.FAILED_PRECONDITION:  # BMv2's word for none
                raise
            return p4r.GetForwardingPipelineConfigResponse()

    async def write(self, updates: Sequence[p4r.Update]) -> None:
        request = write_request(self._device_id, self._election_id, updates)
        with self._errors():
            await self._primary_stream()
            await self._stub.Write(request, timeout=self.timeout_s)

    async def read(self, entities: Sequence[p4r.Entity]) -> list[p4r.Entity]:
        request = p4r.ReadRequest(device_id=self._device_id, entities=entities)
        with self._errors():
            responses = self._stub.Read(request, timeout=self.timeout_s)
            return [entity async for response in responses for entity in response.entities]

    async def send(self, message: p4r.StreamMessageRequest) -> None:
        with self._errors():
            # To cancel a write would end the stream, and with it every other task's right to write.
            await asyncio.shield(self._write_to(await self._primary_stream(), message))

    async def _write_to(self, stream: Stream, message: p4r.StreamMessageRequest) -> None:
        async with self._stream_lock:  # gRPC allows one write at a time
            await stream.write(message)

    async def receive(self) -> p4r.StreamMessageResponse:
        with self._errors():
            return await self._next_message(await self._primary_stream())

    async def _next_message(self, stream: Stream) -> p4r.StreamMessageResponse:
        message = await stream.read()
        if not isinstance(message, p4r.StreamMessageResponse):
            raise SwitchUnreachableError(f"{self._address} closed the stream")
        return message

    async def _primary_stream(self) -> Stream:
        async with self._stream_lock:
            if self._stream is None or self._stream.done():
                stream = self._stub.StreamChannel(wait_for_ready=True)
                try:
                    async with asyncio.timeout(self.timeout_s):
                        await self._arbitrate(stream)
                except BaseException:
                    stream.cancel()
                    raise
                self._stream = stream
            return self._stream

    async def _arbitrate(self, stream: Stream) -> None:
        bid = p4r.MasterArbitrationUpdate(device_id=self._device_id, election_id=self._election_id)
        await stream.write(p4r.StreamMessageRequest(arbitration=bid))
        status = (await self._next_message(stream)).arbitration.status
        if status.code != rpc_code.OK:
            raise RequestRefusedError(f"{self._address} has another primary: {status.message}")

    @contextmanager
    def _errors(self) -> Iterator[None]:
        try:
            yield
        except grpc.aio.AioRpcError as failure:
            message = f"{self._address}: {failure.code().name}: {failure.details()}"
            updates = update_errors(failure)
            if failure.code() in self._passing_failures and not updates:
                raise SwitchUnreachableError(message) from None
            raise RequestRefusedError(message, updates) from None
        except asyncio.CancelledError:
            # gRPC raises this for a call that another task has cancelled, too.
            if (task := asyncio.current_task()) and task.cancelling():
                raise
            raise SwitchUnreachableError(f"{self._address} does not answer") from None
        except (TimeoutError, asyncio.InvalidStateError):  # the latter: a write to a dead stream
            raise SwitchUnreachableError(f"{self._address} does not answer") from None

"""P4Runtime over gRPC, for any number of devices at one address."""

import asyncio
import socket
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Iterator, Sequence
from contextlib import asynccontextmanager, contextmanager
from typing import Any, TypeAlias

import grpc
from finsy.proto import p4r, p4r_grpc, rpc_status

from p4fabric_engine.p4runtime.errors import RpcError, failed_precondition, not_found
from p4fabric_engine.p4runtime.service import P4RuntimeService, Stream

Context: TypeAlias = grpc.aio.ServicerContext[Any, Any]

API_VERSION = "1.4.1"
# A client that is this far behind loses packet-ins, digests and idle notifications.
MAX_WAITING_BYTES = 2**24
_OVERHEAD_BYTES = 256  # of a waiting message, so that tiny ones are bounded too
_READ_CHUNK_BYTES = 2**20  # a client takes 4 MiB unless it asks for more
_OPTIONS = [
    ("grpc.max_receive_message_length", 2**28),
    # gRPC cancels a call that has waited 30 s, which a first compilation can take.
    ("grpc.server_max_unrequested_time_in_server", 3600),
    ("grpc.so_reuseport", 0),  # or two switches could share a port, each getting some clients
]


class GrpcServer:
    """Serves from `async with` on. Port 0 stands for any free one, which `address` then names."""

    def __init__(
        self,
        services: Iterable[P4RuntimeService],
        host: str = "127.0.0.1",
        port: int = 0,
        credentials: grpc.ServerCredentials | None = None,
    ) -> None:
        self._servicer = _Servicer(services)
        self._host, self.port, self._credentials = host, port, credentials

    @property
    def address(self) -> str:
        return f"[{self._host}]:{self.port}" if ":" in self._host else f"{self._host}:{self.port}"

    @property
    def dropped_messages(self) -> int:
        """Stream messages that were lost because a client did not keep up."""
        return self._servicer.dropped_messages

    async def __aenter__(self) -> "GrpcServer":
        """Raises OSError if the address cannot be had."""
        # gRPC would not say why it failed, and is content with any one of a name's addresses.
        found = await asyncio.get_running_loop().getaddrinfo(
            self._host, self.port, type=socket.SOCK_STREAM
        )
        family, *_, place = min(found)
        socket.create_server(place, family=family).close()
        self._host = str(place[0])
        self._calls = _Calls()
        self._server = grpc.aio.server(interceptors=[self._calls], options=_OPTIONS)
        p4r_grpc.add_P4RuntimeServicer_to_server(self._servicer, self._server)
        try:
            if self._credentials:
                self.port = self._server.add_secure_port(self.address, self._credentials)
            else:
                self.port = self._server.add_insecure_port(self.address)
        except RuntimeError as error:
            raise OSError("gRPC could not bind it") from error
        await self._server.start()
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._server.stop(None)
        # `stop` only cancels them, and gRPC prints a traceback for one that outlives the loop.
        if self._calls.running:
            await asyncio.wait(self._calls.running)


class _Calls(grpc.aio.ServerInterceptor):
    """Knows the task of each call that has not ended."""

    def __init__(self) -> None:
        self.running: set[asyncio.Task[Any]] = set()

    async def intercept_service(
        self,
        continuation: Callable[[grpc.HandlerCallDetails], Awaitable[Any]],
        handler_call_details: grpc.HandlerCallDetails,
    ) -> Any:
        if task := asyncio.current_task():
            self.running.add(task)
            task.add_done_callback(self.running.discard)
        return await continuation(handler_call_details)


class _Outbox:
    """What waits to be sent on one stream."""

    def __init__(self) -> None:
        self._messages: asyncio.Queue[p4r.StreamMessageResponse | None] = asyncio.Queue()
        self._waiting_bytes = 0
        self.has_room = asyncio.Event()
        self.has_room.set()

    def put(self, message: p4r.StreamMessageResponse) -> None:
        self._messages.put_nowait(message)
        self._waiting_bytes += message.ByteSize() + _OVERHEAD_BYTES
        if self._waiting_bytes >= MAX_WAITING_BYTES:
            self.has_room.clear()

    def close(self) -> None:
        self._messages.put_nowait(None)

    async def send_until_closed(self, context: Context) -> None:
        while (message := await self._messages.get()) is not None:
            await context.write(message)
            self._waiting_bytes -= message.ByteSize() + _OVERHEAD_BYTES
            if self._waiting_bytes < MAX_WAITING_BYTES:
                self.has_room.set()


class _Servicer(p4r_grpc.P4RuntimeServicer):
    def __init__(self, services: Iterable[P4RuntimeService]) -> None:
        self._services = {service.device_id: service for service in services}
        self.dropped_messages = 0

    async def Capabilities(  # noqa: N802
        self, request: p4r.CapabilitiesRequest, context: Context
    ) -> p4r.CapabilitiesResponse:
        return p4r.CapabilitiesResponse(p4runtime_api_version=API_VERSION)

    async def SetForwardingPipelineConfig(  # noqa: N802
        self, request: p4r.SetForwardingPipelineConfigRequest, context: Context
    ) -> p4r.SetForwardingPipelineConfigResponse:
        async with _refusals(context):
            with self._paused(request.device_id) as service:
                service.set_pipeline(request)
        return p4r.SetForwardingPipelineConfigResponse()

    async def GetForwardingPipelineConfig(  # noqa: N802
        self, request: p4r.GetForwardingPipelineConfigRequest, context: Context
    ) -> p4r.GetForwardingPipelineConfigResponse:
        async with _refusals(context):
            with self._paused(request.device_id) as service:
                return service.get_pipeline(request)

    async def Write(self, request: p4r.WriteRequest, context: Context) -> p4r.WriteResponse:  # noqa: N802
        async with _refusals(context):
            with self._paused(request.device_id) as service:
                service.write(request)
        return p4r.WriteResponse()

    async def Read(  # noqa: N802
        self, request: p4r.ReadRequest, context: Context
    ) -> AsyncIterator[p4r.ReadResponse]:
        failure = None
        try:
            with self._paused(request.device_id) as service:
                entities = service.read(request)
        except RpcError as error:
            failure, entities = error, error.entities
        if entities or not failure:
            for chunk in _chunks(entities):
                yield p4r.ReadResponse(entities=chunk)
        if failure:
            await _abort(context, failure)

    async def StreamChannel(  # type: ignore[override]  # noqa: N802
        self, requests: AsyncIterator[p4r.StreamMessageRequest], context: Context
    ) -> None:
        outbox = _Outbox()
        listener = asyncio.create_task(self._listen(requests, outbox))
        listener.add_done_callback(lambda _: outbox.close())
        try:
            await outbox.send_until_closed(context)
            if not listener.done():
                await context.abort(grpc.StatusCode.UNAVAILABLE, "the switch has restarted")
            async with _refusals(context):
                await listener
        finally:
            listener.cancel()

    async def _listen(
        self, requests: AsyncIterator[p4r.StreamMessageRequest], outbox: _Outbox
    ) -> None:
        """A stream belongs to the device that its first message bids for."""

        def deliver(message: p4r.StreamMessageResponse) -> None:
            if outbox.has_room.is_set() or message.HasField("arbitration"):
                outbox.put(message)
            else:
                self.dropped_messages += 1

        stream: Stream | None = None
        try:
            async for request in requests:
                if not stream:
                    if not request.HasField("arbitration"):
                        raise failed_precondition("a stream begins with an arbitration update")
                    service = self._service(request.arbitration.device_id)
                    stream = service.open_stream(deliver, outbox.close)
                with service.network.paused():
                    stream.send(request)
                await outbox.has_room.wait()
        finally:
            if stream:
                with service.network.paused():
                    stream.close()

    def _service(self, device_id: int) -> P4RuntimeService:
        if device_id not in self._services:
            known = ", ".join(map(str, self._services))
            raise not_found(f"there is no device {device_id} here, only {known}")
        return self._services[device_id]

    @contextmanager
    def _paused(self, device_id: int) -> Iterator[P4RuntimeService]:
        service = self._service(device_id)
        with service.network.paused():
            yield service


@asynccontextmanager
async def _refusals(context: Context) -> AsyncIterator[None]:
    try:
        yield
    except RpcError as error:
        await _abort(context, error)


async def _abort(context: Context, error: RpcError) -> None:
    status = rpc_status.Status(code=error.canonical_code, message=error.message)
    for outcome in error.updates:
        status.details.add().Pack(outcome)
    details = (("grpc-status-details-bin", status.SerializeToString()),)
    await context.abort(error.code, error.message, details if error.updates else ())


def _chunks(entities: Sequence[p4r.Entity]) -> Iterator[Sequence[p4r.Entity]]:
    """At least one, as some clients take the first response for granted."""
    start = size = 0
    for index, entity in enumerate(entities):
        size += (entity_size := entity.ByteSize())
        if size > _READ_CHUNK_BYTES and index > start:
            yield entities[start:index]
            start, size = index, entity_size
    yield entities[start:]
